package plan

import (
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// facts are what Decide works out about a member and keeps to itself.
type facts struct {
	// since is when a member that has no ready node last had one, or started.
	since time.Time
	// trouble says what is wrong with it. Later steps overwrite its Note.
	trouble string
	// removal is the marker of a member that is leaving.
	removal nomad.Marker
	notice  *cloud.Notice
	allocs  []*nomad.Alloc

	// counted is true while the member is in the tally.
	counted bool
	// succeeded is true once the plan launches its successor.
	succeeded bool
	// moving is true while work that must leave the node has no new place.
	moving bool
	// handedOver is true once its services run elsewhere, and are healthy.
	handedOver bool
}

func (m *Member) id() string   { return m.Instance.ID }
func (m *Member) zone() string { return m.Instance.Zone }

// bornSuccessor reports whether the member was launched to replace another,
// which may be long gone.
func (m *Member) bornSuccessor() bool { return m.Instance.Tags.Get(cloud.TagReplaces) != "" }

func (m *Member) nodeIs(status nomad.NodeStatus) bool {
	return m.Node != nil && m.Node.Status == status
}

// going reports whether the member is being removed, with the plan so far.
func (m *Member) going() bool {
	if m.Action == Drain || m.Action == Terminate {
		return true
	}
	return m.State == Leaving && m.Action != Restore && m.removal.Undone == ""
}

// goingFor returns why the member is being removed, or "".
func (m *Member) goingFor() Reason {
	if !m.going() {
		return ""
	}
	return Reason(m.removal.Reason)
}

// hasSuccessor reports whether another instance takes the member's place.
func (m *Member) hasSuccessor() bool {
	return m.succeeded || m.Successor != nil && !m.Successor.going()
}

// counts reports whether the member is part of the count. A pair counts once,
// in the successor's zone, so a replacement never moves the count.
func (m *Member) counts() bool {
	switch {
	case m.hasSuccessor():
		return false
	case m.going():
		// It stands in for the successor that it is owed.
		return m.goingFor().replacement() && m.Old == nil && m.Action != Terminate
	default:
		return m.Old == nil || m.Old.Successor == m
	}
}

// recount brings the tally up to date with a change to m.
func (d *decider) recount(m *Member) {
	for _, one := range []*Member{m, m.Old} {
		if one == nil || one.counted == one.counts() {
			continue
		}
		if one.counted = !one.counted; one.counted {
			d.tally[one.zone()]++
		} else {
			d.tally[one.zone()]--
		}
	}
}

// decide settles what happens to m.
func (d *decider) decide(m *Member, action Action, why Note) {
	m.Action, m.Note, m.PassedOver = action, why, false
	d.recount(m)
}

// passOver records why m stays although the plan would rather it went.
func (m *Member) passOver(why Note) { m.Note, m.PassedOver = why, true }
