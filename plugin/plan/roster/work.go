package roster

import (
	"slices"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
)

// Moved is what became of the allocations that drains have stopped.
type Moved struct {
	// Next holds their replacements, by ID.
	Next map[string]*nomad.Alloc
	// Queued are the task groups that have allocations without a place.
	Queued map[nomad.TaskGroupID]bool
	// Claims maps an allocation to a CSI volume that it has not released.
	Claims map[string]string
}

// findWork gives each member its allocations and its load.
func (r builder) findWork() {
	if r.Work == nil {
		return
	}
	r.Moved = Moved{
		Next:   map[string]*nomad.Alloc{},
		Queued: map[nomad.TaskGroupID]bool{},
		Claims: map[string]string{},
	}
	byNode := make(map[string]*Member, len(r.Members))
	for _, m := range slices.Concat(r.Members, r.Foreign) {
		if m.Node != nil {
			byNode[m.Node.ID] = m
		}
	}
	for _, a := range r.Work.Allocs {
		if m := byNode[a.Node]; m != nil {
			m.Allocs = append(m.Allocs, a)
		}
		if a.HandsOver() && a.Next != "" {
			r.Moved.Next[a.Next] = nil
		}
	}
	for _, m := range slices.Concat(r.Members, r.Foreign) {
		if m.Node != nil {
			m.Load = scaleutils.LoadOf(m.Node, m.Allocs)
		}
	}
	if len(r.Moved.Next) > 0 {
		for _, a := range r.Work.Allocs {
			if _, wanted := r.Moved.Next[a.ID]; wanted {
				r.Moved.Next[a.ID] = a
			}
		}
	}
	for _, q := range r.Work.Queued {
		r.Moved.Queued[q.Group] = true
	}
	for _, v := range r.Work.CSIVolumes {
		for _, alloc := range slices.Concat(v.Readers, v.Writers) {
			r.Moved.Claims[alloc] = v.ID
		}
	}
	r.findServices()
}

// WorkUnseen says why the snapshot does not show all of the cluster's work.
func (s *Snapshot) WorkUnseen() reason.Note {
	return s.workUnseen(s.Work != nil && s.Work.Only == nil)
}

// WorkUnseenOn says why the snapshot does not show all the work that the removal of a node depends on.
func (s *Snapshot) WorkUnseenOn(n *nomad.Node) reason.Note {
	return s.workUnseen(s.Work != nil && (s.Work.Only == nil || s.Work.Only[n.ID]))
}

func (s *Snapshot) workUnseen(read bool) reason.Note {
	switch {
	case !read:
		return s.allocationsUnread()
	case s.Work.Hidden != "":
		return reason.HiddenWork.Note("%s", s.Work.Hidden)
	}
	return reason.Note{}
}

// allocationsUnread says why the snapshot lacks a reading of the allocations.
func (s *Snapshot) allocationsUnread() reason.Note {
	if s.WorkFault != "" {
		return reason.WorkUnread.Note("the allocations cannot be read: %s", s.WorkFault)
	}
	return reason.WorkUnread.Note("the allocations have not been read")
}
