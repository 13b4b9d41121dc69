package cli

import (
	"cmp"
	"context"
	"time"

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

// awaitHold waits until a pool's new orders are in force, or says in the result what it still saw.
func (o *order) awaitHold(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, holdWait)
	defer cancel()
	stored := time.Now()
	pending := "the pool could not be read"
	for unread := 0; unread < maxUnreadLooks && ctx.Err() == nil; {
		reply, err := ask(ctx, o.opts, o.subject, inquiry.Question{Topic: inquiry.Status})
		switch {
		case ctx.Err() != nil:
		case err != nil:
			unread++
			pending = "the pool cannot be read: " + err.Error()
		default:
			unread = 0
			pending = o.pending(reply, time.Since(stored))
		}
		if pending == "" {
			o.result.InForce = true
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(holdPoll):
		}
	}
	o.result.Detail = "The order is stored, but was not seen to take hold, because " + pending + "."
}

// pending says why the orders are not known to be in force, or returns "".
func (o *order) pending(reply inquiry.Reply, waited time.Duration) string {
	pauses := o.kind.name == pause.name
	switch {
	case o.orders.Supersedes(reply.Listed):
		return "AWS does not list it yet"
	case reply.Listed.Supersedes(o.orders) && pauses != (reply.Entry.Status.Pause != nil) && o.kind.name != retry.name:
		return "someone has given another order since"
	case pauses && len(reply.Leaving) > 0:
		return words.List(reply.Leaving, ", ") + " is still leaving; " +
			"see whether the agent runs, and has this release of the plugin"
	case !o.orders.Supersedes(reply.Obeyed):
		return ""
	}
	// The plugin reads the orders before each write, so only a plan that was already made can miss them.
	oldestPlan := plan.ListingLife
	if reply.Entry.View.Source == report.Direct {
		if !pauses {
			return ""
		}
		oldestPlan = min(oldestPlan, cmp.Or(o.subject.Pace.Interval, o.subject.AgentPace.Interval, oldestPlan))
	}
	if waited < oldestPlan {
		return "the plugin has yet to read it"
	}
	return ""
}
