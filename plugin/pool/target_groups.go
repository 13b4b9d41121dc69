package pool

import (
	"cmp"
	"context"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
)

// targetWriteLife is how long a write is remembered. It outlasts the longest delay.
const targetWriteLife = 2 * time.Hour

// observeTargetGroups reads each group apart, and waits only a moment for any.
func (p *Pool) observeTargetGroups(ctx context.Context, arns []string, notBefore time.Time) []roster.TargetGroup {
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	shared := p.shared
	return iter.Mapper[string, roster.TargetGroup]{MaxGoroutines: len(arns)}.Map(arns, func(arn *string) roster.TargetGroup {
		settings, err := shared.targetGroups.of(*arn).get(ctx, shared, time.Now().Add(-settingsLife), func(ctx context.Context) (cloud.TargetGroup, error) {
			return shared.clients().Balancers.TargetGroup(ctx, *arn)
		})
		g := roster.TargetGroup{TargetGroup: settings}
		if settings.ARN == "" {
			g.ARN, g.Delay = *arn, cloud.DefaultDelay
		} else if settings.Unusable == "" && !gone(err) {
			var read dated[[]cloud.Target]
			read, err = shared.targets.of(*arn).get(ctx, shared, notBefore, func(ctx context.Context) (dated[[]cloud.Target], error) {
				began := time.Now()
				targets, err := shared.clients().Balancers.Targets(ctx, *arn)
				return dated[[]cloud.Target]{targets, began}, err
			})
			g.Targets, g.ReadAt = read.value, read.at
		}
		switch {
		case err == nil:
		case gone(err):
			g.Unusable = "it was not found (" + err.Error() + "); name one that exists in this account and region"
		default:
			g.Targets, g.Fault = nil, err.Error()
		}
		g.FaultSince = p.memory.targetFaultSince(*arn, g.Fault != "")
		return g
	})
}

func gone(err error) bool {
	return err != nil && cloud.AsError(err).Code == cloud.CodeTargetGroupNotFound
}

// targetFaultSince notes how a read of a group went, and returns since when all have failed.
func (m *memory) targetFaultSince(arn string, failed bool) time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	since := lo.Ternary(failed, cmp.Or(m.targetFaults[arn], time.Now()), time.Time{})
	m.targetFaults = lo.Assign(m.targetFaults, map[string]time.Time{arn: since})
	return since
}

// changeTargets makes one call for each group and direction. A load balancer that hangs holds the
// pass up for a moment, and then its writes pause.
func (a *pass) changeTargets(ctx context.Context) {
	type batch struct {
		arn      string
		register bool
	}
	batches := map[batch][]cloud.Target{}
	for _, s := range a.last.Steps {
		if a.unwritten[s] {
			continue
		}
		add := func(b batch, ports []int) {
			batches[b] = append(batches[b], lo.Map(ports, func(port, _ int) cloud.Target { return cloud.Target{Instance: s.ID(), Port: port} })...)
		}
		for _, t := range s.Join {
			add(batch{t.Group.ARN, true}, lo.CoalesceSliceOrEmpty(t.Former, []int{t.Group.Port}))
		}
		for _, t := range s.Leave {
			add(batch{t.Group.ARN, false}, t.Ports)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 2*briefWait)
	defer cancel()
	iter.Iterator[batch]{MaxGoroutines: len(batches)}.ForEach(lo.Keys(batches), func(b *batch) {
		failures := lo.Ternary(b.register, Balancers.Register, Balancers.Deregister)(a.shared.clients().Balancers, ctx, b.arn, batches[*b])
		causes := lo.SliceToMap(failures, func(f cloud.Failure) (string, string) { return f.Instance, f.Cause.Error() })
		ids := lo.UniqMap(batches[*b], func(t cloud.Target, _ int) string { return t.Instance })
		a.memory.noteTargetWrites(b.arn, batches[*b], b.register, causes)
		if done := lo.Without(ids, lo.Keys(causes)...); len(done) > 0 {
			a.note(0, nil)
			a.log.targetsChanged(a.last, b.arn, done, b.register)
		}
	})
}

func (m *memory) noteTargetWrites(arn string, targets []cloud.Target, register bool, causes map[string]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// The map is replaced and never changed, so snapshots share it.
	writes := lo.PickBy(m.targetWrites, func(_ roster.TargetID, w roster.TargetWrite) bool { return time.Since(w.At) < targetWriteLife })
	for id, ports := range lo.GroupByMap(targets, func(t cloud.Target) (string, int) { return t.Instance, t.Port }) {
		key, write := roster.TargetID{Group: arn, Instance: id}, roster.TargetWrite{Register: register, At: time.Now(), Ports: ports, Cause: causes[id]}
		last := lo.Ternary(writes[key].Register == register, writes[key], roster.TargetWrite{})
		if write.First = cmp.Or(last.First, write.At); write.Cause != "" {
			write.Failures = 1 + last.Failures
		}
		writes[key] = write
	}
	m.targetWrites = writes
}

// writeRecord sets an instance's removal tag, and has snapshots show it until EC2 does.
func (a *pass) writeRecord(ctx context.Context, s *plan.Step) error {
	if s.NewRecord.Reason == "" {
		return nil
	}
	err := a.shared.clients().Cloud.Tag(ctx, []string{s.ID()}, cloud.Tags{s.NewRecord.Tag()})
	if err == nil {
		a.memory.write(func(w *writes) { put(&w.recorded, s.ID(), s.NewRecord, time.Now()) })
	}
	return err
}
