package sim

import (
	"fmt"
	"slices"
	"time"

	"aws-ec2/scaleutils/nomad"
)

type alloc struct {
	nomad.Alloc
	job  *job
	node *node
	next *alloc
	// index is the one in its name. Only that of a job with per_alloc follows Nomad's rules.
	index int
	// collected is true once a forced garbage collection has taken it.
	collected bool
	// stoppedFirst is true if it was told to stop before it was lost.
	stoppedFirst bool
}

// nextIsPending reports whether the allocation has a replacement that has yet to start.
func (a *alloc) nextIsPending() bool {
	return a.next != nil && a.next.Wanted() && a.next.Status == nomad.AllocPending
}

// counts reports whether the allocation is one of its job's count. One on a disconnected node is replaced.
func (a *alloc) counts() bool { return a.Wanted() && !a.Canary && a.Status != nomad.AllocUnknown }

func (w *world) allocate(j *job, n *node, previous *alloc) *alloc {
	w.index++
	index := int(w.index)
	if j.mount.perAlloc {
		index = j.nextIndex()
	}
	a := &alloc{job: j, node: n, index: index, Alloc: nomad.Alloc{
		ID:       fmt.Sprintf("%05d", w.index),
		Name:     fmt.Sprintf("%s.g[%d]", j.id.Name, index),
		Node:     n.id,
		Group:    j.taskGroup(),
		JobType:  j.kind,
		Status:   nomad.AllocPending,
		Created:  w.now,
		Modified: w.now,
		Uses:     j.size,
	}}
	at := slices.Index(w.jobs, j)
	if at < len(w.targetGroups) {
		a.Ports = []nomad.BoundPort{{Port: w.targetGroups[at].port}}
	}
	j.allocs = append(j.allocs, a)
	n.allocs = append(n.allocs, a)
	n.instance.placed = append(n.instance.placed, a)
	d := w.dice("allocate", a.ID)
	start := d.between(time.Second, 8*time.Second)
	if previous != nil && j.migratesDisk {
		start += j.stopTime + d.between(0, 90*time.Second)
	}
	if d.chance(w.allocFailure/3) || w.suffers(slowStarts) {
		start += d.between(time.Minute, 20*time.Minute)
	}
	w.report(a, start, func() { w.run(a, d) })
	return a
}

func (w *world) run(a *alloc, d *dice) {
	a.TasksRunning = true
	w.setAllocStatus(a, nomad.AllocRunning)
	w.noteStored(a)
	if a.JobType.RunsToCompletion() {
		w.report(a, d.between(a.job.runTime/2, a.job.runTime), func() {
			if a.Wanted() && a.JobType == nomad.Batch && (!a.job.endless || w.calm) {
				a.job.setCount(max(a.job.count-1, 0))
			}
			w.finish(a)
		})
		return
	}
	unhealthy := d.chance(w.allocFailure)
	fatal := d.chance(0.5)
	templateVersion := a.node.instance.Source.Version
	defective := a.job.mount.perAlloc && w.defects[templateVersion] == neverHealthy
	w.report(a, a.job.healthyAfter+d.between(0, 20*time.Second), func() {
		a.Health = nomad.Healthy
		a.Modified = w.now
		if unhealthy || defective || slices.Contains(a.job.faulty, a.JobVersion) {
			a.Health = nomad.Unhealthy
			w.suspect[templateVersion] = w.suspect[templateVersion] || a.job.mount.perAlloc
			w.failDeployment(a)
			if unhealthy && fatal {
				w.fail(a)
			}
		}
		w.evaluate()
	})
}

// fail marks an allocation as failed. Nomad does that as soon as one task fails, while the other tasks have yet to
// stop.
func (w *world) fail(a *alloc) {
	w.setAllocStatus(a, nomad.AllocFailed)
	w.after(w.dice("fail", a.ID).between(0, a.job.stopTime), func() {
		a.TasksRunning = false
		a.Modified = w.now
	})
}

func (w *world) stop(a *alloc) {
	a.Stopping = true
	a.Modified = w.now
	w.report(a, w.dice("stop", a.ID).between(a.job.stopTime/4, a.job.stopTime), func() { w.finish(a) })
	w.evaluate()
}

func (w *world) finish(a *alloc) {
	a.TasksRunning = false
	w.setAllocStatus(a, nomad.AllocComplete)
}

// lose marks an allocation as lost. The task states stay as the client last reported them.
func (w *world) lose(a *alloc) {
	if !a.Finished() {
		if a.Wanted() {
			a.job.lost++
		}
		a.stoppedFirst = a.Stopping
		a.Stopping = true
		w.setAllocStatus(a, nomad.AllocLost)
	}
}

// report has the client tell of a change, as soon as it can reach a server.
func (w *world) report(a *alloc, wait time.Duration, change func()) {
	unlessFinished := func() {
		if !a.Finished() {
			change()
		}
	}
	w.after(wait, func() {
		if a.node.instance.reachable() {
			unlessFinished()
		} else {
			a.node.backlog = append(a.node.backlog, unlessFinished)
		}
	})
}

func (w *world) setAllocStatus(a *alloc, status nomad.ClientStatus) {
	a.Status = status
	a.Modified = w.now
	if a.Finished() {
		a.job.allocs = filter(a.job.allocs, func(other *alloc) bool { return other != a })
		// The drainer misses the end of sysbatch work, of purged jobs, and of what
		// was stopping already.
		if !a.JobType.PerNode() && !a.job.purged && (a.Migrating || !a.Stopping) {
			a.node.drain.watched = true
		}
	}
	w.evaluate()
}
