package roster

import (
	"slices"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
)

// Moved is what became of the allocations of the nodes that are leaving.
type Moved struct {
	// Next holds their replacements, by ID.
	Next map[string]*nomad.Alloc
	// Queued are the groups that have allocations without a place.
	Queued map[nomad.GroupID]bool
	// Claims maps an allocation to a CSI volume that it has not released.
	Claims map[string]string
}

// findWork gives each member its allocations and its load.
func (r *Roster) findWork() {
	if r.Work == nil {
		return
	}
	moved := Moved{Next: map[string]*nomad.Alloc{}, Queued: map[nomad.GroupID]bool{}, Claims: map[string]string{}}
	byNode := make(map[string]*Member, len(r.Members))
	for _, m := range r.Members {
		if m.Moved = moved; m.Node != nil {
			byNode[m.Node.ID] = m
		}
	}
	for _, a := range r.Work.Allocs {
		if m := byNode[a.Node]; m != nil {
			if m.Allocs = append(m.Allocs, a); m.State == Leaving && a.Next != "" {
				moved.Next[a.Next] = nil
			}
		}
	}
	for _, m := range byNode {
		m.Load = scaleutils.LoadOf(m.Node, m.Allocs)
	}
	for _, a := range r.Work.Allocs {
		if _, wanted := moved.Next[a.ID]; wanted {
			moved.Next[a.ID] = a
		}
	}
	for _, q := range r.Work.Queued {
		moved.Queued[q.Group] = true
	}
	for _, v := range r.Work.CSIVolumes {
		for _, alloc := range slices.Concat(v.Readers, v.Writers) {
			moved.Claims[alloc] = v.ID
		}
	}
}

// WorkUnseen says why the snapshot does not show all of the cluster's work.
func (s *Snapshot) WorkUnseen() reason.Note {
	switch {
	case s.Work == nil:
		return reason.WorkUnread.Note("the allocations have not been read")
	case s.Work.Hidden != "":
		return reason.HiddenWork.Note("%s", s.Work.Hidden)
	}
	return reason.Note{}
}
