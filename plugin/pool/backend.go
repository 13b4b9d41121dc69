package pool

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

// backend is what holds a pool's instances. The planner learns what it can do from the snapshot.
type backend interface {
	// observe fills in AWS's part of a snapshot. It fails only if the instances are not known.
	observe(ctx context.Context, f freshness, seen *roster.Snapshot) error
	// relist replaces only the instances.
	relist(ctx context.Context, seen *roster.Snapshot) error
	// watched returns those of the instances whose notices are to be read from EC2.
	watched(instances []cloud.Instance) []cloud.Instance
	describeTypes(ctx context.Context, names []string)
	// canTerminate is a dry run of terminate.
	canTerminate(ctx context.Context, ids []string) []cloud.Failure
	terminate(ctx context.Context, steps []*plan.Step) []cloud.Failure
	// launch makes the launches of a pass's plan, with calls that run under writing. It reports whether another plan is called for.
	launch(ctx, writing context.Context, a *pass) (again bool)
}

func (p *Pool) backend(s spec.Spec) backend {
	if s.Group != "" {
		return groupBackend{p, s}
	}
	return ownBackend{p, s}
}

// ownBackend is instances that the plugin launches itself, and finds by their tag.
type ownBackend struct {
	*Pool
	spec spec.Spec
}

func (b ownBackend) observe(ctx context.Context, f freshness, seen *roster.Snapshot) error {
	return b.observeEC2(ctx, b.spec, f, seen)
}

func (b ownBackend) relist(ctx context.Context, seen *roster.Snapshot) (err error) {
	seen.Instances, err = b.list(ctx, b.spec, time.Now())
	return err
}

func (ownBackend) watched(instances []cloud.Instance) []cloud.Instance { return instances }

func (b ownBackend) describeTypes(ctx context.Context, names []string) {
	b.shared.describeTypes(ctx, names)
}

func (b ownBackend) canTerminate(ctx context.Context, ids []string) []cloud.Failure {
	return b.shared.clients().Cloud.CanTerminate(ctx, ids)
}

func (b ownBackend) terminate(ctx context.Context, steps []*plan.Step) []cloud.Failure {
	failures := b.shared.clients().Cloud.Terminate(ctx, lo.Map(steps, func(s *plan.Step, _ int) string { return s.ID() }))
	for _, s := range steps {
		if !slices.ContainsFunc(failures, func(f cloud.Failure) bool { return f.Instance == s.ID() }) {
			b.memory.write(func(w *writes) { put(&w.terminated, s.ID(), s.Instance, time.Now()) })
		}
	}
	return failures
}

func (ownBackend) launch(ctx, writing context.Context, a *pass) bool { return a.launch(ctx, writing) }
