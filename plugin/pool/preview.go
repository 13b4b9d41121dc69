package pool

import (
	"context"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/sourcegraph/conc/iter"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

// dryRun logs the plan that a real pass would apply.
func (a *pass) dryRun(ctx context.Context) error {
	_, err := a.decide(ctx)
	if a.complete = err == nil; a.complete && !a.goal.NoticesOnly {
		a.log.dryRun(a.last)
	}
	return err
}

// Preview returns what a plugin that had just started would see and do. It
// changes nothing.
func Preview(ctx context.Context, c Clients, s spec.Spec, goal plan.Goal) (*roster.Snapshot, *plan.Plan, error) {
	return PreviewSteered(ctx, c, s, goal, nil)
}

// PreviewSteered is Preview for a policy that uses the metric. It goes on to scale to the count that
// ask makes of the metric's answer, as if the idle nodes had been so for node_idle_time.
func PreviewSteered(ctx context.Context, c Clients, s spec.Spec, goal plan.Goal, ask func(answer int) int) (*roster.Snapshot, *plan.Plan, error) {
	shared := NewShared(func() Clients { return c }, "", hclog.NewNullLogger())
	defer shared.Close()
	s.DryRun, s.IdleTime = true, 0
	a := New(shared, hclog.NewNullLogger()).newPass(s, goal)
	a.began, a.seen = time.Now(), &roster.Snapshot{}
	if err := a.backend(s).observe(ctx, freshness{launching: true}, a.seen); err != nil {
		return nil, nil, err
	}
	a.fresh = true
	shared.awaitPrices(ctx, s, a.seen)
	iter.ForEach(shared.notices.feeds, func(f **noticeFeed) {
		shared.notices.poll(ctx, *f, map[*Pool]*watchedPool{a.Pool: {instances: a.backend(s).watched(a.seen.Instances)}})
	})
	snap, err := a.decide(ctx)
	if err != nil || ask == nil || a.last.Metric.Unknown.Set() {
		return snap, a.last, err
	}
	a.answer = &a.last.Metric.Answer
	a.memory.noteAnswer(a.last, time.Now())
	a.goal.Scale, a.goal.Count = true, ask(a.answer.Count)
	snap, err = a.decide(ctx)
	return snap, a.last, err
}
