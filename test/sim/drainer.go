package sim

import (
	"slices"
	"time"

	"aws-ec2/scaleutils/nomad"
)

// drain is a node's drain strategy and its LastDrain.
type drain struct {
	status           nomad.DrainStatus
	started, updated time.Time
	// before is how the node stood until the drain was last sent.
	before nomad.Standing
	meta   map[string]string
	// deadline is zero for a drain that is never forced.
	deadline time.Time
	// forcedAtOnce is true if the drain was sent to stop everything now.
	forcedAtOnce bool
	ignoreSystem bool
	// watched is true when the drainer has cause to look whether the drain is done.
	watched bool
}

func (n *node) draining() bool { return n.drain.status == nomad.DrainRunning }

func (d drain) byClient() bool { return d.meta["message"] == "shutting down" }

// drainedItself reports whether the node is out of service because of its client's drain_on_shutdown.
func (n *node) drainedItself() bool { return n.drain.byClient() && !n.eligible }

// startDrain begins a drain, or sends a running one again.
func (w *world) startDrain(n *node, timeout time.Duration, ignoreSystem bool, meta map[string]string, by *process) {
	// The drainer can overlook a node that is empty from the start.
	watched := w.dice("watch", n.id).chance(0.6)
	started := w.now.Truncate(time.Second)
	if n.draining() {
		started = n.drain.started
		watched = timeout > 0
		if len(meta) == 0 {
			meta = n.drain.meta
		}
	}
	before := n.standing()
	n.eligible = false
	n.drain = drain{
		status:       nomad.DrainRunning,
		started:      started,
		before:       before,
		updated:      w.now.Truncate(time.Second),
		meta:         meta,
		ignoreSystem: ignoreSystem,
		watched:      watched,
	}
	if timeout != 0 {
		n.drain.deadline = w.now.Add(max(timeout, 0))
		n.drain.forcedAtOnce = timeout < 0
		w.after(max(timeout, 0), w.evaluate)
	}
	w.changed(n, by, drainEvent)
}

// endDrain leaves the node ineligible. The meta of a drain that has ended is frozen.
func (w *world) endDrain(n *node, status nomad.DrainStatus, meta map[string]string, by *process) {
	if !n.draining() {
		return
	}
	if len(meta) > 0 {
		n.drain.meta = meta
	}
	n.drain.status = status
	n.drain.updated = w.now.Truncate(time.Second)
	w.changed(n, by, drainEvent)
}

// runDrainer stops the allocations that have to leave now, whether or not they fit elsewhere. Like Nomad's drainer, it
// completes a drain without waiting for the last allocations to stop.
func (w *world) runDrainer() {
	for _, n := range w.nodes {
		if !n.draining() {
			continue
		}
		forced := !n.drain.deadline.IsZero() && !w.now.Before(n.drain.deadline)
		if forced {
			w.judgeDeadline(n)
		}
		busy := slices.ContainsFunc(n.allocs, func(a *alloc) bool { return !a.Finished() && a.JobType != nomad.System })
		done := forced || n.drain.watched && !busy
		n.drain.watched = false
		for _, a := range n.allocs {
			last := done && (a.JobType != nomad.System || !n.drain.ignoreSystem)
			if a.Wanted() && (last || a.JobType == nomad.Service && a.job.canSpareOne()) {
				w.migrate(a)
			}
		}
		if done {
			w.tell("the drain of %s is complete (forced: %t)", n.instance.ID, forced)
			w.endDrain(n, nomad.DrainComplete, nil, nil)
		}
	}
}

// standing is what the node's events say of why it takes no work.
func (n *node) standing() nomad.Standing {
	switch {
	case n.eligible:
		return nomad.InService
	case n.drain.status == "" || n.superseded():
		return nomad.Cordoned
	}
	return nomad.Drained
}

// canSpareOne reports whether migrate.max_parallel lets one more allocation stop. Nomad counts every allocation whose
// health is known, even an unhealthy one.
func (j *job) canSpareOne() bool {
	judged := count(j.allocs, func(a *alloc) bool { return a.Wanted() && a.Health != nomad.HealthUnset })
	return j.purged || judged > j.count-j.maxParallel
}

// migrate stops an allocation for a drain. Nomad links it to its replacement only if that is placed at once.
func (w *world) migrate(a *alloc) {
	w.judgeMove(a)
	a.Migrating = true
	w.stop(a)
	if a.JobType == nomad.Batch {
		// From Nomad 1.11, batch work that a drain stops is not run again.
		a.job.setCount(max(a.job.count-1, 0))
	} else if a.JobType == nomad.Service && (a.Canary || a.job.missing() > 0) {
		next := w.place(a.job, a)
		if next != nil {
			a.Next = next.ID
			a.next = next
		} else {
			w.tell("%s leaves %s, and has no place", a.Name, a.node.instance.ID)
		}
	}
}
