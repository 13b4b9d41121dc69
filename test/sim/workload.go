package sim

import (
	"fmt"
	"time"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

func (w *world) submit(d *dice, kind nomad.JobType) *job {
	j := &job{
		id: nomad.JobID{
			Namespace: oneOf(d, "default", "default", hiddenNamespace),
			Name:      fmt.Sprint(kind, len(w.jobs)),
		},
		kind:         kind,
		count:        1 + d.below(5),
		maxParallel:  oneOf(d, 1, 1, 3),
		size:         nomad.Resources{CPU: oneOf(d, 300, 700, 1200, 1800), MemoryMB: oneOf(d, 500, 1500, 3000)},
		stopTime:     time.Duration(oneOf(d, 5, 5, 5, 30, 30, 120)) * time.Second,
		runTime:      d.between(time.Minute, 10*time.Minute),
		healthyAfter: oneOf(d, 10*time.Second, 10*time.Second, 10*time.Second, 2*time.Minute),
	}
	if kind == nomad.Batch && d.chance(0.3) {
		j.endless = true
		j.runTime = 40 * time.Second
	}
	if d.chance(0.04) {
		j.maxParallel = 0
	}
	if d.chance(0.02) {
		j.stopTime = 9 * time.Minute
	}
	if kind.PerNode() {
		j.size = nomad.Resources{CPU: 100, MemoryMB: 100}
	}
	if kind == nomad.Service {
		j.distinctHosts = d.chance(0.15)
		j.protected = d.chance(lo.Ternary(w.volumes, 0.2, 0.05))
		j.migratesDisk = d.chance(0.15)
		j.disconnects = d.chance(0.15)
		if d.chance(0.15) {
			j.zone = oneOf(d, allZones...)
		}
	}
	if w.stateful && !kind.PerNode() {
		// Work that fills the nodes would stop most rollouts before they begin.
		j.count = 1 + j.count/2
		j.size.CPU /= 2
	}
	j.mount = w.chooseMount(j)
	w.tell("job %s is submitted: %d of %v", j.id, j.count, j.size)
	w.jobs = append(w.jobs, j)
	w.evaluate()
	return j
}

func (w *world) services() []*job {
	return filter(w.jobs, func(j *job) bool { return j.kind == nomad.Service && !j.purged })
}

// changeDemand changes the count asked for, or the work.
func (w *world) changeDemand(d *dice) {
	if w.stateful {
		w.changeStatelessWork(d)
		return
	}
	if w.ownMetric && d.chance(0.5) {
		w.submitBurst(d)
		return
	}
	if !w.closedLoop() && !w.ownMetric && d.chance(0.6) {
		w.asked = oneOf(d, d.below(10), max(0, w.asked-1-d.below(2)), w.asked+1)
		w.tell("the strategy asks for %d", w.asked)
		return
	}
	services := w.services()
	j := oneOf(d, services...)
	switch {
	case d.chance(0.25):
		w.submit(d, oneOf(d, nomad.Batch, nomad.Batch, nomad.Batch, nomad.SysBatch))
	case j == nil || len(services) < 3 && d.chance(0.3):
		w.submit(d, nomad.Service)
	default:
		w.resize(j, oneOf(d, d.below(8), d.below(8), d.below(14)))
	}
}

// resize changes a job's count. A count of 0 stops it.
func (w *world) resize(j *job, count int) {
	j.setCount(count)
	j.resized = w.now
	j.purged = j.count == 0
	w.tell("job %s now wants %d", j.id, j.count)
	w.evaluate()
}
