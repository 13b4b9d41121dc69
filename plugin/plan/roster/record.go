package roster

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
)

const (
	// cordonWait is how long after a removal's tag its cordon may still come, from another copy of the plugin.
	// That copy may have written the tag again, which EC2 can take two minutes to list.
	cordonWait = 3 * time.Minute
	// ownCordonWithin is how soon after a removal's tag a cordon must come to count as ours. It is longer than
	// cordonWait, as Nomad's clock may differ from the plugin's.
	ownCordonWithin = 5 * time.Minute
)

// readRecord reads a member's removal tag, and judges whether it still holds. A tag holds from the cordon that
// follows it until anyone changes the node again. One that no longer holds is closed in m.Record, for the plan
// to write.
func (r builder) readRecord(m *Member) {
	m.Record = m.Instance.Tags.Removal()
	if !m.Record.Open() {
		return
	}
	record := m.Record
	n := m.Node
	closeRecord := func(why reason.Reason) {
		m.Record.Undone = string(why)
		m.Record.Ended = r.Now.Truncate(time.Second)
	}
	if n == nil {
		closeRecord(reason.NodeNotReady)
		return
	}
	changes := changesSince(n, record)
	marker, removing := n.Removal()
	drainedSince := r.OwnsDrain(n) && !n.Drain.Marker.Started.Before(record.Started)
	switch {
	case removing && marker.Pool == r.Spec.Owner():
	// The drain's marker has taken over.
	case len(changes) > 1 && r.CordonMayBeOurs(m):
	// The last cordon may belong to a newer tag that EC2 does not list yet. Closing this one would overwrite it.
	case drainedSince:
		closeRecord(cmp.Or(reason.Reason(n.Drain.Marker.Undone), reason.OperatorHeld))
	case !n.Eligible && (len(changes) == 0 || isOwnCordon(changes, record)):
		m.Deregistering = true
		m.Terms = nomad.Marker{
			Pool:     r.Spec.Owner(),
			Instance: m.ID(),
			Reason:   record.Reason,
			Started:  record.Started,
			Cordoned: record.Cordoned,
			Attempt:  record.Attempt,
		}
	case len(changes) > 0:
		closeRecord(reason.OperatorHeld)
	case n.Unread == "" && !r.Within(record.Started, cordonWait):
		closeRecord(reason.TakenBack) // The cordon never came.
	}
}

// changesSince returns what has been done to a node since its removal tag was written.
func changesSince(n *nomad.Node, record cloud.Removal) []nomad.Change {
	// A client that shuts down drains its own node, which takes no removal away from the plugin.
	// An operator who cancels that drain does.
	shuttingDown := n.Drain.ByClient && n.Drain.Status != nomad.DrainCanceled
	return slices.DeleteFunc(slices.Clone(n.Changes), func(c nomad.Change) bool {
		return c.Index <= record.Index || c.Drain && shuttingDown
	})
}

// isOwnCordon reports whether the only change since a removal tag is the cordon that belongs to that tag.
func isOwnCordon(changes []nomad.Change, record cloud.Removal) bool {
	if len(changes) != 1 || record.Cordoned {
		return false
	}
	return changes[0].Cordon && changes[0].At.Before(record.Started.Add(ownCordonWithin))
}

// CordonMayBeOurs reports whether a member's cordon is so new that EC2 may not list the removal tag which owns it.
func (r *Roster) CordonMayBeOurs(m *Member) bool {
	last := lo.LastOrEmpty(m.Node.Changes)
	return len(r.TargetGroups) > 0 && last.Cordon && r.Within(last.At, ownCordonWithin)
}
