package roster

import (
	"slices"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// withMetaRecords shows the removal records in nodes' meta as the members' removal tags. A member of an Auto
// Scaling group leaves its load balancers by going on standby, where the group does not replace it. The record
// of that removal is in its node's meta, since the role may not tag instances.
//
// Members that are on standby with no such record were put there by an operator, and are left out.
func withMetaRecords(snap *Snapshot, nodeOf map[string]*nomad.Node) *Snapshot {
	if snap.ASG == nil {
		return snap
	}
	with := *snap
	with.Instances = slices.Clone(snap.Instances)
	for n, i := range with.Instances {
		if node := nodeOf[i.ID]; node != nil {
			stored := cloud.Tags{{Key: cloud.TagRemoval, Value: node.Meta[nomad.RemovalMeta]}}
			if stored.Removal().Supersedes(i.Tags.Removal()) {
				with.Instances[n].Tags = i.Tags.With(stored...)
			}
		}
	}
	with.Instances = slices.DeleteFunc(with.Instances, func(i cloud.Instance) bool {
		return i.Standing.OnStandby() && !i.Tags.Removal().Standby
	})
	return &with
}
