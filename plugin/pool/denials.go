package pool

import (
	"context"
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
)

// denied asks EC2 whether it would terminate the instances that the plan begins
// to remove or replace, and reports whether its answers call for another plan.
func (a *action) denied(ctx context.Context, decided *plan.Plan) (refused bool) {
	asked, failures := a.mayTerminate(ctx, decided, func(m *plan.Member) bool {
		return (m.Action == plan.Drain || m.Action == plan.Replace) && m.Reason != plan.Interrupted
	})
	for _, failure := range failures {
		refused = a.noteDenial(failure) || refused
	}
	return refused || len(asked) > 0 && a.pardoned(ctx, decided)
}

// pardoned asks again about the members that an earlier denial keeps, now that the
// role may terminate others. Passing them over would leave the zones uneven.
func (a *action) pardoned(ctx context.Context, decided *plan.Plan) bool {
	asked, _ := a.mayTerminate(ctx, decided, func(m *plan.Member) bool { return m.PassedOver && m.Reason == plan.TerminateDenied })
	allowed := slices.DeleteFunc(asked, func(id string) bool { return a.checked[id] != nil })
	a.memory.forgetDenials(allowed, a.began)
	return len(allowed) > 0
}

// mayTerminate makes one dry run for the chosen members that this action has not
// asked about yet, and keeps the answers in checked.
func (a *action) mayTerminate(ctx context.Context, decided *plan.Plan, chosen func(*plan.Member) bool) (asked []string, failures []cloud.Failure) {
	for _, m := range decided.Members {
		if _, known := a.checked[m.Instance.ID]; !known && chosen(m) {
			asked = append(asked, m.Instance.ID)
			a.checked[m.Instance.ID] = nil
		}
	}
	if len(asked) == 0 {
		return nil, nil
	}
	failures = a.Cloud.CanTerminate(ctx, asked)
	for _, failure := range failures {
		a.checked[failure.Instance] = &failure.Cause
	}
	return asked, failures
}

// noteDenial remembers a failure to terminate, if trying again would not help.
func (a *action) noteDenial(failure cloud.Failure) bool {
	if failure.Cause.Class != cloud.Access && failure.Cause.Class != cloud.Protected {
		return false
	}
	a.memory.noteDenial(plan.Denial{Failure: failure, At: time.Now()})
	return true
}
