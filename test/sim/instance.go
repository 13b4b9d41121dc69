package sim

import (
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// instance is an EC2 instance, with all that the world knows of it.
type instance struct {
	cloud.Instance
	// history is what lagging listings are drawn from.
	history []revision
	// launcher is the process that launched the instance, or nil.
	launcher *process
	// queuedAtLaunch are the jobs that had queued allocations at the launch, or just before.
	queuedAtLaunch []*job
	// elsewhere is true for a client of another Nomad cluster.
	elsewhere bool
	// ofGroup is true for a member of the policy's Auto Scaling group.
	ofGroup bool
	// orphan is true if the cluster tag names no server that Nomad lists.
	orphan bool
	// targets are by the ARN of their target group.
	targets map[string]target
	// driverless is true if the client never finds docker, which all jobs but the system jobs use.
	driverless bool

	// terminationProtected is true if termination protection is on.
	terminationProtected bool
	protectedSince       time.Time
	// terminationRefused is when termination protection last made a termination fail.
	terminationRefused time.Time
	// retired is when an operator last gave the instance a new retire tag.
	retired time.Time
	// releaseOrdered is when an operator ordered the instance's release.
	releaseOrdered time.Time
	// released is true once the plugin has carried out that order.
	released bool
	// changedByOperator is when an operator last changed the instance's tags or state.
	changedByOperator time.Time

	// dynamicVolume is the name of the instance's dynamic host volume, or "".
	dynamicVolume string
	stored        []*stored
	// disk is the data volume that has been attached to the instance, or nil.
	disk *disk
	// awaitsDisk is true while the boot script waits for a data volume.
	awaitsDisk bool
	// offers is the name of the host volume on that disk, or "".
	offers string
	// placed are all allocations that the instance ever had, on any of its nodes.
	placed []*alloc

	// notice says that EC2 or the Auto Scaling group is about to take the instance.
	notice *cloud.Notice
	// noticed is when the notice came.
	noticed time.Time
	// taken is true once EC2 has begun to take a spot instance back.
	taken bool
	// reclaimed is true if EC2 gave notice of that.
	reclaimed bool
	// stoppedUnderNotice is when the instance stopped while it had a notice.
	stoppedUnderNotice time.Time
	// hookWaitBegan is when the Auto Scaling group began to wait for the termination hook.
	hookWaitBegan time.Time
	// standby is the lifecycle state of a member that is on standby or entering it, or "".
	standby string
	// impaired is the time during which the instance fails a status check.
	impaired timeSpan
	// terminated is true once the plugin has terminated the instance.
	terminated bool

	// node is nil while Nomad has no node for the instance.
	node *node
	// lastNode is the node that registered last, even if it has been purged.
	lastNode *node
	// booted is true while the Nomad client runs.
	booted bool
	// cutOff is true while the client reaches no server.
	cutOff bool
	// joined is true once the node has been ready.
	joined bool
}

type revision struct {
	cloud.Instance
	at time.Time
}

func (i *instance) tagged() bool { return i.Tags.Get(cloud.TagPool) == poolName }

func (i *instance) reachable() bool { return i.booted && !i.cutOff }

// ours reports whether the instance is a live member of the pool.
func (i *instance) ours() bool {
	return i.tagged() && i.Group == "" && !i.State.Gone() && !i.elsewhere && !i.released && !i.unprovable()
}

func (i *instance) nodeReady() bool { return i.node != nil && i.node.status == nomad.NodeReady }

// lastChange returns when the instance's state or tags last changed.
func (i *instance) lastChange() time.Time { return i.history[len(i.history)-1].at }

// unprovable reports whether nothing shows the instance to be this cluster's.
func (i *instance) unprovable() bool {
	if i.has(cloud.TagCluster) {
		return i.orphan && !i.nodeReady()
	}
	return i.node == nil && !i.ofGroup
}

func (i *instance) has(key string) bool {
	_, ok := i.Tags.Lookup(key)
	return ok
}

func (i *instance) size() nomad.Resources { return sizeOf(i.Type) }

// listedAt returns what a listing that is true of the given time shows.
func (i *instance) listedAt(at time.Time) (revision, bool) {
	for _, r := range slices.Backward(i.history) {
		if !r.at.After(at) {
			return r, r.State != cloud.Terminated || at.Sub(r.at) < time.Hour
		}
	}
	return revision{}, false
}
