package roster

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
)

const (
	// cordonWait is how long after a removal's tag its cordon may still come, from another copy of the plugin.
	// That copy may have written the tag again, which EC2 can take two minutes to list.
	cordonWait = 3 * time.Minute
	// ownCordonWithin allows for Nomad's clock as well.
	ownCordonWithin = 5 * time.Minute
)

// readRecord says whether a member's removal tag holds. It does from the cordon that follows it
// until anyone changes the node again. A tag that no longer holds is to be closed.
func (r builder) readRecord(m *Member) {
	if m.Record = m.Instance.Tags.Removal(); !m.Record.Open() {
		return
	}
	record, n := m.Record, m.Node
	end := func(why reason.Reason) { m.Record.Undone, m.Record.Ended = string(why), r.Now.Truncate(time.Second) }
	if n == nil {
		end(reason.NodeNotReady)
		return
	}
	// A client that shuts down drains its own node, which takes no removal away from the plugin.
	// An operator who cancels that drain does.
	shuttingDown := n.Drain.ByClient && n.Drain.Status != nomad.DrainCanceled
	changes := slices.DeleteFunc(slices.Clone(n.Changes), func(c nomad.Change) bool { return c.Index <= record.Index || c.Drain && shuttingDown })
	ownCordon := len(changes) == 1 && changes[0].Cordon && !record.Cordoned && changes[0].At.Before(record.Started.Add(ownCordonWithin))
	marker, removing := n.Removal()
	drainedSince := r.OwnsDrain(n) && !n.Drain.Marker.Started.Before(record.Started)
	switch {
	case removing && marker.Pool == r.Spec.Owner():
		// The drain's marker has taken over.
	case len(changes) > 1 && r.CordonMayBeOurs(m):
		// The last cordon may belong to a newer tag that EC2 does not list yet. Closing this one would overwrite it.
	case drainedSince:
		end(cmp.Or(reason.Reason(n.Drain.Marker.Undone), reason.OperatorHeld))
	case !n.Eligible && (ownCordon || len(changes) == 0):
		m.Deregistering = true
		m.Terms = nomad.Marker{Pool: r.Spec.Owner(), Instance: m.ID(), Reason: record.Reason, Started: record.Started, Cordoned: record.Cordoned, Attempt: record.Attempt}
	case len(changes) > 0:
		end(reason.OperatorHeld)
	case n.Unread == "" && !r.Within(record.Started, cordonWait):
		end(reason.TakenBack) // The cordon never came.
	}
}

// CordonMayBeOurs reports whether a member's cordon is so new that EC2 may not list the removal tag which owns it.
func (r *Roster) CordonMayBeOurs(m *Member) bool {
	last := lo.LastOrEmpty(m.Node.Changes)
	return len(r.TargetGroups) > 0 && last.Cordon && r.Within(last.At, ownCordonWithin)
}
