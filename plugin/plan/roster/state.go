package roster

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

// State is how an instance and its node stand.
type State string

// The states.
const (
	Serving      State = "serving"      // Its node takes work.
	Booting      State = "booting"      // It has not joined, and is within the boot wait.
	Held         State = "held"         // An operator cordoned or drained its node.
	Disconnected State = "disconnected" // Nomad expects its node back.
	Unready      State = "unready"      // It has no ready node, and is within the join timeout.
	Broken       State = "broken"       // It has had no ready node for the join timeout.
	Leaving      State = "leaving"      // The plugin is removing it.
	Foreign      State = "foreign"      // It has the pool's tag, and is not the plugin's.
	Gone         State = "gone"         // It is terminated, or no longer has the pool's tag.
)

// States lists every state.
func States() []State {
	return []State{Serving, Booting, Held, Disconnected, Unready, Broken, Leaving, Foreign, Gone}
}

// maxBootWait is the longest that booting instances hold the agent back.
const maxBootWait = 3 * time.Minute

// classify sets a member's state and condition.
func (r builder) classify(m *Member) {
	r.readRecord(m)
	if m.AwaitsVolume() && r.impaired[m.ID()] == "" {
		r.classifyWaiting(m)
		return
	}
	if m.Node == nil {
		r.classifyUnready(m)
		return
	}
	marker, removing := m.Node.Removal()
	switch {
	case removing && marker.Pool == r.Spec.Owner() && marker.Instance == m.ID():
		m.State = Leaving
		m.Terms = marker
	case m.Deregistering:
		m.State = Leaving
	case r.drainedItself(m), m.Node.NeverEligible && r.Within(m.Instance.Launched, bootWait(r.Spec)):
		r.classifyUnready(m)
	case m.Node.NeverEligible, m.Node.Draining(), !m.Node.Eligible:
		m.State = Held
		m.Condition = whyHeld(m.Node)
	case m.NodeIs(nomad.NodeDisconnected):
		m.State = Disconnected
		m.Condition = reason.NodeNotReady.Note("its node is disconnected, and Nomad expects it back")
	case m.NodeIs(nomad.NodeReady) && !m.Instance.State.Halted():
		m.State = Serving
		m.Condition = reason.InService.Note("its node takes work")
	default:
		r.classifyUnready(m)
	}
}

// whyHeld says how an operator keeps a node from taking work.
func whyHeld(n *nomad.Node) reason.Note {
	switch {
	case n.NeverEligible:
		return reason.OperatorHeld.Note(
			"its node started ineligible; make it eligible, or take default_ineligible out of the client's config")
	case n.Drain.ByClient && n.Drain.Before == nomad.Drained && !n.Eligible:
		return reason.OperatorHeld.Note(
			"its node was drained, and then its client shut down; tag the instance %s if it should go", cloud.TagRetire)
	case n.Draining():
		return reason.OperatorHeld.Note("an operator is draining its node")
	}
	return reason.OperatorHeld.Note("an operator made its node ineligible")
}

// drainedItself reports whether only drain_on_shutdown keeps the node from taking work. The client's drain overwrites
// the marker of any earlier drain, so that drain is taken to be an operator's. There are two exceptions. The plugin may
// remember the drain as its own. Or the instance may have a successor, and not be remembered as held.
func (r builder) drainedItself(m *Member) bool {
	drain := m.Node.Drain
	if !drain.ByClient || drain.Superseded || drain.Status == nomad.DrainCanceled || m.Node.Eligible {
		return false
	}
	replaces := func(i cloud.Instance) bool { return !i.State.Gone() && i.Tags.Get(cloud.TagReplaces) == m.ID() }
	wasOurs := r.Removing[m.ID()] || !r.WasHeld[m.ID()] && slices.ContainsFunc(r.Instances, replaces)
	return drain.Before == nomad.InService || drain.Before == nomad.Drained && wasOurs
}

// classifyUnready tells the members without a ready node apart, by how long it has been.
func (r builder) classifyUnready(m *Member) {
	since, detail := r.whyUnready(m)
	halted := m.Instance.State.Halted()
	unconfirmed := m.Instance.State == cloud.Requested
	if unconfirmed {
		detail = "EC2 has not confirmed its launch"
	} else if halted {
		detail = "the instance is " + string(m.Instance.State)
	}
	m.Condition = reason.NodeNotReady.Note("%s", detail)
	m.UnreadySince = since

	switch {
	case r.impaired[m.ID()] != "":
		m.State = Broken
	case !m.Joined && !halted && r.Within(since, bootWait(r.Spec)):
		m.State = Booting
	case r.Spec.JoinTimeout == 0 || r.Within(since, r.Spec.JoinTimeout) || unconfirmed:
		m.State = Unready
	default:
		m.State = Broken
	}
}

// whyUnready returns since when a member has had no ready node, and what Nomad shows of it.
func (r builder) whyUnready(m *Member) (since time.Time, detail string) {
	booted := r.Ordinals.BootBegan(m.Instance)
	switch {
	case m.Node != nil && m.Node.NeverEligible:
		return booted, "its node is not eligible yet"
	case m.NodeIs(nomad.NodeReady) && m.Node.Drain.ByClient && !m.Node.Eligible:
		return lo.Latest(booted, m.Node.Drain.Updated), "its client drained its node as it shut down"
	case m.NodeIs(nomad.NodeReady):
		// The instance has stopped, and Nomad has yet to miss it.
		return r.Now, "it has not joined"
	case m.Joined && m.Node != nil:
		return lo.Latest(booted, m.Node.StatusSince), "its node is " + string(m.Node.Status)
	case m.Joined:
		return lo.Latest(booted, cmp.Or(r.Nodeless[m.ID()], r.Now)), "Nomad no longer has its node"
	}
	return booted, "it has not joined"
}

// bootWait is how long a new instance of the pool counts as booting.
func bootWait(s spec.Spec) time.Duration { return atMostJoinTimeout(s, maxBootWait) }

// atMostJoinTimeout shortens a wait for a pool whose join timeout is shorter still.
func atMostJoinTimeout(s spec.Spec, wait time.Duration) time.Duration {
	return min(wait, cmp.Or(s.JoinTimeout, wait))
}

// classifyWaiting sets the state of a member that awaits its volume. However long the wait, the instance is not
// broken, unless the volume is in another zone.
func (r builder) classifyWaiting(m *Member) {
	m.State = Unready
	m.UnreadySince = m.Instance.Launched
	m.Condition = reason.AwaitsVolume.Note("it waits for the volume of ordinal %d", m.Ordinal.Number)
	v := m.Ordinal.Volume
	if v != nil && v.Zone != m.Zone() && v.Used() {
		m.State = Broken
		m.Condition = reason.NodeNotReady.Note("its ordinal's volume %s is in %s", v.ID, v.Zone)
	} else if r.Within(m.Instance.Launched, bootWait(r.Spec)) {
		m.State = Booting
	}
}
