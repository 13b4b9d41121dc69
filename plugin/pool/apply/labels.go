package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/scaleutils/nomad"
)

const (
	// labelBudget bounds how long one kind of label goes on being written. Names take a
	// call for each instance, so a large pool needs several plans.
	labelBudget = 10 * time.Second
	// labelTimeout ends a call that hangs.
	labelTimeout = 10 * time.Minute
	// maxTagFailures is how many failed calls end the tagging. So many are unlikely to be about single instances.
	maxTagFailures = 10
)

// Labelling reports whether the labels of a plan are being written.
func (a *Applier) Labelling() bool { return a.labelling.Load() }

// Label writes the steps' tags and meta in the background, so that nothing waits for them.
func (a *Applier) Label(steps []op.Step) {
	steps = lo.Filter(steps, func(s op.Step, _ int) bool { return len(op.In(op.Labels, s.Ops)) > 0 })
	if len(steps) == 0 {
		return
	}
	a.labelling.Store(true)
	a.tasks.Go(func() {
		defer a.labelling.Store(false)
		a.recordInMeta(steps)
		// The operator's tags have a budget of their own, so that a key which EC2 refuses holds up no other.
		operatorCalls, ownCalls := lo.FilterReject(tagCalls(steps), func(c tagCall, _ int) bool { return c.Operators })
		ownTagged := a.tagAll(ownCalls)
		operatorTagged := a.tagAll(operatorCalls)
		a.record(memory.TaggingEnded{Calls: slices.Concat(ownTagged, operatorTagged)})
	})
}

// recordInMeta writes what protects each node into that node's meta.
func (a *Applier) recordInMeta(steps []op.Step) {
	ctx, cancel := context.WithTimeout(a.tasks.Life, labelBudget)
	defer cancel()
	iter.Iterator[op.Step]{MaxGoroutines: writers}.ForEach(steps, func(step *op.Step) {
		for _, o := range op.All[op.RecordInMeta](step.Ops) {
			err := a.clients().Cluster.SetMeta(ctx, o.Node, nomad.ProtectedByMeta, o.Text)
			a.record(memory.RecordedInMeta{Instance: step.Instance, RecordInMeta: o, Err: err})
		}
	})
}

// tagCall sets the same tags on several instances. Its Volumes are the volumes of all those instances.
type tagCall struct {
	op.Tag
	instances []op.Subject
}

// tagCalls merges the operations that set the same tags into one call each.
func tagCalls(steps []op.Step) (calls []tagCall) {
	byTags := map[string]int{}
	for _, step := range steps {
		for _, o := range op.All[op.Tag](step.Ops) {
			key := fmt.Sprintf("%q", o.Tags)
			if !lo.HasKey(byTags, key) {
				byTags[key] = len(calls)
				calls = append(calls, tagCall{Tag: op.Tag{Tags: o.Tags, Operators: o.Operators}})
			}
			call := &calls[byTags[key]]
			call.instances = append(call.instances, step.Subject)
			call.Volumes = append(call.Volumes, o.Volumes...)
		}
	}
	return calls
}

// tagAll makes the calls until labelBudget is spent, EC2 throttles, or too many fail. It returns those that succeeded.
func (a *Applier) tagAll(calls []tagCall) (succeeded []memory.Tagged) {
	ctx, cancel := context.WithTimeout(a.tasks.Life, labelTimeout)
	defer cancel()
	until := time.Now().Add(labelBudget)
	failures := 0
	for _, call := range calls {
		answer := a.tag(ctx, call)
		if ctx.Err() != nil {
			break
		}
		a.record(answer)
		if answer.Err == nil {
			succeeded = append(succeeded, answer)
		} else {
			failures++
		}
		throttled := answer.Err != nil && cloud.AsError(answer.Err).Class == cloud.Throttle
		if throttled || failures == maxTagFailures || time.Now().After(until) {
			break
		}
	}
	return succeeded
}

// tag tags the volumes before the instances. A plan sees only an instance's own tags,
// so it would not notice that the volumes of a tagged instance lack theirs.
func (a *Applier) tag(ctx context.Context, call tagCall) memory.Tagged {
	answer := memory.Tagged{Instances: call.instances, Tags: call.Tags}
	ec2 := a.clients().Cloud
	if len(call.Volumes) > 0 {
		err := ec2.Tag(ctx, call.Volumes, call.Tags)
		if err != nil && cloud.AsError(err).FailsEveryCall() {
			answer.Err = err
			return answer
		}
		answer.VolumesErr = err
	}
	ids := lo.Map(call.instances, func(s op.Subject, _ int) string { return s.Instance })
	answer.Err = ec2.Tag(ctx, ids, call.Tags)
	return answer
}
