package roster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

// DataVolumeName is the static host volume that a stateful pool's nodes offer, each with its ordinal as the index.
const DataVolumeName = "data"

// Ordinal is one place in a stateful pool: a data volume, and the instances that have it or wait for it.
type Ordinal struct {
	Number int
	// Volume is nil if it has none yet, or if Trouble says why it is not known which is its own.
	Volume  *cloud.Volume
	Trouble reason.Note
	// Claims are all the volumes that have its tag.
	Claims []cloud.Volume
	// Lost is the last instance that was meant for a volume which no longer exists, or is zero.
	Lost cloud.Instance

	// Slot is nil if it has no member. User is the member that a volume of it is attached to, or nil.
	Slot *Slot
	User *Member

	// WantedBy are the task groups that ask for its host volume. They are known only if the whole cluster's work is.
	WantedBy []nomad.GroupID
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
func (o *Ordinal) HasData() bool { return o.Trouble.Set() || o.Volume != nil && o.Volume.Used() }

// AttachmentTo returns the attachment of one of the ordinal's volumes to an instance, or the zero Attachment.
func (o *Ordinal) AttachmentTo(instanceID string) cloud.Attachment {
	v, _ := lo.Find(o.Claims, func(v cloud.Volume) bool { return v.Attachment.Instance == instanceID })
	return v.Attachment
}

// Served returns the template version on which its work was last healthy, or the zero Source.
func (o *Ordinal) Served() cloud.Source { return lo.FromPtr(o.Volume).Tags.Source(cloud.TagServed) }

// Failed returns the template version on which its work is on record as not getting healthy, or the zero Source.
func (o *Ordinal) Failed() cloud.Source { return lo.FromPtr(o.Volume).Tags.Source(cloud.TagFailed) }

// Proven returns the template version to which an ordinal can go back, or the zero Source. That is the one which
// last served on its volume. An ordinal that has yet to serve takes that of the lowest one which has.
func (all Ordinals) Proven(o *Ordinal) cloud.Source {
	for _, each := range slices.Concat(Ordinals{o}, all) {
		if served := each.Served(); served != (cloud.Source{}) {
			return served
		}
	}
	return cloud.Source{}
}

// Numbered returns an ordinal, or nil if it has neither a volume nor an instance.
func (all Ordinals) Numbered(number int) *Ordinal {
	return lo.FindOrElse(all, nil, func(o *Ordinal) bool { return o.Number == number })
}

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
		if lower := cmp.Or(all.Numbered(number), &Ordinal{Number: number}); !lower.HasData() {
			return lower
		}
	}
	return nil
}

// OnlyDown reports whether o is down, and no other ordinal that is in play.
func (all Ordinals) OnlyDown(o *Ordinal) bool {
	return o.Down != "" && !slices.ContainsFunc(all, func(other *Ordinal) bool { return other != o && other.InPlay() && other.Down != "" })
}

// FailedOn returns the ordinal on which a template version has failed, or nil.
func (all Ordinals) FailedOn(source cloud.Source) *Ordinal {
	return lo.FindOrElse(all, nil, func(o *Ordinal) bool {
		recorded := o.Failed() == source && all.Proven(o) != source
		return source != cloud.Source{} && (recorded || o.Failing && o.User.Instance.Source == source)
	})
}

// BootBegan returns when an instance could first have started Nomad. That is once it has its volume, if it is to have one.
func (all Ordinals) BootBegan(i cloud.Instance) time.Time {
	if o := all.of(i); o != nil {
		return lo.Latest(i.Launched, o.AttachmentTo(i.ID).Since)
	}
	return i.Launched
}

// onlyWaited reports whether an instance has never had its volume, and so says nothing of its template by not joining.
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
	return m.AwaitsVolume() && m.Instance.State == cloud.Running && m.State != Broken && !m.Doomed && !m.CutOff
}

