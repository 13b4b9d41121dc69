package demand

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

const (
	// A fresh node has node_idle_time to take the work, within these bounds. It may still be
	// starting a driver or a storage plugin.
	minGrace, maxGrace = 15 * time.Second, 2 * time.Minute
	// maxLosses is how many nodes may go down under one allocation before it is taken to be the cause.
	maxLosses                = 3
	firstBackoff, maxBackoff = 10 * time.Minute, 24 * time.Hour
)

// family is a task group that waits, in one job or in all the children of one.
type family struct {
	id    nomad.GroupID
	lines []*fit.Line
	// since is the index at which the first began to wait, and newest is the last to.
	since  uint64
	newest nomad.Queued
	// began is the time of since, and placed is when its newest allocation was made.
	began, placed time.Time
	// taker is the index of the pool's newest node that runs any of it.
	taker uint64
	// lost counts, by name, its allocations on members whose node has gone down.
	lost map[string]int
}

// grace is how long a fresh node has to take the work.
func grace(pool *roster.Roster) time.Duration {
	return min(max(pool.Spec.IdleTime, minGrace), maxGrace)
}

// retrying reports whether there is reason to doubt that a node would take the line, so that it gets one instance at a time.
func (p *planner) retrying(line *fit.Line) bool {
	a := p.Attempts[line.Group.Parent()]
	return a.Failures > 0 || a.Unused || line.Hold.Quota != ""
}

// judgeAttempts sets aside the work that fresh nodes have not taken. It returns the nodes
// that still have time to.
func (p *planner) judgeAttempts() (suspects []*roster.Member) {
	p.Attempts = lo.PickBy(p.Pool.Metric.Attempts, func(_ nomad.GroupID, a roster.Attempt) bool {
		return a.Source == p.source && p.Pool.Now.Before(lo.Latest(a.Until, a.NextProbe))
	})
	serving := p.Pool.Where(func(m *roster.Member) bool { return m.State == roster.Serving && m.Node.Unread == "" })
	slices.SortStableFunc(serving, func(a, b *roster.Member) int { return cmp.Compare(b.Node.CreateIndex, a.Node.CreateIndex) })
	if len(serving) > 0 {
		p.newest = serving[0].Node.CreateIndex
	}
	for _, f := range familiesOf(p, serving) {
		a, waiting := p.judge(f, serving)
		p.Attempts[f.id] = a
		suspects = append(suspects, waiting...)
		if p.Pool.Now.Before(a.Until) {
			for _, line := range f.lines {
				p.report.drop(line, backingOff(p, line, a))
			}
		}
	}
	return lo.Uniq(suspects)
}

func familiesOf(p *planner, serving []*roster.Member) (all []*family) {
	byID := map[nomad.GroupID]*family{}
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
	for _, q := range p.work.Queued {
		if f := byID[q.Group.Parent()]; f != nil && p.work.Group(q.Group) != nil {
			f.since = min(cmp.Or(f.since, q.Since), q.Since)
			if q.Since >= f.newest.Since {
				f.newest = q
			}
			if q.Since == f.since {
				f.began = q.Began
			}
		}
	}
	joined := lo.SliceToMap(serving, func(m *roster.Member) (string, uint64) { return m.Node.ID, m.Node.CreateIndex })
	down := lo.SliceToMap(p.Pool.Members, func(m *roster.Member) (string, bool) { return lo.FromPtr(m.Node).ID, m.NodeIs(nomad.NodeDown) })
	for _, a := range p.work.Allocs {
		if f := byID[a.Group.Parent()]; f != nil {
			f.taker, f.placed = max(f.taker, joined[a.Node]), lo.Latest(f.placed, a.Created)
			if a.Status == nomad.AllocLost && down[a.Node] {
				f.lost[a.Name]++
			}
		}
	}
	return all
}

// judge takes a job's attempt one step further. The nodes are the newest first.
func (p *planner) judge(f *family, serving []*roster.Member) (roster.Attempt, []*roster.Member) {
	now := p.Pool.Now
	a := f.attempt(p)
	if a.Yield == roster.Yielding {
		a.Yield = roster.Yielded
	}
	taken := f.taker > a.Fresh
	if losses := lo.Max(lo.Values(f.lost)); losses >= maxLosses && losses > a.Losses {
		a.Losses = losses
		return p.failed(a, f), nil
	}
	if taken || a.Failures > 0 && f.taker > a.Tried {
		a.Failures, a.Until = 0, time.Time{}
	} else if now.Before(a.Until) && a.Job != describe(p.work.Jobs[f.newest.Group.Job]) {
		a.Until = time.Time{}
	}
	if newestOf(p, a.Probed) > a.ProbedAfter {
		a.Probed, a.NextProbe = nil, now.Add(firstBackoff)
	}
	suspects := lo.Filter(serving, func(m *roster.Member, _ int) bool {
		return m.Node.CreateIndex > a.Fresh && m.Instance.Source == p.source && f.belongsOn(m, p)
	})
	switch {
	case len(suspects) == 0:
		a.Suspect = 0
		if f.failedWithoutSuspect(p, a, taken) {
			a = p.failed(a, f)
		}
	case suspects[0].Node.CreateIndex != a.Suspect:
		a.Suspect, a.SuspectSince = suspects[0].Node.CreateIndex, now
	case !p.Pool.Within(a.SuspectSince, grace(p.Pool)):
		a.Fresh, a.Suspect, suspects = p.newest, 0, nil
		// One bad node among good ones is no fault of the job's. A node that joins during
		// a back-off was no new try, so it does not make the back-off longer.
		if !taken && !now.Before(a.Until) {
			a = p.failed(a, f)
		}
	}
	return a, suspects
}

