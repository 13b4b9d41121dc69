package sim

import (
	"math"
	"math/bits"
	"slices"
	"time"

	"aws-ec2/scaleutils/nomad"
)

const slowStarts trouble = "allocations are slow to start"

func (n *node) runs(j *job) bool {
	return slices.ContainsFunc(n.allocs, func(a *alloc) bool { return a.job == j && !a.Finished() })
}

// free is what is left of the node. An allocation holds its share until it has finished.
func (n *node) free() nomad.Resources {
	free := n.instance.size()
	for _, a := range n.allocs {
		if !a.Finished() {
			free = free.Minus(a.Uses)
		}
	}
	return free
}

// evaluate has the drainer and the scheduler run in a moment.
func (w *world) evaluate() {
	if w.evaluating {
		return
	}
	w.evaluating = true
	w.after(w.dice("evaluate").between(20*time.Millisecond, 400*time.Millisecond), func() {
		w.evaluating = false
		w.runDrainer()
		for _, j := range w.jobs {
			w.reconcile(j)
		}
	})
}

func (w *world) reconcile(j *job) {
	if j.kind.PerNode() {
		for _, n := range w.nodes {
			ran := j.kind == nomad.SysBatch && slices.ContainsFunc(n.allocs, func(a *alloc) bool { return a.job == j })
			if !j.purged && !ran && n.takesWork() && !n.runs(j) && j.size.Within(n.free()) {
				w.allocate(j, n, nil)
			}
		}
		return
	}
	w.stopHighIndexes(j)
	// Outdated allocations are the first to go.
	for _, outdated := range []bool{true, false} {
		for _, a := range slices.Backward(j.allocs) {
			surplus := j.purged || !a.Canary && j.missing() < 0
			if a.Wanted() && surplus && outdated == (a.JobVersion != j.version) {
				w.stop(a)
			}
		}
	}
	w.advance(j)
	for ; j.lost > 0; j.lost-- {
		if j.missing() > 0 {
			w.place(j, nil)
		}
	}
	if j.blocked > 0 {
		j.lastBlocked = w.now
	} else {
		j.blockedSince = w.index
		j.blockedAt = w.now
	}
	j.blocked = 0
	if !j.places() {
		return
	}
	j.blocked = max(j.missing(), 0)
	for j.blocked > 0 && w.place(j, nil) != nil {
		j.blocked--
	}
}

func (w *world) place(j *job, previous *alloc) *alloc {
	return w.placeAs(j, previous, previous != nil && previous.Canary)
}

// placeAs compares only the first few nodes that fit, in a random order, as Nomad does.
func (w *world) placeAs(j *job, previous *alloc, canary bool) *alloc {
	fitting := filter(w.nodes, func(n *node) bool {
		return n.takesWork() && j.suits(n) && j.size.Within(n.free()) && (!j.distinctHosts || !n.runs(j))
	})
	d := newDice(w.seed, w.index, "place")
	var best *node
	bestScore := math.Inf(-1)
	for left := max(2, bits.Len(uint(len(w.nodes)))); left > 0 && len(fitting) > 0; left-- {
		at := d.below(len(fitting))
		score := w.score(j, fitting[at])
		if score > bestScore {
			best, bestScore = fitting[at], score
		}
		fitting = slices.Delete(fitting, at, at+1)
	}
	if best == nil {
		return nil
	}
	a := w.allocate(j, best, previous)
	a.JobVersion = j.versionFor(canary)
	a.Canary = canary
	return a
}

// score ranks a node as Nomad does: by bin packing or spread, with a penalty for allocations of the same job.
func (w *world) score(j *job, n *node) float64 {
	left := n.free().Minus(j.size)
	all := n.instance.size()
	freeCPU := float64(left.CPU) / float64(all.CPU)
	freeMemory := float64(left.MemoryMB) / float64(all.MemoryMB)
	total := math.Pow(10, freeCPU) + math.Pow(10, freeMemory)
	score := (20 - total) / 18
	if w.spread {
		score = (total - 2) / 18
	}
	peers := count(j.allocs, func(a *alloc) bool { return a.node == n })
	if peers > 0 {
		return (score - float64(peers+1)/float64(j.count)) / 2
	}
	return score
}