// JoinedWithoutVolume reports whether the member started Nomad without waiting for a data volume.
func (m *Member) JoinedWithoutVolume() bool {
	return m.Joined && !m.HasVolume() && m.Instance.Tags.Get(cloud.TagVolume) == ""
}

// JoinedTooEarly reports whether the member was launched for a data volume, and started Nomad before it had that.
func (m *Member) JoinedTooEarly() bool {
	return m.Ordinal != nil && m.Joined && !m.HasVolume() && !m.Instance.State.Halted() && m.Instance.Tags.Get(cloud.TagVolume) != ""
}

// OnDataVolume reports whether a host volume of the member's node is its data volume, or a directory of that.
func (m *Member) OnDataVolume(name string) bool {
	pathOf := func(name string) string {
		v, _ := lo.Find(m.hostVolumes(), func(v nomad.HostVolume) bool { return v.Name == name })
		return strings.TrimSuffix(cmp.Or(v.Path, name), "/") + "/"
	}
	return m.HasVolume() && strings.HasPrefix(pathOf(name), pathOf(m.Ordinal.HostVolume()))
}

// HasVolume reports whether a data volume is attached to the member. Its successor can then start only once it has gone.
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

// ordinalFinder matches volumes to ordinals.
type ordinalFinder struct{ *Roster }

// findOrdinals says which volume is each ordinal's.
func (r ordinalFinder) findOrdinals() {
	if !r.Spec.Stateful() {
		return
	}
	byNumber := map[int]*Ordinal{}
	ordinal := func(number int) *Ordinal {
		byNumber[number] = cmp.Or(byNumber[number], &Ordinal{Number: number})
		return byNumber[number]
	}
	for _, v := range r.Volumes {
		if number, has := v.Tags.Ordinal(); has {
			ordinal(number).Claims = append(ordinal(number).Claims, v)
		}
	}
	oldestFirst := slices.SortedStableFunc(slices.Values(r.Instances), func(a, b cloud.Instance) int { return a.Launched.Compare(b.Launched) })
	for _, i := range oldestFirst {
		mark := i.Tags.Get(cloud.TagCluster)
		number, has := i.Tags.Ordinal()
		ours := mark == "" || r.Servers.Made(mark) || !r.Servers.Known() || r.nodeOf[i.ID] != nil
		if !has || !ours {
			continue
		}
		o := ordinal(number)
		id, tagged := i.Tags.Lookup(cloud.TagVolume)
		switch {
		case !tagged:
		case id == "":
			o.Lost = cloud.Instance{} // A scale-in has let go of the volume, which an operator may then delete at will.
		case !slices.ContainsFunc(r.Volumes, func(v cloud.Volume) bool { return v.ID == id }):
			o.Lost = i
		}
	}
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		r.Ordinals = append(r.Ordinals, byNumber[number])
	}
	for _, o := range r.Ordinals {
		r.chooseVolume(o)
	}
}

