package observe

import (
	"context"
	"time"

	"github.com/sourcegraph/conc/iter"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
)

// readTargetGroups reads the target groups side by side, and waits at most briefWait for them.
func (s *Shared) readTargetGroups(ctx context.Context, arns []string, notBefore time.Time) []roster.TargetGroup {
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	sideBySide := iter.Mapper[string, roster.TargetGroup]{MaxGoroutines: len(arns)}
	return sideBySide.Map(arns, func(arn *string) roster.TargetGroup {
		return s.readTargetGroup(ctx, *arn, notBefore)
	})
}

// readTargetGroup reads a target group's settings, and then its targets if the group can be used.
func (s *Shared) readTargetGroup(ctx context.Context, arn string, notBefore time.Time) roster.TargetGroup {
	readSettings := func(ctx context.Context) (cloud.TargetGroup, error) {
		return s.clients().Balancers.TargetGroup(ctx, arn)
	}
	settings := s.targetGroups.of(arn).get(ctx, s.tasks, time.Now().Add(-plan.SettingsLife), readSettings)
	g := roster.TargetGroup{TargetGroup: settings.value}
	err := settings.err
	failingSince := settings.failingSince
	if g.ARN == "" {
		// The settings have never been read.
		g.ARN = arn
		g.Delay = cloud.DefaultDelay
	} else if g.Unusable == "" && !notFound(err) {
		targets := s.targets.of(arn).get(ctx, s.tasks, notBefore, func(ctx context.Context) ([]cloud.Target, error) {
			return s.clients().Balancers.Targets(ctx, arn)
		})
		g.Targets = targets.value
		g.ReadAt = targets.readAt
		err = targets.err
		failingSince = targets.failingSince
	}

	switch {
	case err == nil:
	case notFound(err):
		g.Unusable = "it was not found (" + err.Error() + "); name one that exists in this account and region"
	default:
		g.Targets = nil
		g.Fault = err.Error()
		g.FaultSince = failingSince
	}
	return g
}

func notFound(err error) bool {
	return err != nil && cloud.AsError(err).Code == cloud.CodeTargetGroupNotFound
}
