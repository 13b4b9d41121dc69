// Package roster reads a snapshot as a pool: which instances are its members, how
// each stands and whether it is due for replacement, the slots that they fill, and
// the back-offs that earlier failures call for. Nothing changes a built roster.
//
// What follows from a snapshot and a policy alone belongs here, with the types of the snapshot itself. Choosing
// what to launch or remove does not. Start at New, in build.go.
//
// The package does no I/O and reads no clock. Of the planner's packages it may import only match and reason.
// It may also import spec, cloud, zones, words, and the parts of scaleutils that do no I/O.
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
	"aws-ec2/zones"
)

// Roster is a pool as a snapshot shows it.
type Roster struct {
	*Snapshot
	Spec    spec.Spec
	Backend Backend

	// Members are the pool's instances that are not gone, sorted by ID.
	Members []*Member
	// Own are the instances that are this cluster's, or were until they ended.
	Own []cloud.Instance
	// Foreign have the pool's tag, and are not the plugin's to touch.
	Foreign []*Member
	// Departed are no longer members, but their nodes still carry the pool's marker.
	Departed []*Member
	// NeedLookup are instances that are not listed, and whose node may carry a cordon of ours. Only a lookup can tell.
	NeedLookup []string
	// WrongCluster is set if the pool's instances have joined some other cluster.
	WrongCluster reason.Note
	// Uncounted is set if an instance may or may not be the pool's.
	Uncounted reason.Note

	// SharedNodeID is set if several instances register as one node, and
	// TemplateSharesID if some of those are from the policy's template version.
	SharedNodeID     reason.Note
	TemplateSharesID bool

	// Zones are those that the policy lists, sorted. Tally counts the slots by zone.
	Zones []string
	Tally zones.Tally
	// OnDemand counts the slots that an on-demand instance holds, by zone.
	OnDemand zones.Tally

	FailedZones ZoneFailures

	// Ordinals are empty unless the pool is stateful. DataGroups are the task groups that ask for its
	// data volumes, and are known only if the whole cluster's work is.
	Ordinals   Ordinals
	DataGroups []nomad.TaskGroupID

	Launches Launches
	History  History
	// FailingVersion is nil unless the policy's template version fails to join where another serves.
	FailingVersion *FailingVersion
	Backoffs       Backoffs

	// Moved is zero if the snapshot has no work.
	Moved Moved

	// UsableGroups are the policy's usable target groups.
	UsableGroups []*UsableTargetGroup

	// impaired says which status check each instance has failed for too long.
	impaired map[string]string
	// nodeOf is by instance ID, and instanceOf is by node ID.
	nodeOf     map[string]*nomad.Node
	instanceOf map[string]string
	services   map[nomad.TaskGroupID]*Service
}

// HasZone reports whether the policy has a subnet in the zone.
func (r *Roster) HasZone(zone string) bool { return slices.Contains(r.Zones, zone) }

// NodeOf returns the node of any instance, or nil.
func (r *Roster) NodeOf(instanceID string) *nomad.Node { return r.nodeOf[instanceID] }

// Instance looks up any instance with the pool's tag, a member or not.
func (r *Roster) Instance(id string) (cloud.Instance, bool) {
	i, ok := slices.BinarySearchFunc(r.Instances, id, func(i cloud.Instance, id string) int {
		return cmp.Compare(i.ID, id)
	})
	if !ok {
		return cloud.Instance{}, false
	}
	return r.Instances[i], true
}

// Where returns the members that pass a test.
func (r *Roster) Where(test func(*Member) bool) []*Member {
	return slices.DeleteFunc(slices.Clone(r.Members), func(m *Member) bool { return !test(m) })
}

// First returns the first member that passes a test, or nil.
func (r *Roster) First(test func(*Member) bool) *Member { return lo.FindOrElse(r.Members, nil, test) }

// JoinWait is how long a new instance is taken to be starting.
func (r *Roster) JoinWait() time.Duration { return cmp.Or(r.Spec.JoinTimeout, SettleTime) }

// NeverJoins reports whether a member is long past its start and has had no node. Without a
// node_join_timeout it is not repaired, but a scale-in takes it before any node that serves.
func (r *Roster) NeverJoins(m *Member) bool {
	if m.State != Unready || m.Joined {
		return false
	}
	return m.Instance.State == cloud.Running && !r.Within(m.Instance.Launched, r.JoinWait())
}

// OwnsDrain reports whether a node's current or last drain is this pool's.
func (r *Roster) OwnsDrain(n *nomad.Node) bool {
	return n != nil && n.Drain.Marker.Pool == r.Spec.Owner()
}
