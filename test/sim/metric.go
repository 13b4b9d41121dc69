package sim

import (
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

const (
	noDriver trouble = "new nodes lack their driver"

	queryTimeout = 3500 * time.Millisecond
	// leastBackoff is how long the plugin has to wait before it launches again for work that no new node took.
	leastBackoff = 10 * time.Minute
)

// followWaitingWork has the policy follow the plugin's own metric, needed_nodes.
func (s *scenario) followWaitingWork(d *dice) {
	s.ownMetric = true
	s.policyMax = oneOf(d, 5, 5, maxCount, maxCount, maxCount)
	s.policy["node_idle_time"] = oneOf(d, "1m", "3m", "5m")
	s.policy["node_filter_ignore_init"] = strconv.FormatBool(d.chance(0.5))
	if d.chance(0.5) {
		s.policy["aws_instance_types"] = oneOf(d, "m5.large,m5.xlarge", "c5.large,m5.large,m5.xlarge")
	}
	if d.chance(0.2) {
		s.policy["spare_nodes"] = oneOf(d, "1", "25%")
	}
	spare := newDice(s.seed, 0, "spare_for")
	if spare.chance(0.25) && !s.stateful {
		s.keepSpareFor(spare)
	}
	if s.policyMax < maxCount {
		delete(s.policy, "min_per_zone") // A floor outranks max.
	}
	if d.chance(0.3) {
		s.mishaps = append(s.mishaps, briefTrouble(noDriver))
	}
	if s.onSpot() && d.chance(0.5) {
		s.mishaps = append(s.mishaps, toMember((*world).reclaim)) // These pools have the most batch work to lose.
	}
}

func (i *instance) drivers() []string {
	if i.driverless {
		return []string{"exec"}
	}
	return []string{"docker", "exec"}
}

// submitBurst adds a job that has many allocations, or large ones, or ones that no node will ever run.
func (w *world) submitBurst(d *dice) {
	j := w.submit(d, oneOf(d, nomad.Batch, nomad.Batch, nomad.Service))
	kind := d.below(10)
	switch {
	case kind < 5:
		j.count = 4 + d.below(10)
	case kind < 8:
		j.size.CPU = 6000
	case kind < 9:
		j.size.MemoryMB = 50000
	default:
		j.unplaceable = true
	}
	w.tell("job %s has %d of %v (cursed: %t)", j.id, j.count, j.size, j.unplaceable)
}

// feasible reports whether a new node of the pool would take the job.
func (w *world) feasible(j *job) bool {
	types := w.spec.TypesFrom(cloud.Template{Type: "m5.large"})
	if w.spec.ByPattern() {
		types = lo.Keys(listPrices)
	}
	return !j.unplaceable && !j.mount.dynamic && (j.zone == "" || w.lists(j.zone)) &&
		slices.ContainsFunc(types, w.holding(j))
}

// holding returns a test for whether a type has room for the job beside the system jobs.
func (w *world) holding(j *job) func(instanceType string) bool {
	var system nomad.Resources
	for _, s := range filter(w.jobs, func(s *job) bool { return s.kind.PerNode() && !s.purged }) {
		system = system.Plus(s.size)
	}
	return func(t string) bool { return j.size.Plus(system).Within(sizeOf(t)) }
}

func (w *world) waiting() []*job {
	return filter(w.jobs, func(j *job) bool { return j.blocked > 0 && !j.purged })
}

// queuedLately reports whether a job has queued allocations, or had some when the plugin may last have looked.
func (w *world) queuedLately(j *job) bool {
	return j.blocked > 0 || w.since(j.lastBlocked) < longestAction
}
