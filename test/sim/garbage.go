package sim

import (
	"time"

	"aws-ec2/scaleutils/nomad"
)

// allocLife is how long Nomad keeps an allocation that has ended.
const allocLife = time.Hour

// collectGarbage is `nomad system gc`. It forgets the nodes that are down, the allocations
// that have ended, and the stopped jobs that have no allocation left.
func (w *world) collectGarbage(*dice) {
	w.tell("an operator collects Nomad's garbage")
	for _, n := range filter(w.nodes, func(n *node) bool { return n.status == nomad.NodeDown }) {
		w.noteOperatorChange(n.instance, "purges the node of")
		w.purge(n)
	}
	for _, n := range w.nodes {
		for _, a := range n.allocs {
			a.collected = a.collected || a.Finished() && !a.TasksRunning
		}
	}
	for _, j := range w.jobs {
		j.gone = j.gone || j.purged && len(j.allocs) == 0
	}
}

// listed reports whether Nomad still has the allocation.
func (w *world) listed(a *alloc) bool {
	return !a.collected && (!a.Finished() || w.since(a.Modified) < allocLife)
}
