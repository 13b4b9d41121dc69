package sim

import (
	"context"
	"time"

	"aws-ec2/cloud"
)

// balancerAPI is the load balancers as cloud/awselb shows them to one process.
type balancerAPI struct{ *process }

func (b balancerAPI) TargetGroup(ctx context.Context, arn string) (cloud.TargetGroup, error) {
	found := cloud.TargetGroup{ARN: arn, Port: targetGroupOf(arn).port, Delay: b.deregistrationDelay}
	return found, b.read(ctx, call{"describe the group", arn, balancerDown}, func(*dice) error { return nil })
}

func (b balancerAPI) Targets(ctx context.Context, arn string) (targets []cloud.Target, err error) {
	g := targetGroupOf(arn)
	err = b.read(ctx, call{"list targets", arn, balancerDown}, func(d *dice) error {
		asOf := b.now.Add(-d.between(0, min(b.lag, 5*time.Second)))
		for _, i := range b.instances {
			state := b.targetState(g, i, asOf)
			if state != cloud.TargetAbsent {
				targets = append(targets, cloud.Target{Instance: i.ID, Port: g.port, State: state})
			}
		}
		return nil
	})
	return targets, err
}

// Register does nothing for a target that is draining.
func (b balancerAPI) Register(ctx context.Context, arn string, targets []cloud.Target) []cloud.Failure {
	return b.change(ctx, "register", arn, targets, func(i *instance) {
		if b.targetState(targetGroupOf(arn), i, b.now) == cloud.TargetAbsent {
			i.targets[arn] = target{registered: b.now}
		}
	})
}

func (b balancerAPI) Deregister(ctx context.Context, arn string, targets []cloud.Target) []cloud.Failure {
	return b.change(ctx, "deregister", arn, targets, func(i *instance) {
		t := i.targets[arn]
		if t.deregistered.IsZero() {
			i.targets[arn] = target{t.registered, b.now}
		}
	})
}

func (b balancerAPI) change(
	ctx context.Context,
	op, arn string,
	targets []cloud.Target,
	apply func(*instance),
) []cloud.Failure {
	ids := make([]string, len(targets))
	for i, t := range targets {
		ids[i] = t.Instance
	}
	subject := ids[0] + " in " + cloud.TargetGroupName(arn)
	err := b.write(ctx, call{op, subject, balancerDown}, func() error {
		b.judgeForeignWrite(op+"s", ids)
		if b.breach != nil {
			return nil
		}
		for _, id := range ids {
			b.tell("%s %ss %s in %s", b.process, op, id, cloud.TargetGroupName(arn))
			b.judgeOwnership(op+"s", b.instance(id))
			apply(b.instance(id))
		}
		return nil
	})
	return allFailIf(err, ids, nil)
}
