package report

import (
	"cmp"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
)

// PoolState are what a running pool knows of itself.
type PoolState struct {
	Now time.Time
	// Latest is the plan of the last Status, or nil if that could not read the pool.
	Latest *plan.Plan
	// Survey is a recent plan that rests on the whole cluster's work, or nil.
	Survey *plan.Plan
	// Orders are the operator's newest that the pool obeys.
	Orders cloud.Orders
	// Clashing is true while two policies alternate on the pool.
	Clashing bool
	// Failing says of each kind of read whether it fails.
	Failing map[string]bool
	Actions map[Action]int
}

// Action is a kind of write that a pool has made or tried.
type Action struct {
	Name   string
	Reason reason.Reason
	Failed bool
}

// Gauge is one metric. Each series also has its pool as a label. No label is an ID, or the name of a job.
type Gauge struct {
	Name, Help string
	Labels     []string
	// Counter is true for a metric that only grows.
	Counter bool
	read    func(v PoolState, add adder)
}

// adder adds to the series that has those labels.
type adder func(value float64, labels ...string)

// Labels are the values of a series' labels, and then empty strings.
type Labels [3]string

// Read returns the series of one pool.
func (g Gauge) Read(v PoolState) map[Labels]float64 {
	series := map[Labels]float64{}
	g.read(v, func(value float64, labels ...string) {
		var key Labels
		copy(key[:], labels)
		series[key] += value
	})
	return series
}

func oneIf(set bool) float64 { return lo.Ternary(set, 1., 0.) }

// latest makes a gauge read the plan of the last Status. The gauge has no series while there is no such plan.
func latest(read func(*plan.Plan, adder)) func(PoolState, adder) {
	return func(v PoolState, add adder) {
		if v.Latest != nil {
			read(v.Latest, add)
		}
	}
}

// surveyed makes a gauge read the plan of the last survey. The gauge has no series while there is no such plan.
func surveyed(read func(*plan.Plan, adder)) func(PoolState, adder) {
	return func(v PoolState, add adder) {
		if v.Survey != nil {
			read(v.Survey, add)
		}
	}
}

// Gauges are all the metrics that are served. Their names and labels never change.
var Gauges = []Gauge{
	{
		Name: "aws_ec2_ready",
		Help: "1 if the agent may act on the pool's count.",
		read: func(v PoolState, add adder) { add(oneIf(v.Latest != nil && !v.Latest.NotReady.Set())) },
	},
	{
		Name: "aws_ec2_paused",
		Help: "1 while an operator has paused the pool.",
		read: func(v PoolState, add adder) { add(oneIf(v.Orders.PausedAt(v.Now))) },
	},
	{
		Name: "aws_ec2_count",
		Help: "The count that the agent sees.",
		read: latest(func(p *plan.Plan, add adder) { add(float64(p.Count)) }),
	},
	{
		Name:   "aws_ec2_instances",
		Help:   "Instances.",
		Labels: []string{"zone", "state", "market"},
		read: latest(func(p *plan.Plan, add adder) {
			for _, s := range p.Steps {
				add(1, s.Zone(), string(s.State), string(s.Instance.Market))
			}
		}),
	},
	{
		Name:   "aws_ec2_zone_failed",
		Help:   "1 while a zone has failed.",
		Labels: []string{"zone"},
		read: latest(func(p *plan.Plan, add adder) {
			for _, zone := range p.Zones {
				add(oneIf(zone.Failed), zone.Name)
			}
		}),
	},
	{
		Name:   "aws_ec2_instances_due",
		Help:   "Instances that should be replaced, by cause.",
		Labels: []string{"reason"},
		read: surveyed(func(p *plan.Plan, add adder) {
			for _, s := range p.Steps {
				if s.Due.Set() {
					add(1, string(s.Due.Reason))
				}
			}
		}),
	},
	{
		Name:   "aws_ec2_instances_blocked",
		Help:   "Instances that are due, by what keeps them.",
		Labels: []string{"reason"},
		read: surveyed(func(p *plan.Plan, add adder) {
			for _, s := range p.Steps {
				if s.Blocked() {
					add(1, string(s.Reason))
				}
			}
		}),
	},
	{
		Name:   "aws_ec2_attention",
		Help:   "Things that need a person.",
		Labels: []string{"reason"},
		read: func(v PoolState, add adder) {
			if v.Clashing {
				add(1, string(reason.Policy))
			}
			for _, note := range cmp.Or(v.Survey, &plan.Plan{}).Attention() {
				add(1, string(note.Reason))
			}
		},
	},
	{
		Name:   "aws_ec2_waiting_allocations",
		Help:   "Queued allocations that concern the pool.",
		Labels: []string{"reason"},
		read: surveyed(func(p *plan.Plan, add adder) {
			for _, w := range p.Metric.Waiting {
				add(float64(w.Count), string(w.Reason))
			}
		}),
	},
	{
		Name: "aws_ec2_oldest_removal_seconds",
		Help: "The age of the oldest removal under way, or 0.",
		read: func(v PoolState, add adder) {
			if v.Latest == nil {
				return
			}
			ages := each(v.Latest.Steps, func(s *plan.Step) float64 {
				if s.State != roster.Leaving {
					return 0
				}
				return v.Now.Sub(s.Terms.Started).Seconds()
			})
			add(lo.Max(ages))
		},
	},
	{
		Name:   "aws_ec2_read_failing",
		Help:   "1 while a kind of read fails.",
		Labels: []string{"read"},
		read: func(v PoolState, add adder) {
			for read, failing := range v.Failing {
				add(oneIf(failing), read)
			}
		},
	},
	{
		Name:   "aws_ec2_hourly_cost",
		Help:   "The cost at list prices, where all are known.",
		Labels: []string{"zone", "market", "currency"},
		read: latest(func(p *plan.Plan, add adder) {
			for _, line := range lo.FromPtr(costOf(p)).Now {
				if line.Hourly != nil {
					add(*line.Hourly, line.Zone, line.Market, p.Prices.Currency)
				}
			}
		}),
	},
	{
		Name:   "aws_ec2_limit_used_ratio",
		Help:   "The share of a limit that the pool takes.",
		Labels: []string{"limit"},
		read: latest(func(p *plan.Plan, add adder) {
			for _, limit := range p.Limits {
				add(limit.Used/limit.Most, limit.Key)
			}
		}),
	},
	{
		Name:    "aws_ec2_actions_total",
		Help:    "Instances that were acted on.",
		Labels:  []string{"action", "reason", "result"},
		Counter: true,
		read: func(v PoolState, add adder) {
			for a, n := range v.Actions {
				add(float64(n), a.Name, string(a.Reason), lo.Ternary(a.Failed, "failed", "done"))
			}
		},
	},
}
