package apply

import (
	"context"
	"errors"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool/backend"
)

// launches stops at the first launch that falls short, since what EC2 answered may rule out the others too.
// No launch begins after ctx has ended. The calls themselves run under writing, which ends later.
func (r *run) launches(ctx, writing context.Context, steps []op.Step) {
	for _, step := range steps {
		for _, operation := range op.In(op.Launches, step.Ops) {
			if ctx.Err() != nil || r.result.Short {
				r.result.Short = true
				return
			}
			switch o := operation.(type) {
			case op.Launch:
				r.launch(writing, step, o)
			case op.Resize:
				r.resize(writing, step, o)
			}
		}
	}
}

func (r *run) launch(ctx context.Context, step op.Step, o op.Launch) {
	request := o.Launch
	r.applier.record(memory.LaunchSent{Launch: request})
	outcome, err := r.applier.clients().Cloud.Launch(ctx, request)
	if o.Repeat && ctx.Err() != nil && err != nil {
		return // The repeat was cut off, so its error says nothing about the launch.
	}
	answer := roster.LaunchAnswer{Launch: request, Repeat: o.Repeat, Outcome: outcome, At: time.Now()}
	if err != nil {
		answer.Err = new(cloud.AsError(err))
	}
	r.applier.record(memory.LaunchAnswered{Step: step, Answer: answer})

	counted := answer.Counted()
	replaces := request.Tags.Get(cloud.TagReplaces) != ""
	switch {
	case o.Repeat && !replaces:
		r.result.NotStarted += request.Count - counted
	case !o.Repeat && counted > 0:
		r.note(min(step.Effect, counted), nil)
	}
	r.result.Short = answer.Short() && !o.Repeat
}

func (r *run) resize(ctx context.Context, step op.Step, o op.Resize) {
	err := backend.Resize(ctx, r.applier.clients(), o)
	if errors.Is(err, op.ErrChanged) {
		r.result.Stale = true
		return
	}
	r.applier.record(memory.Resized{Step: step, Resize: o, Err: err})
	r.note(step.Effect, err)
}
