package roster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
)

// DataVolumeName is the static host volume that a stateful pool's nodes offer, each with its ordinal as the index.
const DataVolumeName = "data"

// Ordinal is one place in a stateful pool: a data volume, and the instances that have it or wait for it.
type Ordinal struct {
	Number int
	// Volume is nil if the ordinal has none yet, or if it is not known which is its own. VolumeFault then says why.
	Volume      *cloud.Volume
	VolumeFault reason.Note
	// Claims are all the volumes that are tagged with the ordinal's number.
	Claims []cloud.Volume
	// Lost is the last instance that was meant for a volume which no longer exists, or is zero.
	Lost cloud.Instance

	// Slot is nil if the ordinal has no member. User is the member to which one of its volumes is attached, or nil.
	Slot *Slot
	User *Member

	// WantedBy are the task groups that ask for its host volume. They are known only if the whole cluster's work is.
	WantedBy []nomad.TaskGroupID
	// Down says why its member or that member's work is not in service, or is "".
	Down string
	// Failing is true if its member's template version has just failed where an earlier one served.
	Failing bool
}

// Ordinals are those of a stateful pool that have a volume or an instance, from the lowest up.
type Ordinals []*Ordinal

// HostVolume returns the name by which a job asks for the ordinal's data.
func (o *Ordinal) HostVolume() string { return fmt.Sprintf("%s[%d]", DataVolumeName, o.Number) }

// HasData reports whether the ordinal has, or has had, a volume that was used.
func (o *Ordinal) HasData() bool { return o.VolumeFault.Set() || o.Volume != nil && o.Volume.Used() }

// AttachmentTo returns the attachment of one of the ordinal's volumes to an instance, or the zero Attachment.
func (o *Ordinal) AttachmentTo(instanceID string) cloud.Attachment {
	v, _ := lo.Find(o.Claims, func(v cloud.Volume) bool { return v.Attachment.Instance == instanceID })
	return v.Attachment
}

// Served returns the template version on which its work was last healthy, or the zero Source.
func (o *Ordinal) Served() cloud.Source { return lo.FromPtr(o.Volume).Tags.Source(cloud.TagServed) }

// Failed returns the template version on which its work is on record as not getting healthy, or the zero Source.
func (o *Ordinal) Failed() cloud.Source { return lo.FromPtr(o.Volume).Tags.Source(cloud.TagFailed) }

// Proven returns the template version to which an ordinal can go back, or the zero Source. That is the version
// which last served on its volume. An ordinal that has yet to serve takes the version of the lowest one which has.
func (all Ordinals) Proven(o *Ordinal) cloud.Source {
	for _, each := range slices.Concat(Ordinals{o}, all) {
		served := each.Served()
		if served != (cloud.Source{}) {
			return served
		}
	}
	return cloud.Source{}
}

// Numbered returns an ordinal, or nil if it has neither a volume nor an instance.
func (all Ordinals) Numbered(number int) *Ordinal {
	return lo.FindOrElse(all, nil, func(o *Ordinal) bool { return o.Number == number })
}

// of returns the ordinal that an instance's tag names, or nil.
func (all Ordinals) of(i cloud.Instance) *Ordinal {
	if number, has := i.Tags.Ordinal(); has {
		return all.Numbered(number)
	}
	return nil
}

// LowerWithoutData returns an ordinal below o that has yet to use its first volume, or nil. As volumes are
// first used from the lowest up, a gap below one that was used can only mean that a volume is gone.
func (all Ordinals) LowerWithoutData(o *Ordinal) *Ordinal {
	for number := range o.Number {
		lower := cmp.Or(all.Numbered(number), &Ordinal{Number: number})
		if !lower.HasData() {
			return lower
		}
	}
	return nil
}

// OnlyDown reports whether o is down, while every other ordinal that is in play is up.
func (all Ordinals) OnlyDown(o *Ordinal) bool {
	alsoDown := func(other *Ordinal) bool { return other != o && other.InPlay() && other.Down != "" }
	return o.Down != "" && !slices.ContainsFunc(all, alsoDown)
}

// FailedOn returns the ordinal on which a template version has failed, or nil.
func (all Ordinals) FailedOn(source cloud.Source) *Ordinal {
	if source == (cloud.Source{}) {
		return nil
	}
	return lo.FindOrElse(all, nil, func(o *Ordinal) bool {
		recorded := o.Failed() == source && all.Proven(o) != source
		return recorded || o.Failing && o.User.Instance.Source == source
	})
}

