package sim

import "slices"

// These are the scheduler's rules for a job that asks for its host volume with per_alloc.

// nextIndex returns the lowest index that has no allocation. Nomad places no higher one while that one waits.
func (j *job) nextIndex() int {
	index := 0
	for slices.ContainsFunc(j.allocs, func(a *alloc) bool { return a.index == index && a.counts() }) {
		index++
	}
	return index
}

// stopHighIndexes stops the allocations that a lower count has left over.
func (w *world) stopHighIndexes(j *job) {
	for _, a := range j.allocs {
		if j.mount.perAlloc && a.Wanted() && a.index >= j.count {
			w.stop(a)
		}
	}
}

// dataJobs returns the jobs with per_alloc that have not been stopped.
func (w *world) dataJobs() []*job {
	return filter(w.jobs, func(j *job) bool { return j.mount.perAlloc && !j.purged })
}

// neededOrdinals returns how many ordinals, from 0 up, work asks for.
func (w *world) neededOrdinals() (needed int) {
	for _, j := range w.dataJobs() {
		needed = max(needed, j.count)
	}
	return needed
}
