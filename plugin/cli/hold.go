package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/inquiry"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/report"
	"aws-ec2/words"
)

const (
	// holdWait is how long a command waits for its order to take hold, and holdPoll is how often it looks.
	holdWait = 90 * time.Second
	holdPoll = time.Second
	// maxUnreadLooks ends that wait early if the pool cannot be read.
	maxUnreadLooks = 3
)

// look says why an order is not known to be in force, or returns "". final is true if waiting would not help.
type look func(ctx context.Context, waited time.Duration) (pending string, final bool, err error)

// awaitHold waits until a stored order is in force. It returns "", or else what it still saw.
func (o *order) awaitHold(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, holdWait)
	defer cancel()
	stored := time.Now()
	// The next command writes a pool's orders, or a group's list of retirements, whole, from what it reads.
	// It would undo an order that is not listed yet.
	if o.kind.change != nil || o.subject.Spec.ASG != "" {
		pending := lookUntilHeld(ctx, stored, o.lookAtStore)
		if pending != "" {
			return pending
		}
	}

	_, err := findRunning(o.subject)
	switch {
	case errors.Is(err, errOlderRelease) && !o.kind.olderReleaseObeys:
		return err.Error()
	case o.kind.change != nil:
		return lookUntilHeld(ctx, stored, o.lookAtPool)
	case o.kind.releases && o.mayEndSoon:
		return lookUntilHeld(ctx, stored, o.lookAtRelease)
	}
	return ""
}

func lookUntilHeld(ctx context.Context, stored time.Time, look look) string {
	last := "the pool could not be read"
	for unread := 0; unread < maxUnreadLooks; {
		pending, final, err := look(ctx, time.Since(stored))
		switch {
		case ctx.Err() != nil:
			return last
		case err != nil:
			unread++
			last = "the pool cannot be read: " + err.Error()
		case pending == "" || final:
			return pending
		default:
			unread = 0
			last = pending
		}
		time.Sleep(holdPoll)
	}
	return last
}

// The plugin reads the orders before each write, so only a plan that it had already made can miss them.
// Such a plan rests on a listing that is no older than plan.ListingLife.
const planUnderWay = "the plugin has yet to read it"

// lookAtStore reads the orders back as the next command would. It does without Nomad and the plugin.
func (o *order) lookAtStore(ctx context.Context, _ time.Duration) (pending string, final bool, err error) {
	now, err := openStore(ctx, o.subject)
	if err != nil {
		return "", false, err
	}
	listed := !o.orders.Supersedes(now.orders())
	if group, isGroup := now.(groupStore); isGroup && o.kind.change == nil {
		listed = group.showsRetirement(o.result.Instance, o.retirement())
	}
	if !listed {
		return notListed, false, nil
	}
	return "", true, nil
}

func (o *order) lookAtPool(ctx context.Context, waited time.Duration) (pending string, final bool, err error) {
	reply, err := ask(ctx, o.opts, o.subject, inquiry.Question{Topic: inquiry.Hold})
	if err != nil {
		return "", false, err
	}
	undone := o.kind.undone(o.orders, reply)
	switch {
	case o.orders.Supersedes(reply.Listed):
		return notListed, false, nil
	case undone != "":
		return undone, true, nil
	case o.kind.stopsRemovals && len(reply.Leaving) > 0:
		return words.List(reply.Leaving, ", ") + " is still leaving; " +
			"see whether the agent runs, and has this release of the plugin", false, nil
	case o.orders.Supersedes(reply.Obeyed) && waited < o.settleTime(reply.Entry.View):
		return planUnderWay, false, nil
	}
	return "", true, nil
}

func pauseUndone(_ cloud.Orders, now inquiry.Reply) string {
	if now.Paused {
		return ""
	}
	return "the pool is not paused: the pause has ended by the plugin's clock, or another order came"
}

func resumeUndone(_ cloud.Orders, now inquiry.Reply) string {
	if now.Paused {
		return "someone has paused the pool again"
	}
	return ""
}

func retryUndone(given cloud.Orders, now inquiry.Reply) string {
	if now.Listed.Retry.Before(given.Retry) {
		return "another order has replaced it"
	}
	return ""
}

// settleTime is how long to wait for a plugin that has not said that it obeys the orders.
func (o *order) settleTime(view *report.View) time.Duration {
	switch {
	case view.Source == report.FromPlugin:
		return plan.ListingLife
	case !o.kind.stopsRemovals:
		return 0
	}
	return min(plan.ListingLife, cmp.Or(o.subject.Pace.Interval, o.subject.AgentPace.Interval, plan.ListingLife))
}

// lookAtRelease is for an instance whose termination the plugin may already have planned.
func (o *order) lookAtRelease(ctx context.Context, waited time.Duration) (pending string, final bool, err error) {
	pending, err = o.store.releasePending(ctx, o.result.Instance)
	if err != nil {
		return "", false, err
	}
	if pending == "" && waited < plan.ListingLife {
		return planUnderWay, false, nil
	}
	return pending, pending == endedMeanwhile, nil
}
