package pool

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/nomad-autoscaler/sdk"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/spec"
)

var errClosed = errors.New("the plugin is shutting down, or was given another region")

// scaleCall is a call of Scale that waits for the loop.
type scaleCall struct {
	pass *pass
	done chan scaleReply
}

type scaleReply struct {
	outcome outcome
	err     error
}

// reply ends the call, unless it has been ended already.
func (c *scaleCall) reply(o outcome, err error) {
	select {
	case c.done <- scaleReply{o, err}:
	default:
	}
}

// Scale brings the pool to count. It returns once the instances are launched or
// the drains have begun. If it has good reason to change nothing, it returns the
// SDK's no-op error, which spares the policy its cooldown.
func (p *Pool) Scale(s spec.Spec, count int) error {
	goal := plan.Goal{Scale: true, Count: count, Upkeep: p.policies.settled(s, time.Now())}
	// If the agent means to grow the count that it was given, a pool that has grown further since must not shrink.
	reported := p.reportedCount.Swap(nil)
	if reported != nil {
		goal.GrowOnly = count > *reported
	}
	call := &scaleCall{
		pass: &pass{driver: p.driver, spec: s, goal: goal, answer: p.steering()},
		done: make(chan scaleReply, 1),
	}

	closed := p.shared.tasks.Life.Done()
	select {
	case p.inbox.scales <- call:
	case <-closed:
		return errClosed
	}
	select {
	case reply := <-call.done:
		o := reply.outcome
		nothingToMove := count == o.from || goal.GrowOnly && count < o.from
		if o.last == nil || s.DryRun || nothingToMove {
			return reply.err
		}
		return p.scaleResult(o, reply.err, count)
	case <-closed:
		return errClosed
	}
}

// scaleResult tells the agent how far the count moved, and why no further.
func (p *Pool) scaleResult(o outcome, err error, count int) error {
	growing := count > o.from
	what, verb := "scale-out", "added"
	wanted := count - o.from
	if !growing {
		what, verb = "scale-in", "began to remove"
		wanted = o.from - count
	}

	failures := o.failures
	if err != nil {
		failures = append(failures, err)
	}
	shortfall := o.verdict.Shortfall
	if shortfall.Set() && o.verdict.HeldBack {
		p.driver.journal.Log.HeldBack(what, o.verdict)
	}
	grewInPart := growing && o.progress > 0
	if shortfall.Set() && (!o.verdict.HeldBack || grewInPart) {
		failures = append(failures, errors.New(shortfall.Text()))
	}

	switch {
	case len(failures) > 0 && (o.progress < wanted || growing):
		return fmt.Errorf("%s %d of %d instances: %w", verb, o.progress, wanted, spec.Combine(failures))
	case o.progress == 0 && shortfall.Set():
		return sdk.NewTargetScalingNoOpError("%s from %d to %d is held back: %s", what, o.from, count, shortfall.Text())
	}
	return nil
}
