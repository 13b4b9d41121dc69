package pool

import (
	"context"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/plugin/report"
	"aws-ec2/plugin/spec"
)

// PriceWait is how long a command waits for prices. Unlike the plugin, a command has no later pass to use them in.
const PriceWait = 5 * time.Second

// Previewer makes a plan and changes nothing. If ask is not nil, it is given the metric's answer, and the plan scales
// to the count that it returns.
type Previewer func(ctx context.Context, goal plan.Goal, ask func(answer int) int) (*roster.Snapshot, *plan.Plan, error)

// Preview returns what a plugin that had just started would see and do. It changes nothing.
func Preview(ctx context.Context, c client.Set, s spec.Spec, goal plan.Goal) (*roster.Snapshot, *plan.Plan, error) {
	return PreviewSteered(ctx, c, s, goal, nil)
}

// PreviewSteered is Preview for a policy that follows the metric. If ask is not nil, it turns the metric's answer into
// the count to scale to. There is no record of idle times, so every idle node is taken to have been idle for
// node_idle_time.
func PreviewSteered(
	ctx context.Context, c client.Set, s spec.Spec, goal plan.Goal, ask func(answer int) int,
) (*roster.Snapshot, *plan.Plan, error) {
	shared := NewShared(func() client.Set { return c }, roster.Self{}, hclog.NewNullLogger())
	defer shared.Close()
	s.IdleTime = 0
	p, err := beginPreview(ctx, newDriver(shared, hclog.NewNullLogger()), s, goal)
	if err != nil {
		return nil, nil, err
	}
	p.driver.observer.ReadNotices(ctx, s, p.seen.Instances)
	return p.finishPreview(ctx, ask)
}

// Previewer returns the policy that the agent last brought, and a way to plan with all that the pool remembers.
// The pool remembers nothing of such a plan.
func (p *Pool) Previewer() (spec.Spec, Previewer) {
	s := lo.FromPtr(p.latest.Load()).spec
	return s, func(ctx context.Context, goal plan.Goal, ask func(int) int) (*roster.Snapshot, *plan.Plan, error) {
		copied := p.driver.journal.Copy()
		onlooker := driver{observer: p.driver.observer.ForPreview(copied), journal: copied}
		preview, err := beginPreview(ctx, onlooker, s, goal)
		if err != nil {
			return nil, nil, err
		}
		return preview.finishPreview(ctx, ask)
	}
}

// beginPreview returns a dry run that has read the instances, the settings and the prices.
func beginPreview(ctx context.Context, d driver, s spec.Spec, goal plan.Goal) (*pass, error) {
	s.DryRun = true
	p := &pass{driver: d, spec: s, goal: goal, began: time.Now()}
	fresh := &roster.Freshness{Listing: p.began, Settings: p.began, AwaitSettings: true, ForWrites: true}
	if err := p.read(ctx, roster.Needs{Backend: fresh}); err != nil {
		return nil, err
	}
	d.observer.FollowPrices(ctx, s, p.seen, PriceWait)
	return p, nil
}

// finishPreview makes the plan. If ask is not nil, it then plans the Scale that would follow the metric's answer.
func (p *pass) finishPreview(ctx context.Context, ask func(answer int) int) (*roster.Snapshot, *plan.Plan, error) {
	snap, decided, err := p.decide(ctx)
	if err != nil || ask == nil || decided.Metric.Unknown.Set() {
		return snap, decided, err
	}

	p.driver.journal.Record(memory.Measured{Plan: decided})
	p.answer = &decided.Metric.Answer
	p.outcome = outcome{}
	p.goal.Scale = true
	p.goal.Count = ask(p.answer.Count)
	return p.decide(ctx)
}

// History returns what the pool has lately done and been refused, the newest last.
func (p *Pool) History() report.History { return p.driver.journal.Log.History() }

// Orders returns the operator's newest orders, which the pool obeys.
func (p *Pool) Orders() cloud.Orders { return p.driver.journal.Memory().Orders() }
