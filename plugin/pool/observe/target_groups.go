package observe

import (
	"context"
	"time"

	"github.com/sourcegraph/conc/iter"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
)

// readTargetGroups reads each group apart, and waits only a moment for any.
func (s *Shared) readTargetGroups(ctx context.Context, arns []string, notBefore time.Time) []roster.TargetGroup {
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	return iter.Mapper[string, roster.TargetGroup]{MaxGoroutines: len(arns)}.Map(arns, func(arn *string) roster.TargetGroup {
		return s.readTargetGroup(ctx, *arn, notBefore)
	})
}

func (s *Shared) readTargetGroup(ctx context.Context, arn string, notBefore time.Time) roster.TargetGroup {
	settings := s.targetGroups.of(arn).get(ctx, s.tasks, time.Now().Add(-plan.SettingsLife), func(ctx context.Context) (cloud.TargetGroup, error) {
		return s.clients().Balancers.TargetGroup(ctx, arn)
	})
	g := roster.TargetGroup{TargetGroup: settings.value}
	err, failingSince := settings.err, settings.failingSince
	if g.ARN == "" {
		g.ARN, g.Delay = arn, cloud.DefaultDelay
	} else if g.Unusable == "" && !notFound(err) {
		targets := s.targets.of(arn).get(ctx, s.tasks, notBefore, func(ctx context.Context) ([]cloud.Target, error) {
			return s.clients().Balancers.Targets(ctx, arn)
		})
		g.Targets, g.ReadAt = targets.value, targets.readAt
		err, failingSince = targets.err, targets.failingSince
	}

	switch {
	case err == nil:
	case notFound(err):
		g.Unusable = "it was not found (" + err.Error() + "); name one that exists in this account and region"
	default:
		g.Targets, g.Fault, g.FaultSince = nil, err.Error(), failingSince
	}
	return g
}

func notFound(err error) bool {
	return err != nil && cloud.AsError(err).Code == cloud.CodeTargetGroupNotFound
}
