package demand

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// family is a task group that waits, either in one job or in all the children of a periodic or parameterized job.
// The children share one attempt, so that each new child does not get a node of its own to fail on.
type family struct {
	id    nomad.TaskGroupID
	lines []*fit.Line
	// sinceIndex is the Nomad index at which the first of its jobs began to wait, and sinceTime is the time of that.
	sinceIndex uint64
	sinceTime  time.Time
	// newest is the last of its jobs to begin to wait.
	newest nomad.Queued
	// lastPlaced is when its newest allocation was created.
	lastPlaced time.Time
	// takerIndex is the CreateIndex of the pool's newest serving node that has any of its allocations, or 0.
	takerIndex uint64
	// lost counts, by allocation name, its lost allocations on members whose node is down.
	lost map[string]int
}

// familiesOf groups the planner's lines into families, in the order of the queue.
func familiesOf(p *planner, serving []*roster.Member) (all []*family) {
	byID := map[nomad.TaskGroupID]*family{}
	for _, line := range p.lines {
		id := line.Group.Parent()
		if byID[id] == nil {
			byID[id] = &family{id: id, lost: map[string]int{}}
			all = append(all, byID[id])
		}
		byID[id].lines = append(byID[id].lines, line)
	}
	if len(all) == 0 {
		return nil
	}

	for _, queued := range p.work.Queued {
		f := byID[queued.Group.Parent()]
		if f != nil && p.work.Group(queued.Group) != nil {
			f.addQueued(queued)
		}
	}

	createIndexes := lo.SliceToMap(serving, func(m *roster.Member) (string, uint64) {
		return m.Node.ID, m.Node.CreateIndex
	})
	isDown := lo.SliceToMap(p.Pool.Members, func(m *roster.Member) (string, bool) {
		return lo.FromPtr(m.Node).ID, m.NodeIs(nomad.NodeDown)
	})
	for _, alloc := range p.work.Allocs {
		f := byID[alloc.Group.Parent()]
		if f == nil {
			continue
		}
		f.takerIndex = max(f.takerIndex, createIndexes[alloc.Node])
		f.lastPlaced = lo.Latest(f.lastPlaced, alloc.Created)
		if alloc.Status == nomad.AllocLost && isDown[alloc.Node] {
			f.lost[alloc.Name]++
		}
	}
	return all
}

func (f *family) addQueued(queued nomad.Queued) {
	if f.sinceIndex == 0 || queued.Since <= f.sinceIndex {
		f.sinceIndex = queued.Since
		f.sinceTime = queued.Began
	}
	if queued.Since >= f.newest.Since {
		f.newest = queued
	}
}

// jobFingerprint returns a text that changes when the family's newest job does. The version alone would not do,
// because the children of a job all have version 0.
func (f *family) jobFingerprint(p *planner) string {
	job := p.work.Jobs[f.newest.Group.Job]
	return fmt.Sprint(job.Version, job.Datacenters, job.NodePool, job.Constraints, lo.FromSlicePtr(job.Groups))
}

// mayHaveBeenTried reports whether an earlier process may have launched a node for the family in vain. That takes
// a family of which no serving node has an allocation. It must also have waited for a whole back-off, or while an
// instance joined and went again.
func (f *family) mayHaveBeenTried(p *planner) bool {
	if f.takerIndex > 0 || f.sinceTime.IsZero() {
		return false
	}
	if !p.Pool.Within(f.sinceTime, initialBackoff) {
		return true
	}
	return slices.ContainsFunc(p.Pool.Own, func(i cloud.Instance) bool {
		joined := i.Tags.Get(cloud.TagNode) != "" || p.Pool.NodeOf(i.ID) != nil
		return i.Source == p.source && i.State.Gone() && joined && i.Launched.After(f.sinceTime)
	})
}

// lacksOnlyDrivers reports whether a missing driver or storage plugin is all that keeps the family off new nodes.
func (f *family) lacksOnlyDrivers(p *planner) bool {
	anyOfferSuits := func(anyDrivers bool) bool {
		for _, line := range f.lines {
			for _, s := range p.offeredShapes {
				if p.queue.MightSuit(line, s, anyDrivers) && p.queue.MightHold(line, s) {
					return true
				}
			}
		}
		return false
	}
	return !anyOfferSuits(false) && anyOfferSuits(true)
}

// belongsOn reports whether a member's node has room for some of the family, and is of a shape that would suit
// the family if the node had the drivers.
func (f *family) belongsOn(p *planner, m *roster.Member) bool {
	return slices.ContainsFunc(f.lines, func(line *fit.Line) bool {
		if !p.queue.HasRoom(line, m.Node.ID) {
			return false
		}
		s := p.Shapes.OfInstance(m.Instance)
		return p.queue.MightSuit(line, s, true) && p.queue.MightHold(line, s)
	})
}
