package apply

import (
	"context"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"

	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/op"
)

// targetsWait is how long a load balancer that hangs can hold up a pass.
const targetsWait = 4 * time.Second

// targets registers and deregisters the steps' instances. All of its calls run side by side.
func (r *run) targets(ctx context.Context, steps []op.Step) {
	calls := r.targetCalls(steps)
	ctx, cancel := context.WithTimeout(ctx, targetsWait)
	defer cancel()
	sideBySide := iter.Iterator[memory.TargetsWritten]{MaxGoroutines: len(calls)}
	sideBySide.ForEach(calls, func(call *memory.TargetsWritten) {
		balancers := r.applier.clients().Balancers
		if call.Register {
			call.Failures = balancers.Register(ctx, call.TargetGroup, call.Targets)
		} else {
			call.Failures = balancers.Deregister(ctx, call.TargetGroup, call.Targets)
		}
		r.applier.record(*call)
		if len(call.Failures) < len(call.Instances) {
			r.note(0, nil)
		}
	})
}

// targetCalls merges the steps' operations into one call for each target group and direction.
func (r *run) targetCalls(steps []op.Step) []memory.TargetsWritten {
	type direction struct {
		arn      string
		register bool
	}
	calls := map[direction]memory.TargetsWritten{}
	add := func(step op.Step, o op.Register, register bool) {
		key := direction{o.TargetGroup.ARN, register}
		call := calls[key]
		call.TargetGroup = key.arn
		call.Register = register
		call.Instances = append(call.Instances, step.Subject)
		call.Targets = append(call.Targets, o.Targets...)
		calls[key] = call
	}
	for _, step := range steps {
		if r.failed[step.Instance] {
			continue
		}
		for _, o := range op.All[op.Register](step.Ops) {
			add(step, o, true)
		}
		for _, o := range op.All[op.Deregister](step.Ops) {
			add(step, op.Register(o), false)
		}
	}
	return lo.Values(calls)
}
