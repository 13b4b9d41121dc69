package sim

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

const slowStarts trouble = "allocations are slow to start"

// job is a job of one group.
type job struct {
	id    nomad.JobID
	kind  nomad.JobType
	count int
	size  nomad.Resources
	// zone pins the job, if it is set.
	zone                                                string
	distinctHosts, protected, migratesDisk, disconnects bool
	// cursed is true if Nomad never places it, for a reason that the plugin cannot see.
	cursed      bool
	maxParallel int
	// stopTime is the longest that it takes to stop, and runTime how long batch work runs.
	stopTime, runTime time.Duration
	// healthyAfter is the least time that an allocation takes to report its health.
	healthyAfter time.Duration
	// endless is true for batch work of which there is always more.
	endless bool

	version    uint64
	deployment *deployment
	// faulty are the versions that run, and are never healthy.
	faulty []uint64
	// lost counts the allocations that are owed a replacement, whatever the deployment.
	lost                 int
	resized, lastBlocked time.Time

	// allocs are those that have not finished.
	allocs  []*alloc
	blocked int
	// blockedSince and blockedAt are the index and the time at which it last began to wait.
	blockedSince uint64
	blockedAt    time.Time
	// purged is true once it has been stopped, and gone once Nomad has forgotten it too.
	purged, gone bool
	mount        mount
	view         *nomad.Job
}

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

func (j *job) group() nomad.TaskGroupID { return nomad.TaskGroupID{Job: j.id, Name: "g"} }

// missing is negative when the job has too many.
func (j *job) missing() int { return j.count - count(j.allocs, (*alloc).counts) }

// counts reports whether the allocation is one of its job's count. One on a disconnected node is replaced.
func (a *alloc) counts() bool { return a.Wanted() && !a.Canary && a.Status != nomad.AllocUnknown }

func (j *job) suits(n *node) bool {
	if j.mount.dynamic && j.mount.volume != n.instance.dynamicVolume {
		return false
	}
	if j.mount.perAlloc && n.instance.offers != hostVolumeOf(j.nextIndex()) {
		return false
	}
	return (j.zone == "" || j.zone == n.instance.Zone) && !j.cursed && (!n.instance.driverless || j.kind.PerNode())
}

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
			if a.Wanted() && (j.purged || !a.Canary && j.missing() < 0) && outdated == (a.JobVersion != j.version) {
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
		j.blockedSince, j.blockedAt = w.index, w.now
	}
	if j.blocked = 0; !j.places() {
		return
	}
	for j.blocked = max(j.missing(), 0); j.blocked > 0 && w.place(j, nil) != nil; {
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
		if score := w.score(j, fitting[at]); score > bestScore {
			best, bestScore = fitting[at], score
		}
		fitting = slices.Delete(fitting, at, at+1)
	}
	if best == nil {
		return nil
	}
	a := w.allocate(j, best, previous)
	a.JobVersion, a.Canary = j.versionFor(canary), canary
	return a
}

func (w *world) score(j *job, n *node) float64 {
	left, all := n.free().Minus(j.size), n.instance.size()
	total := math.Pow(
		10,
		float64(left.CPU)/float64(all.CPU),
	) + math.Pow(
		10,
		float64(left.MemoryMB)/float64(all.MemoryMB),
	)
	score := (20 - total) / 18
	if w.spread {
		score = (total - 2) / 18
	}
	if peers := count(j.allocs, func(a *alloc) bool { return a.node == n }); peers > 0 {
		return (score - float64(peers+1)/float64(j.count)) / 2
	}
	return score
}