// BootBegan returns when an instance could first have started Nomad. In a stateful pool, that is once it has
// its volume.
func (all Ordinals) BootBegan(i cloud.Instance) time.Time {
	if o := all.of(i); o != nil {
		return lo.Latest(i.Launched, o.AttachmentTo(i.ID).Since)
	}
	return i.Launched
}

// onlyWaited reports whether an instance has never had its volume. Its failure to join then says nothing of its
// template.
func (all Ordinals) onlyWaited(i cloud.Instance) bool {
	o := all.of(i)
	if o == nil || i.Death != nil {
		return false
	}
	return !slices.ContainsFunc(o.Claims, func(v cloud.Volume) bool {
		return v.Attachment.Instance == i.ID || i.State.Gone() && v.Tags.Get(cloud.TagAttachedTo) == i.ID
	})
}

// AwaitsVolume reports whether the member is one that cannot start Nomad until it is given its ordinal's volume.
func (m *Member) AwaitsVolume() bool {
	return m.Ordinal != nil && !m.Joined && m.Node == nil && !m.Instance.State.Halted() && !m.HasVolume()
}

// ReadyForVolume reports whether the member could be given its volume at once, and would keep it.
func (m *Member) ReadyForVolume() bool {
	return m.AwaitsVolume() && m.Instance.State == cloud.Running && m.State != Broken && !m.TakenByAWS && !m.CutOff
}

// JoinedWithoutVolume reports whether the member started Nomad without waiting for a data volume.
func (m *Member) JoinedWithoutVolume() bool {
	return m.Joined && !m.HasVolume() && m.Instance.Tags.Get(cloud.TagVolume) == ""
}

// JoinedTooEarly reports whether the member was launched for a data volume, and started Nomad before it had one.
func (m *Member) JoinedTooEarly() bool {
	if m.Ordinal == nil || m.Instance.Tags.Get(cloud.TagVolume) == "" {
		return false
	}
	return m.Joined && !m.HasVolume() && !m.Instance.State.Halted()
}

// OnDataVolume reports whether a host volume of the member's node is its data volume, or a directory on it.
func (m *Member) OnDataVolume(name string) bool {
	pathOf := func(name string) string {
		v, _ := lo.Find(m.hostVolumes(), func(v nomad.HostVolume) bool { return v.Name == name })
		return strings.TrimSuffix(cmp.Or(v.Path, name), "/") + "/"
	}
	return m.HasVolume() && strings.HasPrefix(pathOf(name), pathOf(m.Ordinal.HostVolume()))
}

// HasVolume reports whether a data volume is attached to the member. Its successor can then start only once the
// member has gone.
func (m *Member) HasVolume() bool {
	return m.Ordinal != nil && m.Ordinal.AttachmentTo(m.ID()).Instance != ""
}

// linkOrdinal gives a member its ordinal, and the ordinal its user.
func (r builder) linkOrdinal(m *Member) {
	m.Ordinal = r.Ordinals.of(m.Instance)
	if m.HasVolume() {
		m.Ordinal.User = m
	}
}

// mergeSlots gives all members of one ordinal one slot: that of the member with the volume, or else of the oldest.
func mergeSlots(members []*Member, slots []*Slot) []*Slot {
	numbered := lo.Filter(members, func(m *Member, _ int) bool { return m.Ordinal != nil })
	slices.SortStableFunc(numbered, func(a, b *Member) int {
		return cmp.Or(TrueFirst(a.HasVolume(), b.HasVolume()), a.Instance.Launched.Compare(b.Instance.Launched))
	})
	for _, m := range numbered {
		o := m.Ordinal
		switch {
		case o.Slot == nil:
			o.Slot = m.Slot
			old := m.Slot.Current
			if m.HasVolume() && old.AwaitsVolume() {
				// The successor has got the volume first, so its old instance is the one that may be discarded.
				m.Slot.Current, m.Slot.Successor = m, old
			}
		case m.Slot != o.Slot:
			m.Slot = o.Slot
			o.Slot.offerSuccessor(m)
		}
	}
	return slices.DeleteFunc(slots, func(s *Slot) bool { return s.Current.Slot != s })
}
