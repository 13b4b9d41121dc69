package removal

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// These are the rules of a stateful pool. A member that has a data volume stops before its successor can start,
// so each such removal takes a member down.

// followsVolume reports whether an allocation uses the member's data volume.
// Such an allocation waits for the successor, and needs no other place.
func followsVolume(r Removal, a *nomad.Alloc) bool {
	if !r.HasVolume() {
		return false
	}
	return slices.ContainsFunc(lo.FromPtr(r.Pool.Work.Group(a.Group)).Volumes, func(request nomad.VolumeRequest) bool {
		return !request.CSI && request.SourceFor(a.Index()) == r.Ordinal.HostVolume()
	})
}

// volumeEndsWithIt keeps an instance whose data volume EC2 would delete. Not even force overrides it.
func volumeEndsWithIt(r Removal) reason.Note { return endsWithInstance(r.Member) }

func endsWithInstance(m *roster.Member) reason.Note {
	if m.HasVolume() && m.Ordinal.AttachmentTo(m.ID()).EndsWithInstance {
		return reason.VolumeUnclear.Note(
			"EC2 would delete its data volume with it; turn DeleteOnTermination off for that attachment")
	}
	return reason.Note{}
}

// Hazards are what would cost a member its data, or send its work to another disk, if its instance ended.
// An instance can end at any time, so they are reported before it is due.
func Hazards(pool *roster.Roster, m *roster.Member) []reason.Note {
	found := lo.Compact([]reason.Note{endsWithInstance(m), sharedDisk(m), offeredElsewhere(pool, m)})
	return lo.Map(found, func(n reason.Note, _ int) reason.Note { return n.Reason.Note("%s: %s", m.ID(), n.Detail) })
}

// volumeInDoubt keeps an instance whose data volume no successor would be given.
func volumeInDoubt(r Removal) reason.Note {
	if r.HasVolume() && r.cause.Reason != reason.Surplus {
		return r.Ordinal.VolumeFault
	}
	return reason.Note{}
}

// sharedDisk names work that writes to a member's data volume by a name or a path that every member has.
// Nomad could start that work on another member's disk.
func sharedDisk(m *roster.Member) reason.Note {
	if m.Node == nil {
		return reason.Note{}
	}
	for _, p := range m.Data() {
		if p.Kind == nomad.ByStaticVolume && m.OnDataVolume(p.Volume) {
			return reason.SharedDisk.Note(
				"job %s writes to the data volume as %q, so Nomad could start it on another member's disk; "+
					"have it ask for the host volume %q with per_alloc = true, and purge the job once",
				p.Job, p.Volume, roster.DataVolumeName)
		}
	}
	return reason.Note{}
}

// offeredElsewhere names work of a member that may also run on a node outside the pool which offers the same
// host volume.
func offeredElsewhere(pool *roster.Roster, m *roster.Member) reason.Note {
	if !m.HasVolume() {
		return reason.Note{}
	}
	name := m.Ordinal.HostVolume()
	hasName := func(v nomad.HostVolume) bool { return v.Name == name }
	for _, n := range pool.Nodes {
		offers := n.Status != nomad.NodeDown && slices.ContainsFunc(n.HostVolumes, hasName)
		isItsInstance := func(i cloud.Instance) bool { return pool.NodeOf(i.ID) == n }
		if !offers || slices.ContainsFunc(pool.Instances, isItsInstance) {
			continue
		}
		for _, group := range fit.MeantFor([]*nomad.Node{n}, pool.Work, m.Ordinal.WantedBy) {
			if m.Runs(func(a *nomad.Alloc) bool { return a.Group == group && a.Wanted() }) {
				return reason.SharedDisk.Note("job %s may also run on %s, "+
					"which is outside the pool and offers %q too, so Nomad could start it on that disk; "+
					"give the job a constraint on this pool's node class", group.Job, n.Name, name)
			}
		}
	}
	return reason.Note{}
}

func sharesDisk(r Removal) reason.Note {
	if r.RetiredByForce() {
		return reason.Note{}
	}
	return cmp.Or(sharedDisk(r.Member), offeredElsewhere(r.Pool, r.Member))
}

// ordinalNeeded lets a scale-in take only the highest ordinal, and only once no work needs its volume.
func ordinalNeeded(r Removal) reason.Note {
	if r.Ordinal == nil || r.cause.Reason != reason.Surplus {
		return reason.Note{}
	}
	for _, higher := range r.Pool.Ordinals {
		if higher.Number > r.Ordinal.Number && higher.Slot != nil && higher.Slot.Holder(r.FateOf) != nil {
			return reason.OrdinalOrder.Note("a scale-in takes the highest ordinal first, which is above %d",
				r.Ordinal.Number)
		}
	}
	if wanter, wanted := lo.First(r.Ordinal.WantedBy); wanted {
		return reason.VolumeNeeded.Note("job %s asks for %q; lower the job's count first",
			wanter.Job, r.Ordinal.HostVolume())
	}
	return reason.Note{}
}

// failureUnrecorded keeps a member on which a template version has failed, until its volume's tag says so.
// Only that tag outlasts the instance.
func failureUnrecorded(r Removal) reason.Note {
	if r.HasVolume() && r.Ordinal.Failing && r.Ordinal.Failed() != r.Instance.Source {
		return reason.MemberTurn.Note("its template version has failed, which is first recorded on its volume")
	}
	return reason.Note{}
}

// lowerGoesFirst keeps a member from a successor that could not be given its first volume yet.
func lowerGoesFirst(r Removal) reason.Note {
	if r.Ordinal == nil || r.Ordinal.HasData() || !r.cause.Voluntary {
		return reason.Note{}
	}
	lower := r.Pool.Ordinals.LowerWithoutData(r.Ordinal)
	if lower == nil {
		return reason.Note{}
	}
	turn := reason.MemberTurn.Note("ordinal %d gets its first volume before this one", lower.Number)
	return cmp.Or(HeldByLower(r.Ordinal, lower), turn)
}

// HeldByLower says that an ordinal waits for a lower one which nothing is about to give a volume.
func HeldByLower(o, lower *roster.Ordinal) reason.Note {
	if lower.Slot == nil || !lower.Slot.Current.JoinedWithoutVolume() || lower.Slot.Current.Trigger.Set() {
		return reason.Note{}
	}
	return reason.VolumeStuck.Note(
		"ordinal %d gets its first volume after ordinal %d, whose instance has joined without one; give %s the tag %s",
		o.Number, lower.Number, lower.Slot.Current.ID(), cloud.TagRetire)
}
