package sim

import (
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// The manual's longest rests after a removal that was given up: of its node, and of the pool.
const longestNodeRest, longestPoolRest = 24 * time.Hour, 2 * time.Hour

// slotOf returns a member with the instance that it replaces, or with its successors.
func (w *world) slotOf(i *instance) []*instance {
	if old := w.oldOf(i); old != nil {
		i = old
	}
	return filter(w.members(), func(m *instance) bool { return m == i || w.oldOf(m) == i })
}

// obstacleTo says what in a pool at rest stands in the way of a member's replacement, or returns "".
// It goes by the world alone, and takes no word of the plugin's.
func (w *world) obstacleTo(i *instance) string {
	for _, m := range w.slotOf(i) {
		if obstacle := w.keeps(m); obstacle != "" {
			return obstacle
		}
	}
	if w.stateful {
		if obstacle := w.obstacleToMember(i); obstacle != "" {
			return obstacle
		}
	}
	// A repair does not wait for its turn.
	if !i.reachable() && !i.toGo() {
		return ""
	}
	switch others := filter(w.members(), func(m *instance) bool { return !slices.Contains(w.slotOf(i), m) }); {
	case w.spec.MaxSurge.Number == 0:
		return "max_surge is 0"
	case slices.ContainsFunc(others, func(m *instance) bool { return w.oldOf(m) != nil || m.has(cloud.TagReplaces) && !m.joined }):
		return "another replacement is stuck"
	case slices.ContainsFunc(others, func(m *instance) bool { return w.gaveUpWithin(m, longestPoolRest) }):
		return "the pool rests"
	}
	return ""
}

// keeps says what keeps one instance from being removed, or from taking work, or returns "".
func (w *world) keeps(i *instance) string {
	n := i.node
	switch {
	case i.locked:
		return "termination protection"
	case !i.forced() && w.mayHoldData(i):
		return "data"
	case !i.forced() && i.wasProtected():
		return "protection"
	case !i.reachable() && w.spec.JoinTimeout == 0:
		return "no join timeout"
	case n == nil:
		return ""
	case n.held && !i.toGo(), i.lostItsMarker():
		return "an operator's hold"
	case w.gaveUpWithin(i, longestNodeRest):
		return "a rest"
	}
	return w.keepsWork(n)
}

func (i *instance) wasProtected() bool {
	if i.node == nil {
		return i.lastNode != nil && i.lastNode.protected
	}
	return i.node.protected ||
		slices.ContainsFunc(i.node.allocs, func(a *alloc) bool { return a.Wanted() && a.job.protected })
}

// gaveUpWithin reports whether a removal of the instance has lately been cancelled or undone.
func (w *world) gaveUpWithin(i *instance, span time.Duration) bool {
	record := i.Tags.Removal()
	cancelled := i.node != nil && i.node.drain.status == nomad.DrainCanceled &&
		w.since(i.node.drain.updated) < span+w.skew.Abs()
	return cancelled || record.Undone != "" && w.since(record.Ended) < span
}

// keepsWork says why a node's work cannot move, or returns "".
func (w *world) keepsWork(n *node) string {
	movable := filter(n.allocs, func(a *alloc) bool { return a.Wanted() && !a.JobType.PerNode() })
	runs := func(test func(*job) bool) bool {
		return slices.ContainsFunc(movable, func(a *alloc) bool { return test(a.job) })
	}
	switch {
	case runs(func(j *job) bool { return j.deployment != nil }):
		return "a deployment"
	case runs(func(j *job) bool { return j.kind == nomad.Service && (j.maxParallel == 0 || !j.canSpareOne()) }):
		return "a migrate block"
	case runs(func(j *job) bool { return j.kind == nomad.Batch }):
		return "batch work"
	case len(movable) > 0 && !w.fitsWithASuccessor(n):
		return "no room"
	}
	return ""
}

// fitsWithASuccessor reports whether a node's work is sure of a place, if a node like it were added. Work
// that waits may take that room first, and a successor goes to the emptiest zone that the policy lists.
func (w *world) fitsWithASuccessor(n *node) bool {
	stuck := slices.ContainsFunc(n.allocs, func(a *alloc) bool {
		return a.Wanted() && (a.job.mount.dynamic || a.job.zone != "")
	})
	// The successor of a member with a data volume joins only once that member has gone. So does a group's.
	paired := len(w.slotOf(n.instance)) > 1 || n.instance.disk != nil || w.grouped
	return len(w.waiting()) == 0 && (!stuck && !paired || w.surveyRoom(nil).fits([]*node{n}))
}
