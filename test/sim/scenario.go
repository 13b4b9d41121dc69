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
	// secondCopyFor is how long a second copy of the plugin is live.
	secondCopyFor time.Duration
	// target is the share of CPU that a closed loop aims for. It is 0 in an open loop.
	target float64
	// metricIgnoresDrains stands for node_filter_ignore_drain and node_filter_ignore_init in the APM's config.
	metricIgnoresDrains bool
	// watchesMemory gives a closed loop a second check, for memory.
	watchesMemory bool

	// ownMetric is true if the policy follows the plugin's metric, needed_nodes.
	ownMetric bool
	// policyMax is the policy's max under needed_nodes.
	policyMax int
	// olderRole is true if the IAM role lacks the optional permissions, such as those for types and prices.
	olderRole bool
	// targetGroups is empty unless the pool is behind a load balancer.
	targetGroups []targetGroup
	// deregistrationDelay is that of each target group.
	deregistrationDelay time.Duration
	// grouped is true in group mode.
	grouped bool
	// hooked is true if the plugin serves the Auto Scaling group's termination hook.
	hooked bool
	// spread is true if Nomad's scheduler spreads allocations, and false if it packs them.
	spread bool
	// neighbour is true if each process runs a second pool.
	neighbour bool
	// deploys is true if operators deploy new versions of services.
	deploys bool
	// drainOnShutdown is true if clients drain their own nodes as they stop.
	drainOnShutdown bool
	// twinned is true if another cluster, the twin, has a pool of the same name and template.
	twinned bool
	// firstSerial is the number in the ID of the first instance. It keeps a twin's IDs distinct.
	firstSerial int
	// upgraded is true if an earlier release launched the pool's first instances. Those have no cluster tag.
	upgraded bool
	// volumes is true if nodes have host volumes.
	volumes bool
	// stateful is true if each ordinal has a data volume.
	stateful bool
	// pauses is true if an operator runs the commands pause, resume and retry.
	pauses bool
	// releases is true if an operator runs the command release, and in group mode also retire.
	releases bool
	// steadyPrices is true if spot prices never move.
	steadyPrices bool
	// crashBefore and crashAfter give the number of a write, from 1. The process that sends that write dies.
	crashBefore, crashAfter int
	// skew is by how much Nomad's clock is ahead of the plugin's.
	skew time.Duration
	// storming are the odds during the storm. In the calm, all odds are zero.
	storming odds
	mishaps  []mishap
}

// odds are the faults that strike single calls, instances and allocations.
type odds struct {
	// lag is the most by which a listing of EC2 trails the truth.
	lag time.Duration
	// crash is the chance that a process dies just before or just after a write.
	crash float64
	// lostReply is the chance that a write takes effect, and its caller gets an error.
	lostReply float64
	// failure and slow are the chances that a call fails, and that it is slow.
	failure, slow float64
	// joinFailure is the chance that an instance joins late or never.
	joinFailure float64
	// death is the chance that an instance dies as it starts.
	death float64
	// allocFailure is the chance that an allocation is unhealthy.
	allocFailure float64
	// interfering is the chance that an operator changes a node within moments of the plugin.
	interfering float64
	// outage is the chance that the agents stop for a long time, just after a drain has begun.
	outage float64
	// vanishing is the chance that EC2 accepts a request for a volume, and never makes the volume.
	vanishing float64
	// hanging is the chance that a volume's attachment hangs.
	hanging float64
}

func newScenario(seed uint64) scenario {
	d := newDice(seed, 0, "scenario")
	s := scenario{
		seed:     seed,
		size:     d.below(8),
		storm:    d.between(10*time.Minute, 30*time.Minute),
		spread:   d.chance(0.2),
		interval: oneOf(d, 10*time.Second, 20*time.Second, 30*time.Second, 30*time.Second),
		cooldown: oneOf(d, 0, 30*time.Second, 2*time.Minute),
	}
	s.stateful = seed > statefulSeeds && seed < limitedSeeds
	limited := seed > limitedSeeds && seed < twinSeeds
	if d.chance(0.2) && !s.stateful {
		s.size = 2 + d.below(5)
		s.target = oneOf(d, 0.5, 0.6, 0.7)
		s.metricIgnoresDrains = d.chance(0.5)
	}
	s.deploys = d.chance(0.4) && !s.closedLoop()
	s.drainOnShutdown = d.chance(0.2)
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
		lag:          time.Duration(some(5, 30, 30, 120)+some(3)) * time.Second,
		crash:        some(0.03, 0.2) + some(0.05),
		lostReply:    some(0.05, 0.3),
		failure:      some(0.03, 0.15),
		slow:         some(0.05, 0.4),
		joinFailure:  some(0.1, 0.4),
		death:        some(0.1, 0.5),
		allocFailure: some(0.05, 0.3),
	}
	if !s.closedLoop() {
		s.storming.interfering = some(0.1, 0.4)
	}
	if d.chance(share) {
		s.secondCopyFor = oneOf(d, s.storm, s.storm+maxCalm)
	}
	s.mishaps = filter(mishaps, func(m mishap) bool { return d.chance(share) && (!m.skewsMetric || !s.closedLoop()) })
	s.neighbour = d.chance(0.25) && !s.closedLoop()
	s.olderRole = d.chance(0.2)
	if !s.closedLoop() && d.chance(0.3) {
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
		s.addCostKeys(d)
	}
	if limited {
		s.setLimit(d)
	}
	s.upgraded = d.chance(0.3)
	s.twinned = d.chance(0.1) && !s.grouped
	if s.twinned {
		s.policy["aws_tags"] = "env=production"
	}
	s.takeOrders()
	return s
}

// closedLoop reports whether a target-value strategy follows the Nomad APM's metric.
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
		// With this key, the agent could scale again before the metric shows the last scale-out.
		delete(policy, "node_filter_ignore_init")
	}
	return policy
}
