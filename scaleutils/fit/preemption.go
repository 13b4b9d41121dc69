package fit

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// preemptionGap is by how much a job's priority must be lower for Nomad to evict it.
const preemptionGap = 10

// AfterPreemption returns the work as it will be once Nomad has placed what it can by evicting other work.
// The evicted allocations are then queued. Only untried work preempts: if work that the scheduler has
// tried could evict anything, it would have done so at once. Neither argument is changed.
func AfterPreemption(nodes []*nomad.Node, work *nomad.Work) *nomad.Work {
	preempting := map[nomad.TaskGroupID]nomad.Queued{}
	for _, q := range work.Queued {
		if work.Group(q.Group) != nil && q.Untried && work.Preempts(work.Jobs[q.Group.Job].Type) {
			preempting[q.Group] = q
		}
	}
	if len(preempting) == 0 {
		return work
	}

	queue := NewQueue(nodes, work)
	queue.Order(func(*Line) int { return 0 })
	queue.UseFreeRoom()
	after := outcome{Work: *work, evicted: map[*nomad.Alloc]bool{}}
	after.Allocs = slices.Clone(work.Allocs)
	after.Queued = slices.Clone(work.Queued)
	for _, line := range queue.Lines {
		queued, preempts := preempting[line.Group]
		if preempts && line.Hold == (Hold{}) {
			after.preempt(queue.room, line, queued)
		}
	}
	after.Allocs = slices.DeleteFunc(after.Allocs, func(a *nomad.Alloc) bool { return after.evicted[a] })
	after.Queued = slices.DeleteFunc(after.Queued, func(q nomad.Queued) bool { return q.Count == 0 })
	return &after.Work
}

// outcome is a copy of the work that preemptions are written to.
type outcome struct {
	nomad.Work
	evicted map[*nomad.Alloc]bool
}

// preempt places as much of a line as evictions make room for.
func (o *outcome) preempt(r *Room, line *Line, queued nomad.Queued) {
	for _, h := range r.targets {
		for line.Len() > 0 {
			m := line.movers[0]
			victims := makeRoom(r, m, h)
			if victims == nil {
				break
			}
			m.occupy(h)
			line.movers = line.movers[1:]

			// The placeholder that occupy has just added becomes a pending allocation.
			placed := *lo.LastOrEmpty(h.allocs)
			placed.Node = h.ID
			placed.JobType = m.job.Type
			placed.JobVersion = m.job.Version
			placed.Status = nomad.AllocPending
			o.Allocs = append(o.Allocs, &placed)
			o.queue(queued, line.Group, -1)
			for _, victim := range victims {
				o.evicted[victim] = true
				o.queue(queued, victim.Group, 1)
			}
		}
	}
}

// queue changes how many allocations of a task group wait. A group that was not queued yet
// is taken to have waited for as long as the work that evicts it.
func (o *outcome) queue(cause nomad.Queued, group nomad.TaskGroupID, change int) {
	i := slices.IndexFunc(o.Queued, func(q nomad.Queued) bool { return q.Group == group })
	if i >= 0 {
		o.Queued[i].Count += change
	} else {
		o.Queued = append(o.Queued, nomad.Queued{Group: group, Count: change, Since: cause.Since, Began: cause.Began})
	}
}

// makeRoom takes allocations off a host until the mover fits, the lowest priority and the largest first.
// If that is not enough, it returns nil and leaves the host as it was.
func makeRoom(r *Room, m *mover, h *host) (victims []*nomad.Alloc) {
	priority := func(a *nomad.Alloc) int { return r.work.Jobs[a.Group.Job].Priority }
	candidates := lo.Filter(h.allocs, func(a *nomad.Alloc, _ int) bool {
		return isMovable(a) && r.work.Group(a.Group) != nil && priority(a) <= m.job.Priority-preemptionGap
	})
	slices.SortStableFunc(candidates, func(a, b *nomad.Alloc) int {
		return cmp.Or(cmp.Compare(priority(a), priority(b)), largerFirst(a.Uses, b.Uses))
	})
	before := h.occupancy
	for i, victim := range candidates {
		h.allocs = lo.Without(h.allocs, victim)
		h.free = h.free.Plus(victim.Uses)
		if m.canGoTo(h) {
			return candidates[:i+1]
		}
	}
	h.occupancy = before
	return nil
}