func (r ordinalFinder) chooseVolume(o *Ordinal) {
	used, blank := lo.FilterReject(o.Claims, func(v cloud.Volume, _ int) bool { return v.Used() })
	blank = slices.DeleteFunc(blank, func(v cloud.Volume) bool { return v.State == cloud.VolumeFailed })
	foreign, isForeign := lo.Find(o.Claims, r.isOtherClusters)
	switch {
	case isForeign:
		o.Trouble = reason.VolumeUnclear.Note("the tag %s of %s, which claims ordinal %d, does not name this cluster; "+
			"give this pool another aws_pool_name, or delete that tag if the volume is this cluster's", cloud.TagCluster, foreign.ID, o.Number)
	case len(used) > 1:
		ids := lo.Map(used, func(v cloud.Volume, _ int) string { return v.ID })
		o.Trouble = reason.VolumeUnclear.Note("%s each claim ordinal %d, and may hold data; take the tag %s off all but one",
			words.List(ids, " and "), o.Number, cloud.TagOrdinal)
	case len(used) == 1:
		o.Volume, o.Lost = &used[0], cloud.Instance{}
	case o.Lost.ID != "" || r.higherWasUsed(o):
		where := lo.Ternary(o.Lost.ID == "", "", " "+o.Lost.Tags.Get(cloud.TagVolume))
		o.Trouble = reason.VolumeGone.Note("the volume%s of ordinal %d is gone; restore it from a snapshot or make an empty one, and tag that %s=%s and %s=%d",
			where, o.Number, cloud.TagPool, r.Spec.Pool, cloud.TagOrdinal, o.Number)
	case len(blank) > 0:
		o.Volume = new(slices.MinFunc(blank, func(a, b cloud.Volume) int {
			return cmp.Or(TrueFirst(r.hasInstanceIn(o, a.Zone), r.hasInstanceIn(o, b.Zone)), a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
		}))
	}
}

func (r ordinalFinder) hasInstanceIn(o *Ordinal, zone string) bool {
	return slices.ContainsFunc(r.Instances, func(i cloud.Instance) bool { return i.Zone == zone && !i.State.Gone() && r.Ordinals.of(i) == o })
}

// isOtherClusters goes by the volume's tag, unless it is attached to a node of this cluster, as after a restore.
func (r ordinalFinder) isOtherClusters(v cloud.Volume) bool {
	mark := v.Tags.Get(cloud.TagCluster)
	return mark != "" && !r.Servers.Made(mark) && r.nodeOf[v.Attachment.Instance] == nil
}

// higherWasUsed shows that the ordinal once had a volume. See LowerWithoutData.
func (r ordinalFinder) higherWasUsed(o *Ordinal) bool {
	return slices.ContainsFunc(r.Ordinals, func(higher *Ordinal) bool {
		return higher.Number > o.Number && slices.ContainsFunc(higher.Claims, func(v cloud.Volume) bool {
			_, madeByPlugin := v.Tags.Lookup(cloud.TagLaunch)
			return madeByPlugin && v.Used()
		})
	})
}

// classifyWaiting is for a member that awaits its volume. However long that takes, it is no fault of the instance's.
func (r builder) classifyWaiting(m *Member) {
	m.State, m.UnreadySince = Unready, m.Instance.Launched
	m.Condition = reason.AwaitsVolume.Note("it waits for the volume of ordinal %d", m.Ordinal.Number)
	if v := m.Ordinal.Volume; v != nil && v.Zone != m.Zone() && v.Used() {
		m.State, m.Condition = Broken, reason.NodeNotReady.Note("its ordinal's volume %s is in %s", v.ID, v.Zone)
	} else if r.Within(m.Instance.Launched, atMostJoinTimeout(r.Spec, maxBootWait)) {
		m.State = Booting
	}
}

// mergeSlots gives all members of one ordinal one slot: that of the member with the volume, or else of the oldest.
func mergeSlots(members []*Member, slots []*Slot) []*Slot {
	numbered := lo.Filter(members, func(m *Member, _ int) bool { return m.Ordinal != nil })
	slices.SortStableFunc(numbered, func(a, b *Member) int {
		return cmp.Or(TrueFirst(a.HasVolume(), b.HasVolume()), a.Instance.Launched.Compare(b.Instance.Launched))
	})
	for _, m := range numbered {
		switch o := m.Ordinal; {
		case o.Slot == nil:
			o.Slot = m.Slot
			if old := m.Slot.Current; m.HasVolume() && old.AwaitsVolume() {
				// The successor has got the volume first, so its old instance is the one that may be discarded.
				m.Slot.Current, m.Slot.Successor = m, old
			}
		case m.Slot != o.Slot:
			m.Slot = o.Slot
			if !o.Slot.Paired() || compareSuccessors(m, o.Slot.Successor) < 0 {
				o.Slot.Successor = m
			}
		}
	}
	return slices.DeleteFunc(slots, func(s *Slot) bool { return s.Current.Slot != s })
}
