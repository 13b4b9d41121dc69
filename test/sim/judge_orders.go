package sim

import (
	"slices"
	"strings"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
)

const (
	// returnTime is how long a plugin that sees the pool may take to undo its removals.
	returnTime = 4 * time.Minute
	// templateAge bounds the age of the plugin's reading of the template.
	templateAge = 5 * time.Minute
)

// pauseKnownFor reports whether every action of the last span has rested on a reading that showed the pause.
func (w *world) pauseKnownFor(span time.Duration) bool {
	span += w.staleness()
	if !w.orders.PausedAt(w.now) || w.since(w.pausedSince) <= span {
		return false
	}
	onTemplate := cloud.Template{OwnTags: w.templateTags}.OrdersFor(poolName)
	templateRead := w.since(w.pausedSince) > span+templateAge && !w.troubledWithin(span+templateAge, templateUnread)
	if w.grouped || onTemplate.PausedAt(w.now) && w.servers.MatchesMark(onTemplate.Cluster) && templateRead {
		return true
	}
	return slices.ContainsFunc(w.members(), func(i *instance) bool {
		listed, ok := i.listedAt(w.now.Add(-span))
		return ok && listed.Tags.Orders().PausedAt(w.now)
	})
}

// judgePause checks that no write begins or ends a removal during a pause, unless the instance has a notice.
func (p *process) judgePause(verb string, i *instance) {
	switch {
	case i.neighbours() || !p.pauseKnownFor(0):
	case p.underNotice(i):
		p.seen["notice answered in a pause"]++
	default:
		p.breaks(obeysPause, i.ID, "%s %s %s, %s into a pause", p, verb, i.ID, p.since(p.pausedSince))
	}
}

// judgeReturns checks that a pause has undone every removal, once a plugin has had the time for that.
func (w *world) judgeReturns() {
	if !w.watchedFor(returnTime) || !w.pauseKnownFor(returnTime) {
		return
	}
	w.seen["pause judged"]++
	for _, i := range filter(w.members(), (*instance).leaving) {
		ready := i.reachable() && i.node.status == nomad.NodeReady && w.since(i.node.statusSince) > returnTime
		readable := !w.troubledWithin(returnTime, nodeUnread(i.node))
		if ready && readable && !w.underNotice(i) && !i.lostItsMarker() {
			w.breaks(returnsInPause, i.ID, "%s is still leaving, %s into a pause", i.ID, w.since(w.pausedSince))
		}
	}
}

// judgeGrowthInPause checks that a pause does not stop a scale-out.
func (p *process) judgeGrowthInPause(err error) {
	if err != nil && strings.Contains(err.Error(), string(reason.Paused)+": an operator") {
		p.breaks(obeysPause, "", "%s does not grow: %v", p, err)
	}
	if err == nil && p.pauseKnownFor(0) {
		p.seen["scale-out in a pause"]++
	}
}

// judgeResumed checks that a settled pool is not paused. The storm's last order was to resume.
func (p *process) judgeResumed(last *plan.Plan) {
	if last.Pause.Set() {
		p.breaks(resumes, "", "%s is still paused: %s", p, last.Pause.Detail)
	}
}

// judgeReleaseOrder checks that the plugin terminates no instance that is to be released. A member that its Auto
// Scaling group is terminating is the exception.
func (p *process) judgeReleaseOrder(i *instance) {
	listed := !i.releaseOrdered.IsZero() && p.since(i.releaseOrdered) > p.staleness()
	if listed && i.hookWaitBegan.IsZero() {
		p.breaks(sparesReleased, i.ID, "%s terminates %s, which was to be released", p, i.ID)
	}
}

// judgeRelease checks the write that takes an instance out of the pool. From then on the node is the operator's.
func (p *process) judgeRelease(i *instance) {
	if i.released {
		return
	}
	p.tell("%s releases %s", p, i.ID)
	p.seen["release by order"]++
	if i.releaseOrdered.IsZero() {
		p.breaks(ownsOnly, i.ID, "%s releases %s, which nobody ordered", p, i.ID)
	}
	p.judgePause("releases", i)
	i.released = true
	i.changedByOperator = p.now
	n := i.node
	if n == nil {
		return
	}
	broken, harm := p.harmOfTerminating(n)
	if broken != "" && !p.readWrongCluster && !p.raced(n, p.listedNodes) {
		p.breaks(drainsReleased, i.ID, "%s releases %s, %s", p, i.ID, harm)
	}
	// From here on, judgeUndoing checks that the node stays drained.
	n.held = !n.eligible
	n.removing = false
	n.cordoned = false
}

// judgeReleasedLeft checks that no instance that was released is left in a target group.
func (p *process) judgeReleasedLeft() {
	for _, i := range filter(p.instances, func(i *instance) bool { return i.released && i.State == cloud.Running }) {
		for _, g := range p.targetGroups {
			state := p.targetState(g, i, p.now)
			if state != cloud.TargetAbsent {
				p.breaks(drainsReleased, i.ID, "%s was released, and is left %s in a target group", i.ID, state)
			}
		}
	}
}

// backoffEndedByOrder reports whether an operator has retired a node, or ordered a retry, since cancelling its drain.
func (w *world) backoffEndedByOrder(n *node) bool {
	return !n.instance.retired.Before(n.cancelled) || w.orders.Retry.After(n.cancelled)
}

// releasedByHand reports whether an operator ordered a release, and then removed the pool's tag during its drain.
// The node stays drained, as ordered. Nothing tells the plugin who removed the tag.
func releasedByHand(n *node) bool {
	return !n.instance.releaseOrdered.IsZero() && !n.instance.tagged() && n.removing
}
