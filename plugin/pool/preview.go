package pool

import (
	"context"
	"time"

	"github.com/hashicorp/go-hclog"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/plugin/spec"
)

// PriceWait is how long a command waits for prices. It has no later look to use them in.
const PriceWait = 5 * time.Second

// Preview returns what a plugin that had just started would see and do. It changes nothing.
func Preview(ctx context.Context, c client.Set, s spec.Spec, goal plan.Goal) (*roster.Snapshot, *plan.Plan, error) {
	return PreviewSteered(ctx, c, s, goal, nil)
}

// PreviewSteered is Preview for a policy that uses the metric. It goes on to scale to the count that
// ask makes of the metric's answer, as if the idle nodes had been so for node_idle_time.
func PreviewSteered(ctx context.Context, c client.Set, s spec.Spec, goal plan.Goal, ask func(answer int) int) (*roster.Snapshot, *plan.Plan, error) {
	shared := NewShared(func() client.Set { return c }, roster.Self{}, hclog.NewNullLogger())
	defer shared.Close()
	s.DryRun, s.IdleTime = true, 0
	d := newDriver(shared, hclog.NewNullLogger())
	p := &pass{driver: d, spec: s, goal: goal, began: time.Now()}

	if err := p.read(ctx, roster.Needs{Backend: &roster.Freshness{AwaitSettings: true, ForWrites: true}}); err != nil {
		return nil, nil, err
	}
	d.observer.FollowPrices(ctx, s, p.seen, PriceWait)
	d.observer.ReadNotices(ctx, s, p.seen.Instances)
	snap, decided, err := p.decide(ctx)
	if err != nil || ask == nil || decided.Metric.Unknown.Set() {
		return snap, decided, err
	}

	d.journal.Record(memory.Measured{Plan: decided})
	p.answer, p.outcome = &decided.Metric.Answer, outcome{}
	p.goal.Scale, p.goal.Count = true, ask(p.answer.Count)
	return p.decide(ctx)
}
