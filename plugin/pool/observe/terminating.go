package observe

import (
	"context"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/roster"
)

// askAboutTerminating makes the dry runs of termination that a plan needs.
// Beside them it reads the instances' termination protection.
func (o *Observer) askAboutTerminating(ctx context.Context, asked *roster.Asked, needs roster.Needs, began time.Time) {
	var dryRuns, protections []cloud.Failure
	var reads conc.WaitGroup
	if len(needs.DryRuns) > 0 {
		reads.Go(func() { dryRuns = o.shared.clients().Cloud.CanTerminate(ctx, needs.DryRuns) })
	}
	if len(needs.Protection) > 0 {
		reads.Go(func() { protections = o.shared.clients().Cloud.TerminationProtection(ctx, needs.Protection) })
	}
	reads.Wait()

	// Earlier snapshots share the maps, so the maps are copied before they are changed.
	asked.DryRuns = lo.Assign(asked.DryRuns)
	asked.Protection = lo.Assign(asked.Protection)
	if len(needs.DryRuns) > 0 {
		o.journal.Record(memory.DryRunAnswered{Instances: needs.DryRuns, Failures: dryRuns, Began: began})
	}
	causes := causesOf(dryRuns)
	for _, id := range needs.DryRuns {
		asked.DryRuns[id] = causes[id]
	}

	causes = causesOf(protections)
	answers := map[string]roster.TerminationProtection{}
	for _, id := range needs.Protection {
		asked.Protection[id] = true
		cause := causes[id]
		read, answered := roster.ProtectionFrom(cause, time.Now())
		if answered {
			answers[id] = read
		} else {
			// A protection that could not be read counts as a dry run without an answer.
			asked.DryRuns[id] = &cloud.Error{Class: cloud.Unknown, Code: cause.Code, Message: cause.Message}
		}
	}
	if len(answers) > 0 {
		o.journal.Record(memory.ProtectionRead{ByInstance: answers})
	}
}

func causesOf(failures []cloud.Failure) map[string]*cloud.Error {
	return lo.SliceToMap(failures, func(f cloud.Failure) (string, *cloud.Error) { return f.Instance, &f.Cause })
}
