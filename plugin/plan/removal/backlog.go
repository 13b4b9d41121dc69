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

// maxBacklog is how many groups fit in the value of a tag.
const maxBacklog = 28

// backlog returns the node's services that were short of a place when its successor
// was launched, and of which the successor has taken, or will take, an allocation. The
// node's own may then queue in its place, which leaves the service as it was.
func backlog(r Removal) []nomad.GroupID {
	// In a stateful pool, what is queued waits for one volume, and takes no other's place.
	if !r.cause.NeedsSuccessor || !r.IsCurrent() || r.Pool.Spec.Stateful() {
		return nil
	}
	successor := r.Slot.Successor
	return lo.Uniq(lo.FilterMap(r.Allocs, func(a *nomad.Alloc, _ int) (nomad.GroupID, bool) {
		if successor == nil || successor.State == roster.Booting {
			return a.Group, r.awaitsTurn(a) && r.Pool.Moved.Queued[a.Group]
		}
		wasShort := slices.Contains(strings.Split(successor.Instance.Tags.Get(cloud.TagBacklog), ","), groupKey(a.Group))
		return a.Group, wasShort && successor.Runs(func(other *nomad.Alloc) bool {
			_, moved := r.Pool.Moved.Next[other.ID]
			return other.Group == a.Group && other.Wanted() && !moved
		})
	}))
}

// BacklogTags returns what a successor has to record of that at its launch.
func (r Removal) BacklogTags() cloud.Tags {
	keys := lo.Map(lo.Slice(backlog(r), 0, maxBacklog), func(id nomad.GroupID, _ int) string { return groupKey(id) })
	if len(keys) == 0 {
		return nil
	}
	return cloud.Tags{{Key: cloud.TagBacklog, Value: strings.Join(keys, ",")}}
}

// groupKey stands for a group in a tag, which could not hold every name.
func groupKey(id nomad.GroupID) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(id.Job.Namespace+"/"+id.Job.Name+"/"+id.Name)))
}
