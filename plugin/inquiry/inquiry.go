// Package inquiry answers an operator's questions about one pool. The running plugin and a command that
// reads for itself both use it, each with its own way to plan, so their answers have one form.
// It may import the planner and the reports, and does no I/O of its own.
package inquiry

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/report"
	"aws-ec2/plugin/spec"
)

// Topic is what a question is about.
type Topic string

// The topics. Only the running plugin has a history.
const (
	Status  Topic = "status"
	Plan    Topic = "plan"
	Job     Topic = "job"
	Node    Topic = "node"
	History Topic = "history"
	// Order asks for the plan that would follow an order.
	Order Topic = "order"
	// Hold asks only how far an order has taken hold, which every Reply tells. It is cheap enough to ask each second.
	Hold Topic = "hold"
)

// Question is what a command wants to know.
type Question struct {
	Topic Topic
	// The agent never tells the plugin these three, so they come from the command's policy file.
	FollowsMetric bool
	Min, Max      int

	// Count is the size to plan for, or nil.
	Count *int
	// Job and Node are as the operator typed them.
	Job, Node string
	// Orders are the pool's new orders, or zero. Retirement is the order for Node, if that is set.
	Orders     cloud.Orders
	Retirement cloud.Retirement
}

// Reply is the answer to a question.
type Reply struct {
	Entry report.Entry
	// Instance is the one that the question's Node names, or "" if the pool has none.
	Instance string
	// Taken is true if AWS is taking that instance. MayEndSoon is true if the plugin may be about to terminate it.
	Taken, MayEndSoon bool
	// WrongCluster says that the pool's instances belong to another cluster than the one that was read, or is "".
	WrongCluster string
	// GroupMin is the minimum size of the pool's group, if it has one.
	GroupMin int
	// Listed are the newest orders that AWS shows. Obeyed are those that a running plugin has taken in.
	Listed, Obeyed cloud.Orders
	// Paused is true if the listed orders pause the pool, by the clock of whoever answers.
	Paused bool
	// Leaving are the instances that are being removed, and that AWS is not taking.
	Leaving []string
}

// Asked is who answers.
type Asked struct {
	Spec    spec.Spec
	Preview pool.Previewer
	// Running is true for the running plugin, which knows its back-offs and how long nodes have been idle.
	Running bool
}

// sight is a plan with what it rests on.
type sight struct {
	Asked
	Question
	snap *roster.Snapshot
	plan *plan.Plan
}

// Answer makes a plan, and says what it shows of the question.
func (a Asked) Answer(ctx context.Context, q Question) (Reply, error) {
	snap, decided, err := a.Preview(ctx, a.goalFor(q), q.steering())
	if err != nil {
		return Reply{}, err
	}
	s := sight{a, q, snap, decided}
	reply := Reply{
		GroupMin: lo.FromPtr(snap.ASG).Min,
		Listed:   decided.Orders,
		Paused:   decided.Pause.Set(),
		Leaving:  leaving(decided),
	}
	if decided.NotReady.Reason == reason.WrongCluster {
		reply.WrongCluster = decided.NotReady.Detail
	}

	var step *plan.Step
	if q.Node != "" {
		step, err = findNode(decided, q.Node)
		if step == nil {
			return reply, err
		}
		reply.Instance = step.ID()
		reply.Taken = step.TakenByAWS
		reply.MayEndSoon = step.State == roster.Leaving || step.Node == nil
	}
	switch q.Topic {
	case Status:
		reply.Entry.Status = s.status()
	case Plan:
		reply.Entry.Plan = report.NewPlan(decided)
		reply.Entry.Plan.Metric = s.metric()
	case Job:
		reply.Entry.Why = s.whyJob()
	case Node:
		reply.Entry.Why = []report.Answer{s.whyNode(step)}
	case Order:
		reply.Entry.Plan, err = s.afterOrder(step)
	case Hold:
	default:
		err = fmt.Errorf("a plan cannot answer a question about %q", q.Topic)
	}
	return reply, err
}

func (a Asked) goalFor(q Question) plan.Goal {
	if q.Topic == Hold {
		return plan.Goal{Upkeep: true, SkipsClusterWork: true}
	}
	goal := plan.Goal{Upkeep: true, Metric: true}
	// A pool that never asks the metric has no back-offs to know, so it is advised as by a command.
	if !a.Running || !q.FollowsMetric {
		goal.Command = plan.Command{IsCommand: true, FollowsMetric: q.FollowsMetric, Max: q.Max}
	}
	if q.Count != nil {
		goal.Scale = true
		goal.Count = *q.Count
	}
	return goal
}

// steering returns how the agent would turn the metric's answer into a count, or nil if the plan is not to follow that.
func (q Question) steering() func(answer int) int {
	if q.Topic != Plan || !q.FollowsMetric {
		return nil
	}
	return func(answer int) int { return lo.FromPtrOr(q.Count, min(max(answer, q.Min), q.Max)) }
}

func leaving(p *plan.Plan) []string {
	return lo.FilterMap(p.Steps, func(s *plan.Step, _ int) (string, bool) {
		return s.ID(), s.State == roster.Leaving && !s.TakenByAWS
	})
}

func (s sight) status() *report.Status {
	status := report.NewStatus(s.plan, s.snap.Now)
	status.Metric = s.metric()
	if s.heldAtMax() {
		detail := fmt.Sprintf("work waits for %d instances, and max = %d; raise it", s.plan.Metric.Count, s.Max)
		status.Attention = append(status.Attention, report.Note{Reason: string(reason.Policy), Detail: detail})
	}
	return status
}

// heldAtMax reports whether only the policy's max keeps waiting work from getting nodes.
func (s sight) heldAtMax() bool {
	m := s.plan.Metric
	wantsMore := !m.Unknown.Set() && m.Count > s.plan.Count && len(m.NewNodes) > 0
	return s.FollowsMetric && wantsMore && s.plan.Count >= s.Max
}

// metric returns nil unless the policy uses it.
func (s sight) metric() *report.Metric {
	if !s.FollowsMetric {
		return nil
	}
	policy := s.Spec
	if s.Running {
		policy.IdleTime = 0 // The running plugin's answer has waited that out already.
	}
	return report.NewMetric(s.plan, policy, s.Min, s.Max)
}

// afterOrder plans again, as if AWS held the order. The step is nil unless the order is for one instance.
func (s sight) afterOrder(step *plan.Step) (*report.Plan, error) {
	supposed := *s.snap
	if s.Orders.Supersedes(supposed.Orders) {
		supposed.Orders = s.Orders
		supposed.Now = lo.Latest(supposed.Now, s.Orders.Retry)
	}
	if step != nil {
		if step.Slot == nil {
			return nil, fmt.Errorf("%s is no member of the pool: %s", step.ID(), step.Detail)
		}
		supposed.Instances = slices.Clone(supposed.Instances)
		for n, i := range supposed.Instances {
			if i.ID == step.ID() {
				supposed.Instances[n].Tags = i.Tags.With(s.Retirement.Tags()...)
			}
		}
	}
	return report.NewPlan(plan.Decide(s.Spec, &supposed, s.plan.Goal)), nil
}
