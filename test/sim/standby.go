package sim

import (
	"context"
	"time"

	"aws-ec2/cloud"
)

// attachTargets has a group register a member in its target groups, or deregister it.
func (w *world) attachTargets(i *instance, register bool) {
	if !w.grouped {
		return
	}
	for _, g := range w.targetGroups {
		t := i.targets[g.arn]
		switch {
		case register:
			i.targets[g.arn] = target{registered: w.now}
		case t.deregistered.IsZero():
			i.targets[g.arn] = target{t.registered, w.now}
		}
	}
}

func (g asgAPI) CanStandBy(ctx context.Context, _ string) error {
	return g.read(ctx, call{"test standby", "", ec2Down}, func(*dice) error { return nil })
}

func (g asgAPI) EnterStandby(ctx context.Context, _, id string, decrement bool) error {
	return g.write(ctx, call{"enter standby", id, ec2Down}, func() error {
		i := g.instance(id)
		if i.lifecycle() != cloud.InService {
			return errValidation
		}
		g.tell("%s puts %s on standby", g.process, id)
		switch {
		case i.Tags.Removal().Standby:
		case !i.releaseOrdered.IsZero() && !decrement:
			g.judgeRelease(i)
		default:
			g.breaks(survivesCrash, id, "%s puts %s on standby, which has no record to say so", g.process, id)
		}
		if decrement {
			g.desired--
		}
		i.standby = cloud.EnteringStandby
		g.attachTargets(i, false)
		g.publish(i)
		g.after(g.deregistrationDelay+time.Second, func() {
			i.standby = cloud.Standby
			g.publish(i)
		})
		return nil
	})
}

func (g asgAPI) ExitStandby(ctx context.Context, _, id string) error {
	return g.write(ctx, call{"exit standby", id, ec2Down}, func() error {
		i := g.instance(id)
		if i.lifecycle() != cloud.Standby {
			return errValidation
		}
		g.tell("%s returns %s from standby", g.process, id)
		g.seen["return from standby"]++
		g.desired++
		i.standby = ""
		g.attachTargets(i, true)
		g.publish(i)
		return nil
	})
}
