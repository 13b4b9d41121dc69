package pool

import (
	"context"

	"github.com/hashicorp/go-hclog"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/spec"
)

// rehearse logs the plan that a real action would apply.
func (a *action) rehearse(ctx context.Context) error {
	if err := a.lookAndDecide(ctx, &roomLease{needless: true}); err != nil {
		return err
	}
	a.log.dryRun(a.last)
	return nil
}

// Preview returns what a plugin that had just started would see and do. It
// changes nothing.
func Preview(ctx context.Context, c Clients, s spec.Spec, goal plan.Goal) (*plan.Snapshot, *plan.Plan, error) {
	p := New(NewShared(func() Clients { return c }, ""), hclog.NewNullLogger())
	defer p.Close()
	a, room := p.newAction(s, goal), &roomLease{needless: true}
	if err := a.look(ctx, room, true); err != nil {
		return nil, nil, err
	}
	p.pollNotices(ctx, p.snapshot(a.seen, a.began))
	snap, err := a.decide(ctx, room)
	return snap, a.last, err
}