// failedWithoutSuspect reports whether a try counts as failed although no fresh node is there to show it.
func (f *family) failedWithoutSuspect(p *planner, a roster.Attempt, taken bool) bool {
	if a.Failures > 0 {
		return triedUnseen(p.Pool, a)
	}
	return f.lacksOnlyDrivers(p) || f.heldByQuota() && !taken
}

// attempt returns how the family has fared so far.
func (f *family) attempt(p *planner) roster.Attempt {
	a, known := p.Pool.Metric.Attempts[f.id]
	// What failed on another template version says nothing of this one.
	if !known || a.Source != p.source {
		a = roster.Attempt{Source: p.source, Fresh: f.since}
	}
	if !known && p.Asker != Adviser && f.mayHaveBeenTried(p) {
		a.Failures, a.Tried, a.Unseen = 1, f.since, p.Asker == Onlooker
	}
	if progress := (roster.Progress{Since: f.since, Placed: f.placed.UnixNano()}); progress.Since != a.Progress.Since || progress.Placed > a.Progress.Placed {
		a.Progress, a.RoomSince, a.Unused = progress, time.Time{}, false
	}
	return a
}

// mayHaveBeenTried is for work that this process has not met before. It reports whether that has never run on the pool,
// although it has waited for a whole back-off, or while an instance came and went.
func (f *family) mayHaveBeenTried(p *planner) bool {
	if f.taker > 0 || f.began.IsZero() {
		return false
	}
	return !p.Pool.Within(f.began, firstBackoff) || slices.ContainsFunc(p.Pool.Own, func(i cloud.Instance) bool {
		joined := i.Tags.Get(cloud.TagNode) != "" || p.Pool.NodeOf(i.ID) != nil
		return i.Source == p.source && i.State.Gone() && joined && i.Launched.After(f.began)
	})
}

// heldByQuota reports whether a quota stopped all of the family when it began to wait. Nomad does not say if
// that has been lifted, so it counts as a try that failed.
func (f *family) heldByQuota() bool {
	return lo.EveryBy(f.lines, func(line *fit.Line) bool { return line.Hold.Quota != "" })
}

// triedUnseen reports whether an instance has joined and gone again since the back-off ended.
// Another copy of the plugin may have judged it and removed it between two of this one's looks.
func triedUnseen(pool *roster.Roster, a roster.Attempt) bool {
	return !a.Until.IsZero() && slices.ContainsFunc(pool.Own, func(i cloud.Instance) bool {
		node := pool.NodeOf(i.ID)
		isTry := i.Source == a.Source && i.Launched.After(a.Until) && i.Tags.Get(cloud.TagReplaces) == ""
		return isTry && pool.OwnsDrain(node) && roster.CauseIn(node.Drain.Marker).Reason == reason.Surplus
	})
}

func (p *planner) failed(a roster.Attempt, f *family) roster.Attempt {
	if a.Failures == 0 {
		a.Tried = max(a.Fresh, f.taker)
	}
	a.Failures, a.Fresh = a.Failures+1, max(a.Fresh, p.newest)
	a.Until, a.Job = p.Pool.Now.Add(roster.Doubled(firstBackoff, a.Failures, maxBackoff)), describe(p.work.Jobs[f.newest.Group.Job])
	return a
}

func backingOff(p *planner, line *fit.Line, a roster.Attempt) reason.Note {
	if line.Hold.Quota != "" {
		return quotaNote(line)
	}
	cause := "a new node did not take it"
	if a.Losses > 0 {
		cause = fmt.Sprintf("%d nodes have gone down under it", a.Losses)
	} else if !slices.ContainsFunc(p.offers, func(s *fit.Shape) bool { return p.queue.Fits(line, s) }) {
		cause = p.queue.Explain(line, p.offers).Detail
	}
	return reason.BackingOff.Note("%s; one instance tries again at %s, or once the job or the template changes", cause, words.Clock(a.Until))
}

// lacksOnlyDrivers is for a job that no shape suits for want of a driver or a storage plugin. The
// nodes that showed this may have had a bad start, so it counts as a try that failed, and not as final.
func (f *family) lacksOnlyDrivers(p *planner) bool {
	suits := func(anyDrivers bool) bool {
		return slices.ContainsFunc(f.lines, func(line *fit.Line) bool {
			return slices.ContainsFunc(p.offers, func(s *fit.Shape) bool { return p.queue.MightSuit(line, s, anyDrivers) && p.queue.MightHold(line, s) })
		})
	}
	return !suits(false) && suits(true)
}

// belongsOn reports whether a node has room for some of the family, and is of a shape that
// would suit it if it had the drivers.
func (f *family) belongsOn(m *roster.Member, p *planner) bool {
	return slices.ContainsFunc(f.lines, func(line *fit.Line) bool {
		if !p.queue.HasRoom(line, m.Node.ID) {
			return false
		}
		s := p.Shapes.OfInstance(m.Instance)
		return p.queue.MightSuit(line, s, true) && p.queue.MightHold(line, s)
	})
}

// describe changes when the job does. The children of a job all have version 0.
func describe(job *nomad.Job) string {
	return fmt.Sprint(job.Version, job.Datacenters, job.NodePool, job.Constraints, lo.FromSlicePtr(job.Groups))
}
