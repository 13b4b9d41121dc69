package pool

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
)

const (
	// tagBudget bounds how long the tags of one plan go on being written. Names take a
	// call for each instance, so a large pool needs several plans.
	tagBudget = 10 * time.Second
	// maxTagFailures is where failures stop being about single instances.
	maxTagFailures = 10
)

// tagBatch is one call's worth of tags, and before it one for the instances' volumes.
type tagBatch struct {
	instances, volumes []string
	tags, volumeTags   cloud.Tags
}

// startTagging writes a plan's tags beside the loop, so that nothing waits for them.
func (p *Pool) startTagging(decided *plan.Plan) {
	own, operators := tagBatches(decided, true), tagBatches(decided, false)
	if !slices.ContainsFunc(decided.Steps, (*plan.Step).Labels) {
		return
	}
	p.tagging.Store(true)
	p.shared.spawn(func() {
		defer p.tagging.Store(false)
		p.writeNodeRecords(decided)
		p.log.tagged(decided, slices.Concat(p.writeTags(own), p.writeTags(operators)))
	})
}

// writeNodeRecords stores what keeps a group's members. Snapshots show each record as a tag, until the servers have it.
func (p *Pool) writeNodeRecords(decided *plan.Plan) {
	ctx, cancel := context.WithTimeout(p.shared.life, tagBudget)
	defer cancel()
	steps := lo.Filter(decided.Steps, func(s *plan.Step, _ int) bool { return s.NodeRecord != nil })
	iter.Iterator[*plan.Step]{MaxGoroutines: nodeWriters}.ForEach(steps, func(step **plan.Step) {
		s := *step
		if err := p.shared.clients().Cluster.RecordProtections(ctx, s.Node.ID, *s.NodeRecord); err != nil {
			p.log.once(p.log.Warn, "", "cannot record what keeps a node in its meta", "node", s.Node.ID, "error", err)
			return
		}
		p.memory.write(func(w *writes) {
			put(&w.tagged, s.ID(), cloud.Tags{{Key: cloud.TagProtectedBy, Value: *s.NodeRecord}}, time.Now())
		})
	})
}

// tagBatches groups the members that need the same tags. The plugin's own go apart from
// the operator's, as one key that EC2 refuses fails a whole call.
func tagBatches(decided *plan.Plan, own bool) []tagBatch {
	single := lo.FilterMap(decided.Steps, func(s *plan.Step, _ int) (tagBatch, bool) {
		tags := lo.Filter(s.Tags, func(t cloud.Tag, _ int) bool {
			return own == (strings.HasPrefix(t.Key, cloud.TagPrefix) || t.Key == cloud.TagName && !slices.Contains(s.VolumeTags, t))
		})
		return tagBatch{[]string{s.ID()}, s.Instance.Volumes, tags, lo.Ternary(own, nil, s.VolumeTags)}, len(tags) > 0
	})
	alike := lo.PartitionBy(single, func(b tagBatch) string { return fmt.Sprintf("%q %q", b.tags, b.volumeTags) })
	return lo.Map(alike, func(all []tagBatch, _ int) tagBatch {
		instances := lo.FlatMap(all, func(b tagBatch, _ int) []string { return b.instances })
		return tagBatch{instances, lo.FlatMap(all, func(b tagBatch, _ int) []string { return b.volumes }), all[0].tags, all[0].volumeTags}
	})
}

// writeTags goes as far as its budget does, and returns what it wrote.
func (p *Pool) writeTags(batches []tagBatch) (written []tagBatch) {
	ctx, cancel := context.WithTimeout(p.shared.life, passTimeout)
	defer cancel()
	until, failures := time.Now().Add(tagBudget), 0
	for _, batch := range batches {
		err := p.writeBatch(ctx, batch)
		if err == nil {
			written = append(written, batch)
		} else if failures++; ctx.Err() == nil {
			p.log.once(p.log.Warn, cloud.AsError(err).Code, "cannot tag instances", "error", err)
		}
		if ctx.Err() != nil || failures == maxTagFailures || time.Now().After(until) || err != nil && cloud.AsError(err).Class == cloud.Throttle {
			break
		}
	}
	return written
}

func (p *Pool) writeBatch(ctx context.Context, b tagBatch) error {
	ec2 := p.shared.clients().Cloud
	// Volumes go first, as only an instance's own tags show that any are missing.
	if len(b.volumeTags) > 0 {
		if err := ec2.Tag(ctx, b.volumes, b.volumeTags); err != nil {
			if class := cloud.AsError(err).Class; class == cloud.Throttle || class == cloud.Unknown {
				return err
			}
			p.log.once(p.log.Warn, "", "cannot tag volumes", "error", err)
		}
	}
	if err := ec2.Tag(ctx, b.instances, b.tags); err != nil {
		return err
	}
	p.memory.write(func(w *writes) {
		for _, id := range b.instances {
			put(&w.tagged, id, w.tagged[id].value.With(slices.Clone(b.tags)...), time.Now())
		}
	})
	return nil
}
