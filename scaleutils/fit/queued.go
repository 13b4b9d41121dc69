package fit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// Hold is why Nomad would leave queued work waiting, even with room. The zero Hold means that nothing holds it.
type Hold struct {
	// Quota names the quota that held the work back when it began to wait.
	Quota string
	// Deployment is the status of a deployment that places nothing, or only its canaries.
	Deployment nomad.DeploymentStatus
	// Canaries is true if the work waits for the deployment's canaries to be promoted.
	Canaries bool
}

// queuedIn returns a mover for each allocation that Nomad has queued.
func queuedIn(r *Room) (movers []*mover) {
	for _, q := range r.work.Queued {
		if r.work.Group(q.Group) != nil {
			movers = append(movers, queuedOf(r, q)...)
		}
	}
	return movers
}

// queuedOf returns a mover for each queued allocation of one task group.
func queuedOf(r *Room, q nomad.Queued) (movers []*mover) {
	job := r.work.Jobs[q.Group.Job]
	deployment := r.work.Deployments[q.Group]
	own := lo.Filter(r.catalog.allocsOf()[job.ID], func(a *nomad.Alloc, _ int) bool { return a.Group == q.Group })
	canarying := deployment != nil && deployment.Canaries
	canariesPlaced := lo.CountBy(own, func(a *nomad.Alloc) bool { return a.Canary && a.JobVersion >= job.Version })
	canariesLeft := deployment.ExtraAllocs() - canariesPlaced

	for n, slot := range nextSlots(job, q, own, canarying) {
		name := q.Group.Job.String() + "." + q.Group.Name + slot.index
		m := r.newMover(&nomad.Alloc{ID: name, Name: name, Group: q.Group}, nil)
		m.replaces = slot.replaces
		m.hold.Quota = q.Quota
		if deployment.Halted() {
			m.hold.Deployment = deployment.Status
		} else if canarying && n >= canariesLeft {
			m.hold.Deployment = deployment.Status
			m.hold.Canaries = true
		}
		movers = append(movers, m)
	}
	return movers
}

// allocSlot is the index that a queued allocation will have, which decides its per_alloc volumes.
type allocSlot struct {
	index    string
	replaces *nomad.Alloc
}

// nextSlots gives out indexes as Nomad does. First come the unused indexes below the group's count.
// Then come the indexes of outdated allocations, the lowest first, unless the deployment is placing canaries.
// Last come the unused indexes from the count upwards.
func nextSlots(job *nomad.Job, q nomad.Queued, own []*nomad.Alloc, canarying bool) (slots []allocSlot) {
	used := lo.Keyify(lo.Map(own, func(a *nomad.Alloc, _ int) string { return a.Index() }))
	addFree := func(from, to int) {
		for i := from; i < to && len(slots) < q.Count; i++ {
			index := fmt.Sprintf("[%d]", i)
			if !lo.HasKey(used, index) {
				slots = append(slots, allocSlot{index: index})
			}
		}
	}
	count := job.Group(q.Group.Name).Count
	addFree(0, count)

	outdated := lo.Filter(own, func(a *nomad.Alloc, _ int) bool {
		return !canarying && a.Next == "" && (a.JobVersion < job.Version || a.Status == nomad.AllocUnknown)
	})
	slices.SortFunc(outdated, func(a, b *nomad.Alloc) int {
		return cmp.Or(cmp.Compare(len(a.Index()), len(b.Index())), cmp.Compare(a.Index(), b.Index()))
	})
	for _, old := range lo.Slice(outdated, 0, q.Count-len(slots)) {
		slots = append(slots, allocSlot{old.Index(), old})
	}
	addFree(count, count+len(own)+q.Count)
	return slots
}

// discountOld stops counting the allocation that the mover replaces against distinct_property, as Nomad does.
func (m *mover) discountOld(r *Room) {
	if m.replaces == nil {
		return
	}
	for _, t := range m.tallies {
		t.add(r.hosts[m.replaces.Node], -1)
	}
}
