package sim

import (
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// These are the manual's longest back-offs after a removal that was given up.
const (
	maxNodeBackoff = 24 * time.Hour
	maxPoolBackoff = 2 * time.Hour
)

// slotOf returns a member with the instance that it replaces, or with its successors.
func (w *world) slotOf(i *instance) []*instance {
	old := w.oldOf(i)
	if old != nil {
		i = old
	}
	return filter(w.members(), func(m *instance) bool { return m == i || w.oldOf(m) == i })
}

// obstacleTo says what prevents a member's replacement in a settled pool, or returns "". It goes by the world alone,
// and uses nothing that the plugin has said.
func (w *world) obstacleTo(i *instance) string {
	for _, m := range w.slotOf(i) {
		obstacle := w.keeps(m)
		if obstacle != "" {
			return obstacle
		}
	}
	if w.stateful {
		obstacle := w.obstacleToMember(i)
		if obstacle != "" {
			return obstacle
		}
	}
	// A repair does not wait for its turn.
	if !i.reachable() && !i.orderedOut() {
		return ""
	}
	others := filter(w.members(), func(m *instance) bool { return !slices.Contains(w.slotOf(i), m) })
	isSuccessor := func(m *instance) bool { return w.oldOf(m) != nil || m.has(cloud.TagReplaces) && !m.joined }
	switch {
	case w.spec.MaxSurge.Number == 0:
		return "max_surge is 0"
	case slices.ContainsFunc(others, isSuccessor):
		return "another replacement is stuck"
	case slices.ContainsFunc(others, func(m *instance) bool { return w.gaveUpWithin(m, maxPoolBackoff) }):
		return "the pool rests"
	}
	return ""
}

// keeps says what keeps one instance from being removed, or from taking work, or returns "".
func (w *world) keeps(i *instance) string {
	n := i.node
	switch {
	case i.terminationProtected:
		return "termination protection"
	case !i.forced() && w.mayHoldData(i):
		return "data"
	case !i.forced() && i.wasProtected():
		return "protection"
	case !i.reachable() && w.spec.JoinTimeout == 0:
		return "no join timeout"
	case n == nil:
		return ""
	case n.held && !i.orderedOut(), i.lostItsMarker():
		return "an operator's hold"
	case w.gaveUpWithin(i, maxNodeBackoff):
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

// fitsWithASuccessor reports whether a node's work would be sure of a place if a node like it were added. It is not
// sure if other work is queued, which may take the room first. Work that is tied to a zone or a volume cannot count on
// the successor, which goes to the emptiest zone.
func (w *world) fitsWithASuccessor(n *node) bool {
	stuck := slices.ContainsFunc(n.allocs, func(a *alloc) bool {
		return a.Wanted() && (a.job.mount.dynamic || a.job.zone != "")
	})
	// A successor adds no room if it is there already, or if it joins only once the old member has gone.
	// The latter holds for a member with a data volume, and in group mode.
	paired := len(w.slotOf(n.instance)) > 1 || n.instance.disk != nil || w.grouped
	return len(w.waiting()) == 0 && (!stuck && !paired || w.snapshotRoom(nil).fits([]*node{n}))
}
