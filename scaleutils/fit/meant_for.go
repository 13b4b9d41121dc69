package fit

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// MeantFor returns the task groups whose datacenters, node pool and constraints allow any of the nodes.
// It ignores room, volumes and drivers. A node that could not be read is taken to suit every group.
func MeantFor(nodes []*nomad.Node, work *nomad.Work, groups []nomad.TaskGroupID) []nomad.TaskGroupID {
	if len(groups) == 0 {
		return nil
	}
	r, _ := newRoom(nodes, &nomad.Work{Jobs: work.Jobs})
	return lo.Filter(groups, func(id nomad.TaskGroupID, _ int) bool {
		d := &demand{job: work.Jobs[id.Job], group: work.Group(id)}
		r.requirePlace(d)
		r.requireConstraints(d, d.job.Constraints, nomad.TaskGroupID{Job: id.Job})
		r.requireConstraints(d, d.group.Constraints, id)
		return lo.SomeBy(lo.Values(r.hosts), func(h *host) bool {
			return h.Unread != "" || !slices.ContainsFunc(d.rules, func(rule rule) bool { return !rule.admits(h) })
		})
	})
}
