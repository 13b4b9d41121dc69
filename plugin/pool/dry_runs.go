package pool

import (
	"context"
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
)

// confirmTerminations asks EC2 whether it would terminate the instances that the plan
// begins to remove or replace. It reports whether the answers call for another plan.
func (a *pass) confirmTerminations(ctx context.Context, decided *plan.Plan) (again bool) {
	passed, failed := a.dryRunTerminate(ctx, decided, (*plan.Step).NeedsDryRun)
	for _, failure := range failed {
		a.noteDenial(failure)
	}
	if len(failed) > 0 || len(passed) == 0 {
		return len(failed) > 0
	}
	// The role may terminate again, so earlier denials may be out of date. Passing
	// those members over would leave the zones uneven.
	passed, _ = a.dryRunTerminate(ctx, decided, func(s *plan.Step) bool { return s.PassedOver && s.Reason == reason.TerminateDenied })
	a.memory.forgetDenials(passed, a.began)
	return len(passed) > 0
}

// dryRunTerminate makes one dry run for the chosen instances that this pass has not
// asked about yet.
func (a *pass) dryRunTerminate(ctx context.Context, decided *plan.Plan, chosen func(*plan.Step) bool) (passed []string, failed []cloud.Failure) {
	for _, s := range decided.Steps {
		if _, asked := a.dryRuns[s.ID()]; !asked && chosen(s) {
			passed, a.dryRuns[s.ID()] = append(passed, s.ID()), nil
		}
	}
	if len(passed) > 0 {
		failed = a.backend(a.spec).canTerminate(ctx, passed)
	}
	for _, failure := range failed {
		a.dryRuns[failure.Instance] = &failure.Cause
	}
	return slices.DeleteFunc(passed, func(id string) bool { return a.dryRuns[id] != nil }), failed
}

// noteDenial remembers a failure to terminate, if trying again would not help.
func (a *pass) noteDenial(failure cloud.Failure) bool {
	if failure.Cause.Denies() {
		a.memory.noteDenial(roster.Denial{Failure: failure, At: time.Now()})
	}
	return failure.Cause.Denies()
}
