package roster

import (
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

// Member is one instance, with its node and its work.
type Member struct {
	Instance cloud.Instance
	// Node is nil if the instance has none in this cluster.
	Node *nomad.Node
	// Slot is nil for an instance that is Foreign or Gone.
	Slot *Slot
	// Ordinal is nil unless the pool is stateful, and the instance has one.
	Ordinal *Ordinal

	Claim Claim
	State State
	// Condition explains the state.
	Condition reason.Note
	// Terms are the marker of the removal of a member that is Leaving.
	Terms nomad.Marker
	// Deregistering is true while the member leaves its target groups, before its drain. Terms then come from
	// its removal tag.
	Deregistering bool
	// Record is what the member's removal tag should say. The tag in EC2 may not say it yet.
	Record cloud.Removal
	// Targets say how the member stands in each of the policy's usable target groups.
	Targets []Target
	// Joined is true if the instance has ever been a ready node.
	Joined bool
	// UnreadySince is when a member without a ready node last had one, or started.
	UnreadySince time.Time
	// CutOff is true if its zone has failed, and it takes no work or no traffic.
	CutOff bool
	// Stray says that the instance may run work that no drain of Node would reach.
	Stray reason.Note

	// Notice is EC2's earliest warning about the instance, or nil. TakenByAWS is true
	// if EC2 will take the instance before a drain could end.
	Notice     *cloud.Notice
	TakenByAWS bool
	// Drift is how the instance differs from what the policy would launch.
	Drift []Change
	// ToRelease is true if an operator wants the instance left running outside the pool, and not terminated.
	ToRelease bool
	// Trigger says why it should be replaced, whether or not it can be now.
	Trigger reason.Note

	// ProtectedBy is what keeps the member, whether Nomad shows it now or it is only on record.
	ProtectedBy nomad.Protections

	// Allocs and Load are zero if the snapshot has no work.
	Allocs []*nomad.Alloc
	Load   scaleutils.Load
}

// ID returns the instance's ID.
func (m *Member) ID() string { return m.Instance.ID }

// Name returns the instance's Name tag, or else its node's name, or "".
func (m *Member) Name() string {
	name := m.Instance.Tags.Get(cloud.TagName)
	if name != "" || m.Node == nil {
		return name
	}
	return m.Node.Name
}

// Zone returns the instance's zone.
func (m *Member) Zone() string { return m.Instance.Zone }

// Replaces returns the instance that the member was launched to replace, which
// may be long gone, or "".
func (m *Member) Replaces() string { return m.Instance.Tags.Get(cloud.TagReplaces) }

// NodeIs reports whether the member has a node of that status.
func (m *Member) NodeIs(status nomad.NodeStatus) bool {
	return m.Node != nil && m.Node.Status == status
}

// Alloc returns the first of the member's allocations that passes a test, or nil.
func (m *Member) Alloc(test func(*nomad.Alloc) bool) *nomad.Alloc {
	return lo.FindOrElse(m.Allocs, nil, test)
}

// Runs reports whether any of its allocations passes a test.
func (m *Member) Runs(test func(*nomad.Alloc) bool) bool { return m.Alloc(test) != nil }

// IDs lists members for a message.
func IDs(members []*Member) string {
	return words.List(lo.Map(members, func(m *Member, _ int) string { return m.ID() }), ", ")
}
