package sim

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/demand"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
)

const (
	noDriver trouble = "new nodes lack their driver"

	queryTimeout = 3500 * time.Millisecond
	// leastBackoff is how long work that no node took has to go without another.
	leastBackoff = 10 * time.Minute
)

// followWaitingWork has the plugin's own metric close the loop.
func (s *scenario) followWaitingWork(d *dice) {
	s.ownMetric, s.most = true, oneOf(d, 5, 5, maxCount, maxCount, maxCount)
	s.policy["node_idle_time"] = oneOf(d, "1m", "3m", "5m")
	s.policy["node_filter_ignore_init"] = strconv.FormatBool(d.chance(0.5))
	if d.chance(0.5) {
		s.policy["aws_instance_types"] = oneOf(d, "m5.large,m5.xlarge", "c5.large,m5.large,m5.xlarge")
	}
	if d.chance(0.2) {
		s.policy["spare_nodes"] = oneOf(d, "1", "25%")
	}
	if spare := newDice(s.seed, 0, "spare_for"); spare.chance(0.25) && !s.stateful {
		s.keepSpareFor(spare)
	}
	if s.most < maxCount {
		delete(s.policy, "min_per_zone") // A floor outranks max.
	}
	if d.chance(0.3) {
		s.mishaps = append(s.mishaps, spellOf(noDriver))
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

// submitBurst adds work that is much, or large, or that no node will ever run.
func (w *world) submitBurst(d *dice) {
	j := w.submit(d, oneOf(d, nomad.Batch, nomad.Batch, nomad.Service))
	switch kind := d.below(10); {
	case kind < 5:
		j.count = 4 + d.below(10)
	case kind < 8:
		j.size.CPU = 6000
	case kind < 9:
		j.size.MemoryMB = 50000
	default:
		j.cursed = true
	}
	w.tell("job %s has %d of %v (cursed: %t)", j.id, j.count, j.size, j.cursed)
}

// feasible reports whether a new node of the pool would take the job.
func (w *world) feasible(j *job) bool {
	types := w.spec.TypesFrom(cloud.Template{Type: "m5.large"})
	if w.spec.ByPattern() {
		types = lo.Keys(listPrices)
	}
	return !j.cursed && !j.mount.dynamic && (j.zone == "" || w.lists(j.zone)) &&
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

// judgeAnswer wants an error, and no number, of a metric that cannot see.
func (p *process) judgeAnswer(count, needed int, doubt error) {
	if p.doubt = doubt; doubt != nil {
		p.seen["metric in doubt"]++
		return
	}
	if needed != p.needed {
		p.tell("%s needs %d of %d", p, needed, count)
	}
	p.needed = needed
	for _, t := range []trouble{allocsUnread, allocsHang, namespaceHides} {
		if needed < count && p.hasSuffered(t, 2*longestAction) && len(p.counted()) == count {
			p.breaks(waitsIfBlind, "", "%s answers %d of %d while %s", p, needed, count, t)
		}
	}
	if needed < count && count >= p.most && slices.ContainsFunc(p.waiting(), p.feasible) {
		p.seen["metric gives up idle nodes at max"]++
	}
}

// judgeLaunchForWork is for a calm in which only work waits that no node could run.
func (p *process) judgeLaunchForWork(i *instance, launched int) {
	p.seen["launch for waiting work"]++
	floors := p.spec.MinCount + p.spec.MinPerZone + p.spec.Spare.Number + len(p.spec.SpareFor)
	useful := slices.ContainsFunc(
		p.jobs,
		func(j *job) bool { return p.feasible(j) && (j.blocked > 0 || p.since(j.lastBlocked) < longestAction) },
	)
	if useful || floors > 0 || p.since(p.began) < p.storm+recovery {
		return
	}
	p.seen["launch for work that cannot run"]++
	// Each job has a back-off of its own.
	vain := filter(p.instances, func(other *instance) bool {
		return other.launcher == p && !other.has(cloud.TagReplaces) && p.since(other.Launched) < leastBackoff &&
			other.Launched.Sub(p.began) >= p.storm+recovery &&
			!other.Launched.Before(p.firstVainLaunch())
	})
	if jobs := len(p.waiting()); max(len(vain), launched) > jobs {
		p.breaks(
			servesWork,
			i.ID,
			"%s has launched %d within one back-off, for %d jobs that no node could run",
			p,
			len(vain),
			jobs,
		)
	}
}

// firstVainLaunch returns when feasible work last waited, with time to be answered.
func (w *world) firstVainLaunch() (at time.Time) {
	for _, j := range filter(w.jobs, w.feasible) {
		at = lo.Latest(at, j.lastBlocked.Add(longestAction))
	}
	return at
}

// judgeWorkLeft is for a pool that has settled.
func (p *process) judgeWorkLeft(have int, reasons *plan.Plan) {
	if p.doubt != nil {
		p.breaks(settles, "", "the metric of %s stays in doubt: %v", p, p.doubt)
	}
	unjoined := slices.ContainsFunc(p.members(), func(i *instance) bool { return !i.joined })
	for _, j := range p.waiting() {
		switch said := slices.ContainsFunc(reasons.Metric.Waiting, func(w demand.Waiting) bool { return w.Group.Job == j.id && w.Detail != "" }); {
		case !said:
			p.breaks(saysWhy, "", "job %s waits, and the plan command does not say so", j.id)
		case !p.feasible(j):
			p.seen["ends with work that no node could run"]++
		case have >= p.most:
			p.seen["ends at max"]++
		case p.cannotGrow(p.holding(j)):
			p.seen["ends with work at a limit"]++
		case unjoined && p.scaleErr != nil && strings.Contains(p.scaleErr.Error(), string(reason.NotJoining)):
			p.seen["ends short"]++
		default:
			p.breaks(servesWork, "", "job %s waits for good, and the metric is %d of %d", j.id, p.needed, have)
		}
	}
	if have < p.most && !unjoined && p.spec.MaxVCPUs == 0 && p.spec.MaxHourlyCost == 0 {
		p.judgeSpareLeft()
	}
	p.seen[lo.Ternary(have == 0, "ends at zero", "ends with all feasible work placed")]++
	if have > p.spec.MinCount && !p.spec.KeepsSpareRoom() && (!p.grouped || have < p.most) {
		p.judgeSurplus(
			lo.Ternary(p.seen["undoing"] > 0 && reasons.Metric.Count >= have, "the pool rests", "the metric keeps it"),
		)
	}
}
