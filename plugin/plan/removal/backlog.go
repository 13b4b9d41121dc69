package removal

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// maxBacklog is how many task groups fit in the value of a tag.
const maxBacklog = 28

// backlog returns the node's task groups that had allocations queued when its successor was launched.
// The successor has taken, or will take, one of those allocations. The node's own allocation may then queue
// in its place, which leaves the service no worse off.
func backlog(r Removal) []nomad.TaskGroupID {
	// In a stateful pool a queued allocation waits for its own volume, so it cannot take another's place.
	if !r.cause.NeedsSuccessor || !r.IsCurrent() || r.Pool.Spec.Stateful() {
		return nil
	}
	successor := r.Slot.Successor
	return lo.Uniq(lo.FilterMap(r.Allocs, func(a *nomad.Alloc, _ int) (nomad.TaskGroupID, bool) {
		if successor == nil || successor.State == roster.Booting {
			return a.Group, r.awaitsTurn(a) && r.Pool.Moved.Queued[a.Group]
		}
		recorded := strings.Split(successor.Instance.Tags.Get(cloud.TagBacklog), ",")
		wasShort := slices.Contains(recorded, taskGroupKey(a.Group))
		return a.Group, wasShort && successor.Runs(func(other *nomad.Alloc) bool {
			_, moved := r.Pool.Moved.Next[other.ID]
			return other.Group == a.Group && other.Wanted() && !moved
		})
	}))
}

// BacklogTags returns the tag with which a successor records the backlog at its launch, or nil if there is none.
func (r Removal) BacklogTags() cloud.Tags {
	keys := lo.Map(lo.Slice(backlog(r), 0, maxBacklog), func(id nomad.TaskGroupID, _ int) string {
		return taskGroupKey(id)
	})
	if len(keys) == 0 {
		return nil
	}
	return cloud.Tags{{Key: cloud.TagBacklog, Value: strings.Join(keys, ",")}}
}

// taskGroupKey returns a checksum that stands for a task group, since full names would not fit in a tag.
func taskGroupKey(id nomad.TaskGroupID) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(id.Job.Namespace+"/"+id.Job.Name+"/"+id.Name)))
}
