package observe

import (
	"context"
	"strconv"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool/backend"
	"aws-ec2/plugin/spec"
)

// typesPause is how long EC2 is not asked about a type again after it has answered, or denied the call.
const typesPause = 10 * time.Minute

// Describe reads the instance types and the template versions that a plan needs. Neither ever changes.
// It waits only a moment, as a plan can do without them. It reports whether it has learned of any new one.
func (o *Observer) Describe(ctx context.Context, policy spec.Spec, needs roster.Needs) (learned bool) {
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	s := o.shared
	count := func() int { return len(s.types.known()) + len(s.versionsFor(policy).values()) }
	before := count()

	var reads conc.WaitGroup
	for _, source := range needs.Versions {
		reads.Go(func() { s.readVersion(ctx, policy, source) })
	}
	s.types.follow(ctx, s.tasks, needs.Types, s.readTypes)
	reads.Wait()
	return count() > before
}

// versionsFor returns the caches of template versions for a policy. A policy with patterns also needs their images.
func (s *Shared) versionsFor(policy spec.Spec) *caches[cloud.Template] {
	return lo.Ternary(policy.ByPattern(), &s.versionsWithImages, &s.versions)
}

func (s *Shared) readVersion(ctx context.Context, policy spec.Spec, source cloud.Source) {
	version := strconv.FormatInt(source.Version, 10)
	read := func(ctx context.Context) (cloud.Template, error) {
		return backend.ReadTemplate(ctx, s.clients(), source.Template, version, policy.ByPattern())
	}
	s.versionsFor(policy).of(source.Template+" "+version).get(ctx, s.tasks, time.Time{}, read)
}

func (s *Shared) readTypes(ctx context.Context, names []string) (map[string]cloud.InstanceType, time.Duration, error) {
	found, err := s.clients().Cloud.InstanceTypes(ctx, names)
	byName := lo.KeyBy(found, func(t cloud.InstanceType) string { return t.Name })
	switch {
	case err == nil:
	case cloud.AsError(err).Code == cloud.CodeUnauthorized:
		s.log.WarnOnce("", "may not read the sizes of instance types, "+
			"so a type is known only once one of its nodes has joined; allow ec2:DescribeInstanceTypes", "error", err)
	default:
		s.log.WarnOnce("", "cannot read the sizes of instance types just now", "error", err)
		return byName, 0, err
	}
	return byName, typesPause, err
}
