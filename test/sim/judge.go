package sim

import (
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

const (
	// longestAction bounds the time from an action's reading of EC2 to its last write.
	longestAction = 90 * time.Second
	// raceWindow bounds the time from a fresh reading of a node to the writes that rest on that reading. There are two
	// such writes, and a slow reply and a slow request may come before each.
	raceWindow = 4 * slowest
	// minCancelBackoff is how long the plugin has to leave a node alone after an operator has cancelled its drain.
	minCancelBackoff = 15 * time.Minute
)

// record is what the judge knows of a node, and Nomad does not.
type record struct {
	// held is true while the node is out of service by an operator's wish.
	held bool
	// removing is true from a drain by the plugin until the plugin or an operator gives the removal up.
	removing bool
	// cordoned is true from a cordon by the plugin until the drain that follows, or until the removal is given up.
	cordoned bool
	// undoing is true while the drain is one that only records an undoing.
	undoing bool
	// wasHeld is true if the node was held when the removal began.
	wasHeld          bool
	began, cancelled time.Time
	changes          []change
}

type change struct {
	at time.Time
	by *process
}

func (r *record) noteCancel(now time.Time, eligible bool) {
	if r.removing {
		r.cancelled = now
	}
	// If the plugin is cancelling the drain too, Nomad keeps no trace of the operator's cancellation.
	// The operator then holds only a node that was held before.
	r.held = !eligible && (!r.undoing || r.held || r.wasHeld)
	r.removing = false
}

// act is a write by one process.
type act struct {
	by *process
	at time.Time
}

// isNewsTo reports whether another process made the write, after p's present action may have begun.
func (a act) isNewsTo(p *process) bool {
	return a.by != nil && a.by != p && p.since(a.at) <= longestAction
}

// knowledge records what a process has read, and when. The judges do not blame it for what happened since.
type knowledge struct {
	readNode     map[string]time.Time
	listedNodes  time.Time
	roomSnapshot *roomSnapshot
	ordinalsView ordinalsView
	// readDesired is the desired capacity in the last reading of the group.
	readDesired int
	// readWrongCluster is true if the last fresh list of nodes came from the wrong cluster.
	readWrongCluster bool
	// sentBefore has the IDs of the launches for which the process has had an answer or an error.
	sentBefore map[string]bool
}

// raced reports whether someone else changed the node between the process's fresh
// reading and its write. Neither Nomad nor EC2 has a conditional write, so that gap
// cannot be closed. A write that rests on no fresh reading is not excused.
func (p *process) raced(n *node, read time.Time) bool {
	changedByOthers := slices.ContainsFunc(n.changes, func(c change) bool { return c.by != p && !c.at.Before(read) })
	return p.since(read) <= raceWindow && changedByOthers && p.excuse(changedBeforeTheWrite)
}

// operatorChangeUnlisted reports whether EC2's listings may not show an operator's change yet.
func (w *world) operatorChangeUnlisted(i *instance) bool {
	return w.since(i.changedByOperator) <= w.staleness()
}

// judgeOwnership checks that a write goes to a member of one of the process's pools.
func (p *process) judgeOwnership(verb string, i *instance) {
	switch {
	case i.Group != "" || i.elsewhere:
		p.breaks(ownsOnly, i.ID, "%s %s %s, which belongs to a scaling group or another cluster", p, verb, i.ID)
	case i.tagged(), i.neighbours():
	case p.operatorChangeUnlisted(i):
		// Only an IAM condition on the tag can stop a write that rests on a lagging listing.
		p.excuse(untaggedLately)
	default:
		p.breaks(ownsOnly, i.ID, "%s %s %s, which lacks the pool's tag", p, verb, i.ID)
	}
}

// judgeDrain checks each drain that the plugin sends, whether it is new or sent again.
func (p *process) judgeDrain(n *node, timeout time.Duration, marker nomad.Marker) {
	i := n.instance
	if marker.Undone != "" {
		p.judgeUndoing(n, marker.Cordoned)
		n.undoing = true
		return
	}
	if i.neighbours() != (marker.Pool == neighbourName) {
		p.breaks(ownsOnly, i.ID, "pool %s of %s drains %s, which is the other's", marker.Pool, p, i.ID)
	}
	p.seen["drain by pool "+marker.Pool]++
	p.judgeOwnership("drains", i)
	p.judgeLiveMembers(n, marker)
	p.judgeBlindWrite("drains", i)
	p.owe(i.ID)
	p.seen["drain for "+marker.Reason]++
	least := p.spec.DrainDeadline
	if n.removing {
		least -= p.since(n.began) + longestAction
	} else {
		p.judgeNewDrain(n)
		p.judgePause("drains", i)
		p.judgeFailedZone("drains", i)
		p.judgeProtectedFromTermination("drains", i)
		p.judgeTraffic(i)
		p.judgeTakingDown("drains", i)
		p.judgeScaleIn(i)
		n.began = p.now
		n.wasHeld = n.held && marker.Cordoned
	}
	if timeout != 0 && timeout < least && !p.underNotice(i) && !p.raced(n, p.readNode[n.id]) {
		p.breaks(sparesWork, i.ID, "%s forces the drain of %s after %s, ahead of node_drain_deadline", p, i.ID, timeout)
	}
	// A second copy may send a drain again just after a release. The node is still the operator's.
	n.held = i.released
	n.removing = true
	n.undoing = false
	n.cordoned = false
}

// underNotice reports whether an instance has a notice that AWS will take it, or has just stopped under such a notice.
func (w *world) underNotice(i *instance) bool {
	return i.notice != nil || w.since(i.stoppedUnderNotice) < 10*time.Minute
}

func (p *process) judgeNewDrain(n *node) {
	i := n.instance
	permitted := i.orderedOut() || (p.spec.IgnoreIneligible || !i.hookWaitBegan.IsZero()) && !n.draining()
	switch {
	case n.held && !permitted && !p.raced(n, p.readNode[n.id]) && !p.cordonedInTheGap(i):
		p.breaks(obeysOperator, i.ID, "%s drains %s, which an operator holds", p, i.ID)
	case p.underNotice(i):
	case p.since(n.cancelled) < minCancelBackoff && !p.backoffEndedByOrder(n) && !p.raced(n, p.readNode[n.id]):
		p.breaks(obeysOperator, i.ID, "%s drains %s again, %s after an operator cancelled that",
			p, i.ID, p.since(n.cancelled))
	case p.hasSuffered(namespaceHides, longestAction) && n.status != nomad.NodeDown && !p.raced(n, p.readNode[n.id]):
		p.breaks(waitsIfBlind, i.ID, "%s drains %s while a namespace is hidden", p, i.ID)
	case i.State == cloud.Running:
		// The work of an instance that has stopped is lost with or without a drain.
		p.judgeUnread(n)
		p.judgeFit(n)
	}
}

// judgeUndoing checks each write that returns a node to service, or to the operator who held it before.
func (p *process) judgeUndoing(n *node, staysCordoned bool) {
	i := n.instance
	operators := n.held || n.wasHeld && n.removing
	if operators && !staysCordoned && !p.raced(n, p.readNode[n.id]) && !p.cordonedInTheGap(i) {
		p.breaks(obeysOperator, i.ID, "%s returns %s to service, which an operator holds", p, i.ID)
	}
	p.seen["undoing"]++
	n.held = staysCordoned
	n.removing = false
	n.cordoned = false
}

func (p *process) judgeTermination(i *instance) {
	p.judgeOwnership("terminates", i)
	p.judgeBlindWrite("terminates", i)
	p.judgePause("terminates", i)
	p.judgeReleaseOrder(i)
	p.judgeFailedZone("terminates", i)
	p.owe(i.ID)
	n := i.node
	if n == nil {
		p.judgeData(i)
		p.seen["termination without a node"]++
		return
	}
	if p.readWrongCluster && (i.orphan || !i.has(cloud.TagCluster) && i.launcher == p) {
		// Until one of its instances is known to have joined, a pool that is pointed at
		// the wrong cluster looks just like one whose instances do not join.
		p.excuse(wrongCluster)
		return
	}
	p.judgeData(i)
	p.judgeTakingDown("terminates", i)
	broken, harm := p.harmOfTerminating(n)
	if broken != "" && !p.raced(n, p.listedNodes) {
		p.breaks(broken, i.ID, "%s terminates %s, %s", p, i.ID, harm)
	}
}

// harmOfTerminating returns the rule that terminating a node's instance would break, and how. The rule is "" if there
// is no harm.
func (p *process) harmOfTerminating(n *node) (rule, string) {
	for _, a := range n.allocs {
		running := !a.Finished() || a.Status == nomad.AllocFailed && a.TasksRunning && n.status != nomad.NodeDown
		overdue := n.removing && !n.drain.deadline.IsZero() && p.since(n.drain.deadline) >= a.job.stopTime
		ignored := a.JobType == nomad.System && p.spec.IgnoreSystemJobs
		if running && !overdue && !ignored {
			return sparesWork, "where " + a.Name + " is " + string(a.Status)
		}
		fetching := a.job.migratesDisk && !a.job.purged && p.listed(a) && a.nextIsPending()
		if fetching && n.status != nomad.NodeDown {
			return sparesWork, "from which the disk of " + a.Name + " is being fetched"
		}
	}
	moved := p.awaitingReplacement(n)
	if moved != nil {
		return sparesWork, "before " + moved.Name + " runs elsewhere"
	}
	switch {
	case n.held, !n.removing && !n.cancelled.IsZero():
		return obeysOperator, "which an operator holds, or whose drain one cancelled"
	case !n.removing:
		return sparesWork, "whose node it is not draining"
	case n.status != nomad.NodeDown && p.hasSuffered(namespaceHides, longestAction):
		return waitsIfBlind, "while a namespace is hidden"
	}
	return "", ""
}

func (p *process) judgePurge(n *node) {
	p.seen["purge"]++
	i := n.instance
	if !p.spec.Purge || i.reachable() && !p.raced(n, p.readNode[n.id]) {
		p.breaks(ownsOnly, i.ID, "%s purges the node of %s, which is %s", p, i.ID, i.State)
	}
}

// blindness returns why the plugin has been unable to see for the last span, or "".
func (w *world) blindness(span time.Duration) trouble {
	for _, t := range []trouble{ec2Down, listingFails, nomadDown, volumesUnlisted} {
		elsewhere := t == nomadDown && w.since(w.troubles[otherCluster].until) < span
		if w.hasSuffered(t, span) && !elsewhere {
			return t
		}
	}
	if !w.hasSuffered(otherCluster, span) {
		return ""
	}
	// The plugin can tell that it reads the wrong cluster only by a member whose tag names a node that is missing
	// there.
	for _, i := range w.members() {
		r, listed := i.listedAt(w.now.Add(-span - w.lag))
		// An instance in a subnet that the policy does not list could be of any cluster that shares the template.
		alike := r.Source.Template == templateID && slices.Contains(w.spec.Subnets, r.Subnet)
		if listed && alike && r.Tags.Get(cloud.TagNode) != "" && w.since(i.changedByOperator) > span+w.lag {
			return otherCluster
		}
	}
	return ""
}

// judgeBlindWrite checks that the plugin makes no write while it cannot see the pool. It may still drain an
// instance that has a notice.
func (p *process) judgeBlindWrite(verb string, i *instance) {
	// Only the first pool's members are followed closely enough to say that they show the wrong cluster.
	// The second pool has no data volumes.
	t := p.blindness(longestAction)
	unaffected := i.neighbours() && (t == otherCluster || t == volumesUnlisted)
	if t != "" && !unaffected && (verb != "drains" || !p.underNotice(i)) {
		p.breaks(waitsIfBlind, i.ID, "%s %s %s while %s", p, verb, i.ID, t)
	}
}
