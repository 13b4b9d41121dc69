package sim

import (
	"strings"
	"time"

	"aws-ec2/scaleutils"
)

const (
	poolName   = "web"
	templateID = "lt-web"
	// maxCount is the policy's max in a closed loop. No workload needs a third of it.
	maxCount = 60
)

var (
	allZones   = []string{"a", "b", "c"}
	allSubnets = []string{"subnet-0a1", "subnet-0a2", "subnet-0b1", "subnet-0c1"}
)

func zoneOf(subnet string) string { return subnet[len(subnet)-2 : len(subnet)-1] }

// scenario is what a seed decides before the run.
type scenario struct {
	seed   uint64
	policy map[string]string
	size   int
	storm  time.Duration

	interval, cooldown time.Duration
	// rivalFor is how long a second copy of the plugin is live.
	rivalFor time.Duration
	// target is the share of CPU that a closed loop aims for; 0 is an open loop.
	target float64
	// metricIgnoresDrains is node_filter_ignore_drain and _init in the APM's config.
	metricIgnoresDrains bool
	// watchesMemory gives that loop a second check, for memory.
	watchesMemory bool

	// ownMetric is true for a loop that the plugin's metric closes. olderRole lacks the right to describe types.
	ownMetric, olderRole bool
	// most is the policy's max under that metric.
	most int
	// targetGroups are those of a pool behind a load balancer. Each has that delay.
	targetGroups []targetGroup
	delay        time.Duration
	// grouped is true in group mode, and hooked if the plugin serves a termination hook there.
	grouped, hooked bool
	// neighbour is true if each process runs a second pool.
	spread, neighbour bool
	// deploys is true if operators deploy new versions of services, and
	// drainOnShutdown if clients drain their own nodes as they stop.
	deploys, drainOnShutdown bool
	// twinned is true if another cluster has a pool of the same name and template. The twin's instances are numbered
	// from firstSerial.
	twinned     bool
	firstSerial int
	// upgraded is true if an earlier release launched the pool's first instances, which therefore have no mark.
	upgraded bool
	// volumes is true if nodes have host volumes.
	volumes bool
	// stateful is true if each ordinal has a data volume.
	stateful bool
	// pauses is true if an operator runs pause, resume and retry.
	// releases is true if one runs release, and in a group also retire.
	pauses, releases bool
	// steadyPrices is true if spot prices never move.
	steadyPrices bool
	// crashBefore and crashAfter number a write, from 1, at which its process is sure to die.
	crashBefore, crashAfter int
	// skew is by how much Nomad's clock is ahead of the plugin's.
	skew time.Duration
	// storming holds for the storm, and then gives way to the zero value.
	storming odds
	mishaps  []mishap
}

// odds are the faults that strike single calls, instances and allocations.
type odds struct {
	// lag is the most by which a listing of EC2 trails the truth.
	lag                               time.Duration
	crash, lostReply, failure, slow   float64
	dud, death, sickness, interfering float64
	// outage is the chance that the agents stop for long, just after a drain has begun.
	outage float64
	// vanishing is the chance that a volume is never made, and hanging that its attachment hangs.
	vanishing, hanging float64
}