func (w *world) allocate(j *job, n *node, previous *alloc) *alloc {
	w.index++
	index := int(w.index)
	if j.mount.perAlloc {
		index = j.nextIndex()
	}
	a := &alloc{job: j, node: n, index: index, Alloc: nomad.Alloc{
		ID: fmt.Sprintf("%05d", w.index), Name: fmt.Sprintf("%s.g[%d]", j.id.Name, index), Node: n.id,
		Group: j.group(), JobType: j.kind, Status: nomad.AllocPending, Created: w.now, Modified: w.now, Uses: j.size,
	}}
	if at := slices.Index(w.jobs, j); at < len(w.targetGroups) {
		a.Ports = []nomad.BoundPort{{Port: w.targetGroups[at].port}}
	}
	j.allocs, n.allocs = append(j.allocs, a), append(n.allocs, a)
	n.instance.placed = append(n.instance.placed, a)
	d := w.dice("allocate", a.ID)
	start := d.between(time.Second, 8*time.Second)
	if previous != nil && j.migratesDisk {
		start += j.stopTime + d.between(0, 90*time.Second)
	}
	if d.chance(w.sickness/3) || w.suffers(slowStarts) {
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
				a.job.count, a.job.view = max(a.job.count-1, 0), nil
			}
			w.finish(a)
		})
		return
	}
	sick, fatal := d.chance(w.sickness), d.chance(0.5)
	host := a.node.instance.Source.Version
	defective := a.job.mount.perAlloc && w.defects[host] == neverHealthy
	w.report(a, a.job.healthyAfter+d.between(0, 20*time.Second), func() {
		if a.Health, a.Modified = nomad.Healthy, w.now; sick || defective ||
			slices.Contains(a.job.faulty, a.JobVersion) {
			a.Health = nomad.Unhealthy
			w.suspect[host] = w.suspect[host] || a.job.mount.perAlloc
			if w.failDeployment(a); sick && fatal {
				w.fail(a)
			}
		}
		w.evaluate()
	})
}

// fail shows as soon as one task fails, while the others have yet to stop.
func (w *world) fail(a *alloc) {
	w.setAllocStatus(a, nomad.AllocFailed)
	w.after(w.dice("fail", a.ID).between(0, a.job.stopTime), func() { a.TasksRunning, a.Modified = false, w.now })
}

func (w *world) stop(a *alloc) {
	a.Stopping, a.Modified = true, w.now
	w.report(a, w.dice("stop", a.ID).between(a.job.stopTime/4, a.job.stopTime), func() { w.finish(a) })
	w.evaluate()
}

func (w *world) finish(a *alloc) {
	a.TasksRunning = false
	w.setAllocStatus(a, nomad.AllocComplete)
}

// lose leaves the task states as the client last reported them.
func (w *world) lose(a *alloc) {
	if !a.Finished() {
		if a.Wanted() {
			a.job.lost++
		}
		a.stoppedFirst, a.Stopping = a.Stopping, true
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
	a.Status, a.Modified = status, w.now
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

// read returns the job as scaleutils/cluster would.
func (j *job) read() *nomad.Job {
	if j.view != nil {
		return j.view
	}
	group := &nomad.TaskGroup{
		Name:               "g",
		Count:              j.count,
		NetworkMode:        "host",
		MigratesDisk:       j.migratesDisk,
		Volumes:            j.mount.requests(),
		MigrateMaxParallel: j.maxParallel,
		MinHealthyTime:     j.healthyAfter,
		HealthyDeadline:    5 * time.Minute,
		Tasks: []nomad.Task{
			{Driver: lo.Ternary(j.kind.PerNode(), "exec", "docker"), CPU: j.size.CPU, MemoryMB: j.size.MemoryMB},
		},
	}
	if j.zone != "" {
		group.Constraints = append(
			group.Constraints,
			nomad.Constraint{Left: "${attr." + nomad.AttrZone + "}", Operator: "=", Right: j.zone},
		)
	}
	if j.distinctHosts {
		group.Constraints = append(group.Constraints, nomad.Constraint{Operator: "distinct_hosts", Right: "true"})
	}
	j.view = &nomad.Job{
		ID:          j.id,
		Type:        j.kind,
		Version:     j.version,
		Datacenters: []string{"*"},
		NodePool:    "default",
		Groups:      []*nomad.TaskGroup{group},
	}
	return j.view
}
