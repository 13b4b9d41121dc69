package roster

import (
	"slices"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// A group's member leaves its load balancers by going on standby, where the group does not replace it.
// The record of that removal is in its node's meta, since the role may not tag instances.

// withMetaRecords shows those records as the members' removal tags. It leaves out the members
// that are on standby with no such record, which are an operator's.
func withMetaRecords(snap *Snapshot, nodeOf map[string]*nomad.Node) *Snapshot {
	if snap.Group == nil {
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
		return i.Standing.Aside() && !i.Tags.Removal().Standby
	})
	return &with
}
