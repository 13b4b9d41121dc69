package sim

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// asgAPI is Auto Scaling as cloud/awsasg shows it to one process.
type asgAPI struct{ *process }

func (g asgAPI) Group(ctx context.Context, _ string) (read cloud.ASG, err error) {
	err = g.read(ctx, call{"describe the group", "", ec2Down}, func(d *dice) error {
		asOf := g.now.Add(-d.between(0, g.lag))
		at, _ := slices.BinarySearchFunc(g.readings, asOf.Add(1), func(r asgReading, t time.Time) int {
			return r.at.Compare(t)
		})
		read = g.readings[max(at-1, 0)].ASG
		read.Members = slices.Clone(read.Members)
		g.readDesired = read.Desired
		return g.failsDuring(listingFails)
	})
	return read, err
}

func (g asgAPI) Activities(ctx context.Context, _ string) (all []cloud.Activity, err error) {
	err = g.read(ctx, call{"list activities", "", ec2Down}, func(*dice) error {
		for _, i := range slices.Backward(filter(g.instances, (*instance).ours)) {
			if !i.hookWaitBegan.IsZero() {
				all = append(all, cloud.Activity{Instance: i.ID, Began: i.hookWaitBegan, Running: true})
			}
			pending := i.State == cloud.Pending
			all = append(all, cloud.Activity{Instance: i.ID, Launch: true, Began: i.Launched, Running: pending})
		}
		return g.failsDuring(templateUnread)
	})
	return all, err
}

func (g asgAPI) Refresh(ctx context.Context, _ string) (status string, err error) {
	err = g.read(ctx, call{"list refreshes", "", ec2Down}, func(*dice) error {
		status = lo.Ternary(g.suffers(refreshing), "InProgress", "")
		return nil
	})
	return status, err
}

func (g asgAPI) Hooks(ctx context.Context, _ string) ([]cloud.Hook, error) {
	hooks := []cloud.Hook{{Name: hookName, Timeout: hookTimeout}}
	return hooks, g.read(ctx, call{"list hooks", "", ec2Down}, func(*dice) error { return nil })
}

func (g asgAPI) SetDesired(ctx context.Context, _ string, desired int) error {
	return g.write(ctx, call{"resize", "", ec2Down}, func() error {
		g.tell("%s sets the desired capacity from %d to %d", g.process, g.desired, desired)
		g.judgeDesiredCapacity(desired)
		g.desired = desired
		g.lastResize = act{g.process, g.now}
		g.groupChanged()
		return nil
	})
}

// Terminate is not idempotent in AWS, which decrements again for a member that is already terminating.
func (g asgAPI) Terminate(ctx context.Context, id string, decrement bool) error {
	return g.write(ctx, call{"terminate in the group", id, ec2Down}, func() error {
		i := g.instance(id)
		switch {
		case i.State == cloud.Terminated:
			return errNotFound
		case g.suffers(terminateDenied):
			return errDenied
		case i.lifecycle() == cloud.EnteringStandby:
			return &cloud.Error{Class: cloud.Busy, Code: "ScalingActivityInProgress", Message: "so says AWS"}
		case decrement && (i.terminated || i.standby != ""):
			g.breaks(survivesCrash, id, "%s decrements twice for %s", g.process, id)
		case i.terminated:
			return nil
		case i.lifecycle() != cloud.InService && i.standby == "":
			// The group began to terminate the member first, and has launched a replacement.
			g.excuse(endedByItsGroup)
			return nil
		}
		g.tell("%s terminates %s", g.process, id)
		g.judgeTermination(i)
		i.terminated = true
		if decrement {
			g.desired--
		}
		g.terminateInASG(i)
		return nil
	})
}

func (g asgAPI) Heartbeat(ctx context.Context, _, _, id string) error {
	return g.write(ctx, call{"extend the hook", id, ec2Down}, func() error {
		i := g.instance(id)
		switch {
		case g.olderRole:
			return errDenied
		case !g.hookIsActive(i):
			return errNoAction
		}
		g.tell("%s extends the hook of %s", g.process, id)
		g.seen["hook extended"]++
		i.notice = &cloud.Notice{Instance: id, Imminent: true, At: g.now.Add(hookTimeout)}
		g.awaitHook(i)
		return nil
	})
}

func (g asgAPI) Complete(ctx context.Context, _, _, id string) error {
	return g.write(ctx, call{"complete the hook", id, ec2Down}, func() error {
		i := g.instance(id)
		if !g.hookIsActive(i) {
			return errNoAction
		}
		g.tell("%s completes the hook of %s", g.process, id)
		g.seen["hook completed"]++
		if !i.terminated {
			g.judgeTermination(i)
		}
		g.shutDown(i)
		return nil
	})
}