func newScenario(seed uint64) scenario {
	d := newDice(seed, 0, "scenario")
	s := scenario{
		seed: seed, size: d.below(8), storm: d.between(10*time.Minute, 30*time.Minute), spread: d.chance(0.2),
		interval: oneOf(d, 10*time.Second, 20*time.Second, 30*time.Second, 30*time.Second),
		cooldown: oneOf(d, 0, 30*time.Second, 2*time.Minute),
	}
	s.stateful = seed > statefulSeeds && seed < limitedSeeds
	limited := seed > limitedSeeds && seed < twinSeeds
	if d.chance(0.2) && !s.stateful {
		s.size, s.target, s.metricIgnoresDrains = 2+d.below(5), oneOf(d, 0.5, 0.6, 0.7), d.chance(0.5)
	}
	s.deploys, s.drainOnShutdown = d.chance(0.4) && !s.closedLoop(), d.chance(0.2)
	s.skew = oneOf(d, 0, 0, 0, 90*time.Second, -90*time.Second)
	s.policy = newPolicy(d, s.closedLoop())
	// Each seed has only some kinds of fault, or the harshest would hide the rest.
	share := oneOf(d, 0, 0.15, 0.3, 0.3, 0.5)
	some := func(rates ...float64) float64 {
		if d.chance(share) {
			return oneOf(d, rates...)
		}
		return 0
	}
	s.storming = odds{
		lag: time.Duration(some(5, 30, 30, 120)+some(3)) * time.Second,
		crash: some(
			0.03,
			0.2,
		) + some(
			0.05,
		),
		lostReply: some(0.05, 0.3),
		failure:   some(0.03, 0.15),
		slow:      some(0.05, 0.4),
		dud:       some(0.1, 0.4),
		death:     some(0.1, 0.5),
		sickness:  some(0.05, 0.3),
	}
	if !s.closedLoop() {
		s.storming.interfering = some(0.1, 0.4)
	}
	if d.chance(share) {
		s.rivalFor = oneOf(d, s.storm, s.storm+maxCalm)
	}
	s.mishaps = filter(mishaps, func(m mishap) bool { return d.chance(share) && (!m.skewsMetric || !s.closedLoop()) })
	s.neighbour = d.chance(0.25) && !s.closedLoop()
	if s.olderRole = d.chance(0.2); !s.closedLoop() && d.chance(0.3) {
		s.followWaitingWork(d)
	}
	if !s.closedLoop() && d.chance(0.3) {
		s.goBehindBalancer(d)
	}
	s.storming.outage = some(0.1, 0.5)
	if d.chance(0.3) {
		s.keepData(d)
	}
	switch {
	case s.stateful:
		s.becomeStateful(d)
	case seed%4 == 3 && !limited:
		s.becomeGroup(d)
	case d.chance(0.3):
		s.mindCost(d)
	}
	if limited {
		s.setLimit(d)
	}
	s.upgraded, s.twinned = d.chance(0.3), d.chance(0.1) && !s.grouped
	if s.twinned {
		s.policy["aws_tags"] = "env=production"
	}
	s.takeOrders()
	return s
}

func (s *scenario) closedLoop() bool { return s.target > 0 }

func (s *scenario) onSpot() bool { return strings.HasPrefix(s.policy["aws_capacity_types"], "spot") }

func basePolicy() map[string]string {
	return map[string]string{
		"aws_pool_name":       poolName,
		"aws_launch_template": templateID,
		"aws_subnet_ids":      strings.Join(allSubnets, ","),
	}
}

func newPolicy(d *dice, closedLoop bool) map[string]string {
	policy := basePolicy()
	sometimes := func(p float64, key string, values ...string) {
		if d.chance(p) {
			policy[key] = oneOf(d, values...)
		}
	}
	sometimes(0.4, "node_selector_strategy", string(oneOf(d, scaleutils.Selectors()...)))
	sometimes(0.4, "aws_capacity_types", "spot", "spot,on-demand")
	sometimes(0.4, "aws_instance_types", "m5.large,m6i.large")
	if !closedLoop {
		// A target-value strategy takes all instances to be of one size.
		sometimes(0.2, "aws_instance_types", "m5.large,c5.large,m6i.large,m7i.large")
	}
	sometimes(0.2, "aws_tags", "team=web")
	sometimes(0.7, "node_drain_deadline", "1m", "3m", "5m")
	sometimes(0.3, "node_join_timeout", "4m", "4m", "6m", "0")
	sometimes(0.2, "min_count", "1", "3")
	sometimes(0.2, "min_per_zone", "1", "1", "2")
	sometimes(0.4, "node_purge", "true")
	sometimes(0.3, "replace_drifted", "true")
	sometimes(0.15, "node_max_age", "1h", "2h")
	sometimes(0.3, "zone_rebalance", "true")
	sometimes(0.3, "max_surge", "2", "50%", "0")
	sometimes(0.1, "node_drain_ignore_system_jobs", "true")
	sometimes(0.1, "node_filter_ignore_init", "true")
	sometimes(0.1, "node_filter_ignore_drain", "true")
	sometimes(0.1, "node_filter_ignore_ineligible", "true")
	sometimes(0.1, "node_protect_batch", "false")
	sometimes(0.2, "node_finish_batch", "true")
	if closedLoop {
		// This key asks to be scaled again before the metric sees the last scale-out.
		delete(policy, "node_filter_ignore_init")
	}
	return policy
}
