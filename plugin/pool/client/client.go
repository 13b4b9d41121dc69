// Package client declares what a pool asks of AWS and Nomad. Reads and writes have interfaces
// of their own, so that only the packages which apply a plan are handed a way to write.
//
// The package holds only interfaces and sets of them, and may import only cloud and scaleutils/nomad.
package client

import (
	"context"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// Set is all the clients of a pool. The errors of AWS's clients wrap a *cloud.Error.
type Set struct {
	Cloud     Cloud
	Volumes   Volumes
	Groups    Groups
	Balancers Balancers
	Pricing   Pricing
	Catalog   Catalog
	Cluster   Cluster
}

// Readers is the part of a Set that changes nothing.
type Readers struct {
	Cloud     CloudReader
	Volumes   VolumeReader
	Groups    GroupReader
	Balancers BalancerReader
	Pricing   Pricing
	Catalog   Catalog
	Cluster   ClusterReader
}

// Readers returns the part that changes nothing.
func (s Set) Readers() Readers {
	return Readers{s.Cloud, s.Volumes, s.Groups, s.Balancers, s.Pricing, s.Catalog, s.Cluster}
}

// CloudReader is what a pool reads of EC2.
type CloudReader interface {
	// Instances lists the instances that have the pool's tag, in every state. The list may lag behind writes.
	Instances(ctx context.Context, pool string) ([]cloud.Instance, error)
	// Lookup lists those of the instances that EC2 knows, whatever their tags.
	Lookup(ctx context.Context, ids []string) ([]cloud.Instance, error)
	Template(ctx context.Context, idOrName, version string) (cloud.Template, error)
	Subnets(ctx context.Context, ids []string) ([]cloud.Subnet, error)
	// InstanceTypes leaves out the types that EC2 does not know.
	InstanceTypes(ctx context.Context, names []string) ([]cloud.InstanceType, error)
	SpotPrices(ctx context.Context, instanceTypes []string) (map[cloud.Offer]float64, error)
	Reclaims(ctx context.Context, instances []cloud.Instance) ([]cloud.Notice, error)
	ScheduledEvents(ctx context.Context, instances []cloud.Instance) ([]cloud.Notice, error)
	Impairments(ctx context.Context, instances []cloud.Instance) ([]cloud.Notice, error)
	// CanTerminate is a dry run of Terminate.
	CanTerminate(ctx context.Context, ids []string) []cloud.Failure
	// TerminationProtection returns a failure for each instance that is protected, or whose protection cannot be read.
	TerminationProtection(ctx context.Context, ids []string) []cloud.Failure
}

// Cloud is all that a pool asks of EC2.
type Cloud interface {
	CloudReader
	Launch(ctx context.Context, launch cloud.Launch) (cloud.Outcome, error)
	Tag(ctx context.Context, resources []string, tags cloud.Tags) error
	// Terminate succeeds for an instance that is already gone.
	Terminate(ctx context.Context, ids []string) []cloud.Failure
}

// VolumeReader is what a stateful pool reads of its data volumes.
type VolumeReader interface {
	// List returns the volumes that have the pool's tag and an ordinal, sorted by ID. The list may lag behind writes.
	List(ctx context.Context, pool string) ([]cloud.Volume, error)
}

// Volumes is all that a stateful pool asks of its data volumes. It has no way to detach or delete one.
type Volumes interface {
	VolumeReader
	// Create may succeed for a volume that never comes to exist.
	Create(ctx context.Context, request cloud.NewVolume) error
	// Attach fails as Busy for a volume that is in use, or an instance that is not running.
	Attach(ctx context.Context, volumeID, instanceID, device string) error
	Grow(ctx context.Context, volumeID string, sizeGiB int) error
}

// Catalog is what a pool asks of EC2 to match instance types by pattern.
type Catalog interface {
	List(ctx context.Context) (cloud.Catalog, error)
	Image(ctx context.Context, id string) (cloud.Image, error)
}

// Pricing is what a pool asks of the price list.
type Pricing interface {
	Currency() string
	// OnDemand leaves out the types that have no price. With an error it returns the prices that it has read so far.
	OnDemand(ctx context.Context, instanceTypes []string) (map[string]float64, error)
}

// GroupReader is what a pool reads of Auto Scaling.
type GroupReader interface {
	// Group describes a group and its members. The description may lag behind writes.
	Group(ctx context.Context, name string) (cloud.ASG, error)
	Activities(ctx context.Context, group string) ([]cloud.Activity, error)
	// Refresh returns the status of an instance refresh that is under way, or "".
	Refresh(ctx context.Context, group string) (string, error)
	Hooks(ctx context.Context, group string) ([]cloud.Hook, error)
	// CanStandBy tests the rights to put a member on standby and back, and changes nothing.
	CanStandBy(ctx context.Context, group string) error
}

// Groups is all that a pool asks of Auto Scaling.
type Groups interface {
	GroupReader
	SetDesired(ctx context.Context, group string, desired int) error
	// Terminate with a decrement takes one off the desired capacity each time that it is called.
	Terminate(ctx context.Context, id string, decrement bool) error
	// Complete fails as Busy for a member whose hook is not active.
	Complete(ctx context.Context, group, hook, id string) error
	Heartbeat(ctx context.Context, group, hook, id string) error
	// EnterStandby fails for a member that is not in service, and ExitStandby for one that is not on standby.
	EnterStandby(ctx context.Context, group, id string, decrement bool) error
	ExitStandby(ctx context.Context, group, id string) error
}

// BalancerReader is what a pool reads of the load balancers.
type BalancerReader interface {
	TargetGroup(ctx context.Context, arn string) (cloud.TargetGroup, error)
	// Targets lists the targets that are registered or draining. The list may lag behind writes.
	Targets(ctx context.Context, arn string) ([]cloud.Target, error)
}

// Balancers is all that a pool asks of the load balancers.
type Balancers interface {
	BalancerReader
	Register(ctx context.Context, arn string, targets []cloud.Target) []cloud.Failure
	Deregister(ctx context.Context, arn string, targets []cloud.Target) []cloud.Failure
}

// ClusterReader is what a pool reads of Nomad.
type ClusterReader interface {
	// Origin differs between readers that may be of different clusters.
	Origin() string
	Servers(ctx context.Context) (nomad.Servers, error)
	// Nodes may share a reading that began up to maxAge ago.
	Nodes(ctx context.Context, maxAge time.Duration) ([]*nomad.Node, error)
	// NodeList is Nodes without any read of a single node, so any may be Unread.
	NodeList(ctx context.Context, maxAge time.Duration) ([]*nomad.Node, error)
	// Node reads afresh, and returns nil if there is no such node.
	Node(ctx context.Context, id string) (*nomad.Node, error)
	// Job reads afresh, and returns nil for a job that is stopped or gone.
	Job(ctx context.Context, id nomad.JobID) (*nomad.Job, error)
	// Work reads the nodes and all that runs on them, afresh.
	Work(ctx context.Context) ([]*nomad.Node, *nomad.Work, error)
	// WorkAndProtectors is Work after a fresh reading of the protectors.
	WorkAndProtectors(ctx context.Context) ([]*nomad.Node, *nomad.Work, *nomad.Protectors, error)
	// WorkOn reads only what the removal of those nodes depends on.
	WorkOn(ctx context.Context, nodes []*nomad.Node) (*nomad.Work, error)

	// Outline is a cheap approximation of Work. A node that must stay may seem free to go in it.
	Outline(ctx context.Context) (*nomad.Work, error)
	// RanOn returns batch work that began on each node after its index, and has ended.
	RanOn(ctx context.Context, since map[string]uint64) (*nomad.Work, error)
	// Protectors returns the allocations whose own job may keep their node.
	// It may share a reading that began up to maxAge ago.
	Protectors(ctx context.Context, maxAge time.Duration) (*nomad.Protectors, error)
	// JobStandings returns what has become of the jobs. It may share a reading that began up to maxAge ago.
	JobStandings(ctx context.Context, ids []nomad.JobID, maxAge time.Duration) map[nomad.JobID]nomad.JobStanding
}

// Cluster is all that a pool asks of Nomad.
type Cluster interface {
	ClusterReader
	// SetMeta needs the node's client to be up. An empty value removes the key.
	SetMeta(ctx context.Context, nodeID, key, value string) error
	// Drain is forced after timeout: at once if negative, never if 0.
	Drain(ctx context.Context, nodeID string, timeout time.Duration, marker nomad.Marker) error
	// CancelDrain leaves the node ineligible.
	CancelDrain(ctx context.Context, nodeID string, marker nomad.Marker) error
	Cordon(ctx context.Context, nodeID string) error
	MarkEligible(ctx context.Context, nodeID string) error
	// Purge succeeds for a node that is already gone.
	Purge(ctx context.Context, nodeID string) error
}
