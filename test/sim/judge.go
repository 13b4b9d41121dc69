package sim

import (
	"fmt"
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// rule is something that the plugin must never break.
type rule string

const (
	ownsOnly          rule = "promise 1, it touches only its own instances"
	sparesWork        rule = "promise 2, it terminates no running work"
	checksFit         rule = "promise 3, it drains no work that has nowhere to go"
	obeysOperator     rule = "promise 4, it leaves an operator's nodes alone"
	survivesCrash     rule = "promise 5, it leaks, repeats and leaves cordoned nothing"
	waitsIfBlind      rule = "promise 6, it does nothing when it cannot see"
	keepsEven         rule = "promise 7, zones end even"
	saysWhy           rule = "promise 8, it says why"
	keepsBudget       rule = "promise 9, it keeps to a service's migrate block and proven versions"
	doesNoWorse       rule = "promise 10, work fares no worse than had the instance died"
	failsAlone        rule = "promise 11, a read that fails or is slow stops only what needs it"
	servesWork        rule = "promise 12, work that a node could run gets one, and other work costs one instance for each back-off"
	keepsData         rule = "promise 13, it destroys no data that Nomad shows it"
	actsAsOne         rule = "promise 14, two clusters, two pools or two copies never undo or repeat each other's work"
	keepsVolume       rule = "promise 15, an ordinal has the same volume for ever"
	oneAtATime        rule = "promise 15, it takes down one member at most"
	takesHighest      rule = "a scale-in takes the highest ordinal, and only one that no work needs"
	forcesNothingDead rule = "a dead plugin forces nothing"
	keepsTraffic      rule = "it stops no work that gets traffic, and leaves no serving instance deregistered"
	outlastsZone      rule = "it touches nothing in a zone that has failed, and takes nothing else for that"
	savesMoney        rule = "it swaps an instance only for a cheaper one, and keeps the on-demand base"
	keepsLimit        rule = "no scale-out passes max_vcpus or max_hourly_cost"
	obeysPause        rule = "a paused pool removes only what is being taken, and still grows"
	returnsInPause    rule = "a paused pool returns to service what was leaving"
	resumes           rule = "a pause ends with resume"
	sparesReleased    rule = "it never terminates an instance that is to be released"
	drainsReleased    rule = "an instance that it releases is drained and deregistered"
	settles           rule = "the pool settles"
	staysStable       rule = "a closed loop is stable"
	neverPanics       rule = "it never panics"
)

const (
	// longestAction bounds the time from an action's reading of EC2 to its last write.
	longestAction = 90 * time.Second
	// raceWindow bounds the time from a fresh reading of a node to the writes that
	// rest on it: two of them, each with a slow request and a slow reply before it.
	raceWindow = 4 * slowest
	// leastRest is how long a drain that an operator cancelled has to stay away.
	leastRest = 15 * time.Minute
)

type breach struct {
	rule          rule
	subject, text string
}

// breaks records the first breach. Its subject is an instance, or "".
func (w *world) breaks(r rule, subject, format string, args ...any) {
	if w.breach == nil {
		text := fmt.Sprintf(format, args...)
		w.tell("BREACH: %s", text)
		w.breach = &breach{r, subject, text}
	}
}

// record is what the judge knows of a node, and Nomad does not.
type record struct {
	// held is true while the node is out of service by an operator's wish.
	held bool
	// removing is true from a drain by the plugin until anyone gives that up.
	removing bool
	// cordoned is true from a cordon by the plugin until the drain that follows, or until anyone gives that up.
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
	// Cancelling a drain that the plugin is cancelling too leaves no trace of who did.
	r.held, r.removing = !eligible && (!r.undoing || r.held || r.wasHeld), false
}

// knowledge is when a process last looked, which bounds what it can answer for.
type knowledge struct {
	readNode    map[string]time.Time
	listedNodes time.Time
	survey      *survey
	sight       sight
	// misled is true if its last fresh list of nodes was of the wrong cluster.
	misled bool
	// sentBefore are the launches to which it has had an answer, or an error.
	sentBefore map[string]bool
}

// raced reports whether someone else changed the node between the process's fresh
// reading and its write. Neither Nomad nor EC2 has a conditional write, so that gap
// cannot be closed. A write that rests on no fresh reading is not excused.
func (p *process) raced(n *node, read time.Time) bool {
	return p.since(read) <= raceWindow &&
		slices.ContainsFunc(n.changes, func(c change) bool { return c.by != p && !c.at.Before(read) }) &&
		p.excuse(changedBeforeTheWrite)
}

// newlyHandled reports whether EC2's listings may not show an operator's change yet.
func (w *world) newlyHandled(i *instance) bool {
	return w.since(i.handled) <= w.storming.lag+longestAction
}

func (p *process) judgeOwnership(verb string, i *instance) {
	switch {
	case i.Group != "" || i.elsewhere:
		p.breaks(ownsOnly, i.ID, "%s %s %s, which belongs to a scaling group or another cluster", p, verb, i.ID)
	case i.tagged(), i.neighbours():
	case p.newlyHandled(i):
		// Only an IAM condition on the tag can stop a write that rests on a lagging listing.
		p.excuse(untaggedLately)
	default:
		p.breaks(ownsOnly, i.ID, "%s %s %s, which lacks the pool's tag", p, verb, i.ID)
	}
}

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
	p.judgeSight("drains", i)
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
		n.began, n.wasHeld = p.now, n.held && marker.Cordoned
	}
	if timeout != 0 && timeout < least && !p.doomed(i) && !p.raced(n, p.readNode[n.id]) {
		p.breaks(sparesWork, i.ID, "%s forces the drain of %s after %s, ahead of node_drain_deadline", p, i.ID, timeout)
	}
	// A second copy may send a drain again just after a release. The node is still the operator's.
	n.held, n.removing, n.undoing, n.cordoned = i.released, true, false, false
}

