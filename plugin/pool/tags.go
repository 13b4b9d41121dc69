package pool

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
)

const (
	// tagBudget bounds the tagging after one Status. Names take a call for each
	// instance, and must not keep removals from being finished.
	tagBudget = 5 * time.Second
	// maxTagFailures is where failures stop being about single instances.
	maxTagFailures = 10
)

// writeTags sets the tags that a plan asks for, as far as its budget goes. Any other
// pass interrupts it.
func (p *Pool) writeTags(ctx context.Context, decided *plan.Plan) {
	until, failures := time.Now().Add(tagBudget), 0
	for _, batch := range tagBatches(decided) {
		err := p.tagBatch(ctx, batch)
		if ctx.Err() != nil {
			return
		} else if err != nil {
			failures++
			p.log.once(p.log.Warn, cloud.AsError(err).Code, "cannot tag instances", "error", err)
		}
		if failures == maxTagFailures || time.Now().After(until) || err != nil && cloud.AsError(err).Class == cloud.Throttle {
			return
		}
	}
}

// tagBatches groups the members that need the same tags.
func tagBatches(decided *plan.Plan) [][]*plan.Step {
	untagged := lo.Filter(decided.Steps, func(s *plan.Step, _ int) bool { return len(s.Tags) > 0 })
	return lo.PartitionBy(untagged, func(s *plan.Step) string { return fmt.Sprintf("%q %q", s.Tags, s.VolumeTags) })
}

func (p *Pool) tagBatch(ctx context.Context, batch []*plan.Step) error {
	var instances, volumes []string
	for _, m := range batch {
		instances, volumes = append(instances, m.Instance.ID), append(volumes, m.Instance.Volumes...)
	}
	ec2, tags := p.shared.clients().Cloud, batch[0].Tags
	// Volumes go first, as only an instance's own tags show that any are missing.
	if volumeTags := batch[0].VolumeTags; len(volumeTags) > 0 {
		if err := ec2.Tag(ctx, volumes, volumeTags); err != nil {
			if class := cloud.AsError(err).Class; class == cloud.Throttle || class == cloud.Unknown {
				return err
			}
			p.log.once(p.log.Warn, "", "cannot tag volumes", "error", err)
		}
	}
	if err := ec2.Tag(ctx, instances, tags); err != nil {
		return err
	}
	p.log.tagged(instances, tags)
	p.memory.write(func(w *writes) {
		for _, id := range instances {
			put(&w.tagged, id, w.tagged[id].value.With(slices.Clone(tags)...), time.Now())
		}
	})
	return nil
}
