package plan

import (
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// workIndex finds what became of the work of leaving nodes.
type workIndex struct {
	// next holds the replacements of their allocations, by ID.
	next map[string]*nomad.Alloc
	// queued are the groups that have allocations without a place.
	queued map[nomad.GroupID]bool
	// claims maps an allocation to a CSI volume that it has not released.
	claims map[string]string
}

// indexWork also gives each member its allocations and its load.
func (d *decider) indexWork() workIndex {
	work := d.snap.Work
	if work == nil {
		return workIndex{}
	}
	index := workIndex{next: map[string]*nomad.Alloc{}, queued: map[nomad.GroupID]bool{}, claims: map[string]string{}}
	byNode := make(map[string]*Member, len(d.members))
	for _, m := range d.members {
		if m.Node != nil {
			byNode[m.Node.ID] = m
		}
	}
	for _, a := range work.Allocs {
		if m := byNode[a.Node]; m != nil {
			m.allocs = append(m.allocs, a)
			if m.State == Leaving && a.Next != "" {
				index.next[a.Next] = nil
			}
		}
	}
	for _, m := range d.members {
		if m.Node != nil {
			m.Load = scaleutils.LoadOf(m.Node, m.allocs)
		}
	}
	for _, a := range work.Allocs {
		if _, wanted := index.next[a.ID]; wanted {
			index.next[a.ID] = a
		}
	}
	for _, q := range work.Queued {
		index.queued[q.Group] = true
	}
	for _, v := range work.CSIVolumes {
		for _, claimants := range [][]string{v.Readers, v.Writers} {
			for _, alloc := range claimants {
				index.claims[alloc] = v.ID
			}
		}
	}
	return index
}

// blind says why the work on a member's node cannot be judged. A node that is
// down runs nothing, whatever the token can see.
func (d *decider) blind(m *Member) Note {
	switch {
	case m.Node == nil:
		return Note{}
	case d.snap.Work != nil && m.nodeIs(nomad.NodeDown):
		return Note{}
	}
	return d.workUnseen()
}

// workUnseen says why the snapshot does not show all of the cluster's work.
func (d *decider) workUnseen() Note {
	switch {
	case d.snap.Work == nil:
		d.plan.NeedsWork = true
		return WorkUnread.note("the allocations have not been read")
	case d.snap.Work.Hidden != "":
		return HiddenWork.note("%s", d.snap.Work.Hidden)
	}
	return Note{}
}

// room returns the cluster's free room, less what the plan has spent so far.
func (d *decider) room() *fit.Room {
	if d.fitting != nil {
		return d.fitting
	}
	d.fitting = fit.New(d.snap.Nodes, d.snap.Work)
	for _, i := range d.snap.Instances {
		// Nomad calls a node ready until it has missed its heartbeats.
		if node := d.nodeOf[i.ID]; node != nil && node.Status == nomad.NodeReady && (i.State.Gone() || i.State.Halted()) {
			d.fitting.Evict(node.ID, fit.Terms{})
		}
	}
	return d.fitting
}

// alloc returns the first of the member's allocations that passes a test, or nil.
func (m *Member) alloc(test func(*nomad.Alloc) bool) *nomad.Alloc {
	for _, a := range m.allocs {
		if test(a) {
			return a
		}
	}
	return nil
}

func liveBatch(a *nomad.Alloc) bool   { return a.Wanted() && a.JobType.RunsToCompletion() }
func liveService(a *nomad.Alloc) bool { return a.Wanted() && a.JobType == nomad.Service }