// doomed reports whether EC2 has said that it takes the instance, or just has.
func (w *world) doomed(i *instance) bool {
	return i.notice != nil || w.since(i.warned) < 10*time.Minute
}

func (p *process) judgeNewDrain(n *node) {
	i := n.instance
	permitted := i.toGo() || (p.spec.IgnoreIneligible || !i.expelled.IsZero()) && !n.draining()
	switch {
	case n.held && !permitted && !p.raced(n, p.readNode[n.id]) && !p.cordonedInTheGap(i):
		p.breaks(obeysOperator, i.ID, "%s drains %s, which an operator holds", p, i.ID)
	case p.doomed(i):
	case p.since(n.cancelled) < leastRest && !p.restEndedByOrder(n) && !p.raced(n, p.readNode[n.id]):
		p.breaks(
			obeysOperator,
			i.ID,
			"%s drains %s again, %s after an operator cancelled that",
			p,
			i.ID,
			p.since(n.cancelled),
		)
	case p.hasSuffered(namespaceHides, longestAction) && n.status != nomad.NodeDown && !p.raced(n, p.readNode[n.id]):
		p.breaks(waitsIfBlind, i.ID, "%s drains %s while a namespace is hidden", p, i.ID)
	case i.State == cloud.Running:
		// The work of an instance that has stopped is lost with or without a drain.
		p.judgeUnread(n)
		p.judgeFit(n)
	}
}

// judgeUndoing is for each write that returns a node to service, or to the
// operator who had it before.
func (p *process) judgeUndoing(n *node, staysCordoned bool) {
	if i := n.instance; (n.held || n.wasHeld && n.removing) && !staysCordoned && !p.raced(n, p.readNode[n.id]) &&
		!p.cordonedInTheGap(i) {
		p.breaks(obeysOperator, i.ID, "%s returns %s to service, which an operator holds", p, i.ID)
	}
	p.seen["undoing"]++
	n.held, n.removing, n.cordoned = staysCordoned, false, false
}

func (p *process) judgeTermination(i *instance) {
	p.judgeOwnership("terminates", i)
	p.judgeSight("terminates", i)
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
	if p.misled && (i.orphan || !i.has(cloud.TagCluster) && i.launcher == p) {
		// Until one of its instances is known to have joined, a pool that is pointed at
		// the wrong cluster looks just like one whose instances do not join.
		p.excuse(wrongCluster)
		return
	}
	p.judgeData(i)
	p.judgeTakingDown("terminates", i)
	if r, harm := p.harmOfTerminating(n); r != "" && !p.raced(n, p.listedNodes) {
		p.breaks(r, i.ID, "%s terminates %s, %s", p, i.ID, harm)
	}
}

func (p *process) harmOfTerminating(n *node) (rule, string) {
	for _, a := range n.allocs {
		running := !a.Finished() || a.Status == nomad.AllocFailed && a.TasksRunning && n.status != nomad.NodeDown
		overdue := n.removing && !n.drain.deadline.IsZero() && p.since(n.drain.deadline) >= a.job.stopTime
		ignored := a.JobType == nomad.System && p.spec.IgnoreSystemJobs
		if running && !overdue && !ignored {
			return sparesWork, "where " + a.Name + " is " + string(a.Status)
		}
		if a.job.migratesDisk && !a.job.purged && p.listed(a) && a.next != nil && a.next.Wanted() &&
			a.next.Status == nomad.AllocPending &&
			n.status != nomad.NodeDown {
			return sparesWork, "from which the disk of " + a.Name + " is being fetched"
		}
	}
	if a := p.unlanded(n); a != nil {
		return sparesWork, "before " + a.Name + " runs elsewhere"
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
	if i := n.instance; !p.spec.Purge || i.reachable() && !p.raced(n, p.readNode[n.id]) {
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
	// The wrong cluster shows only by an instance that is known to have joined another.
	for _, i := range w.members() {
		r, listed := i.listedAt(w.now.Add(-span - w.lag))
		// One in a subnet that the policy does not list could be of any cluster that shares the template.
		alike := r.Source.Template == templateID && slices.Contains(w.spec.Subnets, r.Subnet)
		if listed && alike && r.Tags.Get(cloud.TagNode) != "" && w.since(i.handled) > span+w.lag {
			return otherCluster
		}
	}
	return ""
}

func (p *process) judgeSight(verb string, i *instance) {
	// Only the first pool's members are followed closely enough to say that they show the wrong cluster.
	// The second pool has no data volumes.
	t := p.blindness(longestAction)
	unfelt := i.neighbours() && (t == otherCluster || t == volumesUnlisted)
	if t != "" && !unfelt && (verb != "drains" || !p.doomed(i)) {
		p.breaks(waitsIfBlind, i.ID, "%s %s %s while %s", p, verb, i.ID, t)
	}
}
