package apply

import (
	"context"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"

	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/op"
)

// targetsWait is how long a load balancer that hangs holds a pass up. Its writes then pause.
const targetsWait = 4 * time.Second

// targets makes one call for each target group and direction.
func (r *run) targets(ctx context.Context, steps []op.Step) {
	type direction struct {
		arn      string
		register bool
	}
	calls := map[direction]*memory.TargetsWritten{}
	add := func(step op.Step, o op.Register, register bool) {
		key := direction{o.TargetGroup.ARN, register}
		if calls[key] == nil {
			calls[key] = &memory.TargetsWritten{TargetGroup: key.arn, Register: register}
		}
		calls[key].Instances = append(calls[key].Instances, step.Subject)
		calls[key].Targets = append(calls[key].Targets, o.Targets...)
	}
	for _, step := range steps {
		if r.stopped[step.Instance] {
			continue
		}
		for _, o := range op.All[op.Register](step.Ops) {
			add(step, o, true)
		}
		for _, o := range op.All[op.Deregister](step.Ops) {
			add(step, op.Register(o), false)
		}
	}

	ctx, cancel := context.WithTimeout(ctx, targetsWait)
	defer cancel()
	all := lo.Map(lo.Values(calls), func(call *memory.TargetsWritten, _ int) memory.TargetsWritten { return *call })
	iter.Iterator[memory.TargetsWritten]{MaxGoroutines: len(all)}.ForEach(all, func(call *memory.TargetsWritten) {
		balancers := r.applier.clients().Balancers
		send := lo.Ternary(call.Register, balancers.Register, balancers.Deregister)
		call.Failures = send(ctx, call.TargetGroup, call.Targets)
		r.applier.record(*call)
		if len(call.Failures) < len(call.Instances) {
			r.note(0, nil)
		}
	})
}
