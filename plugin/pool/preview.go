package pool

import (
	"context"

	"github.com/hashicorp/go-hclog"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

// dryRun logs the plan that a real action would apply.
func (a *action) dryRun(ctx context.Context) error {
	if err := a.observeAndDecide(ctx, &roomLease{unneeded: true}); err != nil {
		return err
	}
	a.log.dryRun(a.last)
	return nil
}

// Preview returns what a plugin that had just started would see and do. It
// changes nothing.
func Preview(ctx context.Context, c Clients, s spec.Spec, goal plan.Goal) (*roster.Snapshot, *plan.Plan, error) {
	p := New(NewShared(func() Clients { return c }, ""), hclog.NewNullLogger())
	defer p.Close()
	a, room := p.newAction(s, goal), &roomLease{unneeded: true}
	if err := a.observe(ctx, room, true); err != nil {
		return nil, nil, err
	}
	p.pollNotices(ctx, p.snapshot(a.seen, a.began))
	snap, err := a.decide(ctx, room)
	return snap, a.last, err
}
