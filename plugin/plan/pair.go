package plan

import (
	"cmp"
	"time"

	"aws-ec2/cloud"
)

// settleTime is how long after its launch a successor may still lack a driver or
// a storage plugin that the old node's work needs, if no join timeout says so.
const settleTime = 10 * time.Minute

// pairUp links successors to the members that they replace. Where two copies of
// the plugin both launched one, the best is the successor, and the rest are spare.
func (d *decider) pairUp() {
	byID := make(map[string]*Member, len(d.members))
	for _, m := range d.members {
		byID[m.id()] = m
	}
	oldOf := func(m *Member) *Member { return byID[m.Instance.Tags.Get(cloud.TagReplaces)] }
	for _, m := range d.members {
		old := oldOf(m)
		if old == nil || oldOf(old) != nil {
			continue
		}
		m.Old = old
		if old.Successor == nil || compareSuccessors(m, old.Successor) < 0 {
			old.Successor = m
		}
	}
}

func compareSuccessors(a, b *Member) int {
	return cmp.Or(
		trueFirst(!a.going(), !b.going()),
		trueFirst(a.State == Serving, b.State == Serving),
		trueFirst(a.State != Broken, b.State != Broken),
		a.Instance.Launched.Compare(b.Instance.Launched),
	)
}

// advancePairs drains each old node whose successor has joined, and removes the
// successors that are of no use.
func (d *decider) advancePairs() {
	hold := d.holdOnRollout()
	for _, m := range d.members {
		if m.Old == nil || m.Action != Keep {
			continue
		}
		if flaw := d.useless(m); flaw.Set() {
			d.dropSuccessor(m, flaw)
			if old := m.Old; old.Successor == m && old.Action == Keep && old.Due.Set() {
				old.passOver(Replacing.note("its successor %s is of no use, and has to go first", m.id()))
			}
		} else if m.Old.Action == Keep {
			d.drainOld(m.Old, hold)
		}
	}
}

// useless says why a successor should go.
func (d *decider) useless(m *Member) Note {
	old := m.Old
	switch {
	case m.State == Broken:
		return SuccessorFailed.note("it came from version %d to replace %s, but %s", m.Instance.Source.Version, old.id(), m.trouble)
	case old.Successor != m:
		return PairUndone.note("%s has another successor, %s", old.id(), old.Successor.id())
	case old.going(), d.snap.Fault != "", d.snap.NoticesUnread && !old.Due.Set():
		return Note{}
	case !old.Due.Set():
		return PairUndone.note("%s no longer needs replacing", old.id())
	case old.Due.Reason.voluntary() && m.Due.Set() && m.Due.Reason != MaxAge:
		return PairUndone.note("it is itself due for replacement (%s)", m.Due.Text())
	}
	return Note{}
}

func (d *decider) dropSuccessor(m *Member, why Note) {
	if m.State == Held && m.Due.Reason != Retired || m.State == Disconnected {
		m.passOver(m.Note)
	} else if objection := d.tryRemove(why, m); objection.Set() {
		m.passOver(objection)
	}
}

func (d *decider) drainOld(old *Member, hold Note) {
	successor := old.Successor
	switch {
	case successor.State != Serving:
		old.Note = Replacing.note("its successor %s does not take work yet", successor.id())
		return
	case !old.Due.Set():
		return
	case old.State == Disconnected && old.Due.Reason != Retired:
		old.passOver(old.Note)
		return
	case old.Due.Reason.voluntary() && hold.Set() && !d.resting(old).Set():
		// The pair of a node that rests is not paused with the rest, but undone.
		old.passOver(hold)
		return
	}
	objection := d.tryRemove(old.Due, old)
	if !objection.Set() {
		return
	}
	old.passOver(objection)
	misfit := objection.Reason == NoRoom || objection.Reason == NoMatch || objection.Reason == Unjudged
	settling := misfit && d.within(successor.Instance.Launched, cmp.Or(d.spec.JoinTimeout, settleTime))
	// The successor of an instance that is lost either way is the one that works.
	if !settling && old.Due.Reason != Interrupted && old.State != Broken {
		d.dropSuccessor(successor, PairUndone.note("%s cannot be removed (%s)", old.id(), objection.Text()))
	}
}
