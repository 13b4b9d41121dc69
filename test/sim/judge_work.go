package sim

import (
	"time"

	"aws-ec2/scaleutils/nomad"
)

// reactionTime is how long a plugin that can see has to answer a change in the cluster.
const reactionTime = time.Minute

// judgeMove is for each allocation that a drain is about to stop.
func (w *world) judgeMove(a *alloc) {
	n, j := a.node, a.job
	if !n.removing || n.drain.byClient() || n.status != nomad.NodeReady || !n.instance.reachable() || j.purged {
		return
	}
	if j.mount.perAlloc {
		w.judgeMemberMove(a)
	}
	id, doomed := n.instance.ID, w.doomed(n.instance)
	switch {
	case doomed && a.JobType == nomad.Batch:
		if w.couldReact(n.instance.noticed, 2*w.interval) {
			w.breaks(doesNoWorse, id, "the drain of %s ends %s, which Nomad would have run again", id, a.Name)
		}
	case doomed || a.JobType != nomad.Service:
	case n.instance.forced() && j.mount.volume != "":
		// An operator's force gives up the work that uses the node's volumes.
	case !j.canSpareOne():
		w.breaks(keepsBudget, id, "the drain of %s stops %s, beyond what its migrate block allows", id, a.Name)
	case a.Health == nomad.Healthy && j.unproven(a):
		// A drain that begins during the deployment has no excuse. One that began before it is undone.
		if n.began.Sub(j.deployment.changed) > longestAction || w.couldReact(j.deployment.changed, 0) {
			w.breaks(
				keepsBudget,
				id,
				"the drain of %s restarts %s on version %d, whose deployment is %s",
				id,
				a.Name,
				j.version,
				j.deployment.status,
			)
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
	hindered := w.troubledWithin(
		2*reactionTime,
		ec2Down,
		listingFails,
		volumesUnlisted,
		nomadDown,
		allocsUnread,
		otherCluster,
		namespaceHides,
	) ||
		w.partlyBlindWithin(2*reactionTime)
	hindered = hindered || w.since(w.agentsBack) < 2*reactionTime
	return !hindered && w.since(w.lastFault) > 2*reactionTime || !w.excuse(drainRanOn)
}

// unlanded returns a service that the drain has moved, and that does not run yet.
func (w *world) unlanded(n *node) *alloc {
	const leastWait = 8 * time.Minute
	if n.status != nomad.NodeReady || w.doomed(n.instance) {
		return nil
	}
	for _, a := range n.allocs {
		short := count(
			a.job.allocs,
			func(a *alloc) bool { return a.Wanted() && !a.Canary && a.Status == nomad.AllocRunning },
		) < a.job.count
		pending := a.next != nil && a.next.Wanted() && a.next.Status == nomad.AllocPending
		if a.JobType == nomad.Service && w.listed(a) && pending && short && a.next.Created.After(n.began) &&
			w.since(a.next.Created) < leastWait &&
			w.since(a.job.resized) > longestAction {
			return a
		}
	}
	return nil
}
