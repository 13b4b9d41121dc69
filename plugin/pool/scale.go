package pool

import (
	"errors"
	"fmt"

	"github.com/hashicorp/nomad-autoscaler/sdk"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/spec"
)

// scaleCall is a call of Scale that waits for the loop.
type scaleCall struct {
	pass *pass
	done chan scaleReply
}

type scaleReply struct {
	outcome
	err error
}

// Scale brings the pool to count. It returns once the instances are launched or
// the drains have begun. If it has good reason to change nothing, it returns the
// SDK's no-op error, which spares the policy its cooldown.
func (p *Pool) Scale(s spec.Spec, count int) error {
	goal := plan.Goal{Scale: true, Count: count, Upkeep: p.memory.settled(s)}
	if told := p.told.Swap(nil); told != nil {
		goal.GrowOnly = count > *told
	}
	call := &scaleCall{p.newPass(s, goal), make(chan scaleReply, 1)}
	call.pass.answer = p.steering()
	for queue := p.scales; ; queue = nil {
		select {
		case queue <- call:
		case <-p.shared.life.Done():
			return errors.New("the plugin is shutting down, or was given another region")
		case done := <-call.done:
			if done.last == nil || s.DryRun || count == done.from || goal.GrowOnly && count < done.from {
				return done.err
			}
			return p.scaleResult(done, count)
		}
	}
}

// scaleResult tells the agent how far the count moved, and why no further.
func (p *Pool) scaleResult(done scaleReply, count int) error {
	from, decided, what, verb := done.from, done.verdict, "scale-out", "added"
	if count < from {
		what, verb = "scale-in", "began to remove"
	}
	if done.err != nil {
		done.failures = append(done.failures, done.err)
	}
	short, wanted := decided.Shortfall, max(count-from, from-count)
	if short.Set() && decided.HeldBack {
		p.log.heldBack(what, decided)
	}
	if short.Set() && (!decided.HeldBack || count > from && done.progress > 0) {
		done.failures = append(done.failures, errors.New(short.Text()))
	}
	switch {
	case len(done.failures) > 0 && (done.progress < wanted || count > from):
		return fmt.Errorf("%s %d of %d instances: %w", verb, done.progress, wanted, spec.Combine(done.failures))
	case done.progress == 0 && short.Set():
		return sdk.NewTargetScalingNoOpError("%s from %d to %d is held back: %s", what, from, count, short.Text())
	}
	return nil
}
