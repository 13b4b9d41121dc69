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

// askAboutTerminating makes a plan's dry runs, and beside them reads the termination protection that it needs.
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

	// Snapshots share the maps, so they are replaced.
	asked.DryRuns, asked.Protection = lo.Assign(asked.DryRuns), lo.Assign(asked.Protection)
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
		if read, answered := roster.ProtectionFrom(causes[id], time.Now()); answered {
			answers[id] = read
		} else {
			asked.DryRuns[id] = &cloud.Error{Class: cloud.Unknown, Code: causes[id].Code, Message: causes[id].Message}
		}
	}
	if len(answers) > 0 {
		o.journal.Record(memory.ProtectionRead{ByInstance: answers})
	}
}

func causesOf(failures []cloud.Failure) map[string]*cloud.Error {
	return lo.SliceToMap(failures, func(f cloud.Failure) (string, *cloud.Error) { return f.Instance, &f.Cause })
}
