package sim

import (
	"time"

	"aws-ec2/scaleutils/nomad"
)

// reactionTime is how long a plugin that can see has to answer a change in the cluster.
const reactionTime = time.Minute

// judgeMove checks an allocation that a drain is about to stop.
func (w *world) judgeMove(a *alloc) {
	n, j := a.node, a.job
	if !n.removing || n.drain.byClient() || n.status != nomad.NodeReady || !n.instance.reachable() || j.purged {
		return
	}
	if j.mount.perAlloc {
		w.judgeMemberMove(a)
	}
	id := n.instance.ID
	underNotice := w.underNotice(n.instance)
	switch {
	case underNotice && a.JobType == nomad.Batch:
		if w.couldReact(n.instance.noticed, 2*w.interval) {
			w.breaks(doesNoWorse, id, "the drain of %s ends %s, which Nomad would have run again", id, a.Name)
		}
	case underNotice || a.JobType != nomad.Service:
	case n.instance.forced() && j.mount.volume != "":
		// An operator's force gives up the work that uses the node's volumes.
	case !j.canSpareOne():
		w.breaks(keepsBudget, id, "the drain of %s stops %s, beyond what its migrate block allows", id, a.Name)
	case a.Health == nomad.Healthy && j.unproven(a):
		// No drain may begin during a deployment. A drain that began before the deployment has to be undone.
		if n.began.Sub(j.deployment.changed) > longestAction || w.couldReact(j.deployment.changed, 0) {
			w.breaks(keepsBudget, id, "the drain of %s restarts %s on version %d, whose deployment is %s",
				id, a.Name, j.version, j.deployment.status)
		}
	}
}

// unproven reports whether a move would take a to a version that has not succeeded.
func (j *job) unproven(a *alloc) bool {
	d := j.deployment
	return d != nil && j.versionFor(a.Canary) == j.version && (a.JobVersion != j.version || a.Canary || d.unhealthy > 0)
}

// couldReact reports whether the plugin has had time to see a change, and to answer it.
// A drain runs on while the plugin is dead or blind.
func (w *world) couldReact(changed time.Time, delay time.Duration) bool {
	if w.since(changed) < reactionTime+delay {
		return false
	}
	const span = 2 * reactionTime
	blind := w.partlyBlindWithin(span) ||
		w.troubledWithin(span, ec2Down, listingFails, volumesUnlisted) ||
		w.troubledWithin(span, nomadDown, allocsUnread, otherCluster, namespaceHides)
	failing := w.since(w.agentsBack) < span || w.since(w.lastFault) <= span
	if blind || failing {
		w.excuse(drainRanOn)
		return false
	}
	return true
}

// awaitingReplacement returns a service allocation that the drain has moved, and whose replacement does not run
// yet, or nil.
func (w *world) awaitingReplacement(n *node) *alloc {
	const leastWait = 8 * time.Minute
	if n.status != nomad.NodeReady || w.underNotice(n.instance) {
		return nil
	}
	for _, a := range n.allocs {
		if a.JobType != nomad.Service || !w.listed(a) || !a.nextIsPending() {
			continue
		}
		running := count(a.job.allocs, func(a *alloc) bool {
			return a.Wanted() && !a.Canary && a.Status == nomad.AllocRunning
		})
		short := running < a.job.count && w.since(a.job.resized) > longestAction
		if short && a.next.Created.After(n.began) && w.since(a.next.Created) < leastWait {
			return a
		}
	}
	return nil
}
