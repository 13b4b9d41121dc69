package pool

import (
	"context"
	"time"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/spec"
)

// The finisher looks soon after a change, and less often while nothing happens.
const (
	minPause = 500 * time.Millisecond
	maxPause = 5 * time.Second
	// idleFactor keeps it from spending most of its time reading a large cluster.
	idleFactor = 3
)

// keepFinishing makes sure that removals are seen through, whether or not the
// agent calls again. The caller holds p.acting.
func (p *Pool) keepFinishing(s spec.Spec, progress bool) {
	if !p.finishing {
		p.finishing = true
		p.spawn(func() { p.finishAll(s) })
	} else if progress {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

func (p *Pool) finishAll(s spec.Spec) {
	pause, idle := minPause, time.Duration(0)
	for done := false; !done; {
		select {
		case <-p.life.Done():
			return
		case <-p.wake:
			pause = minPause
			continue
		case <-time.After(max(pause, idle)):
		}
		p.survive(func() { done, idle = p.finishOnce(p.policies.latest(s)) })
		pause = min(pause*3/2, maxPause)
	}
}

// finishOnce reports whether no removal is left, and how long to idle if one is.
func (p *Pool) finishOnce(s spec.Spec) (done bool, idle time.Duration) {
	ctx, cancel := context.WithTimeout(p.life, actionTimeout)
	defer cancel()
	if p.acting.Acquire(ctx, 1) != nil {
		return false, 0
	}
	defer p.acting.Release(1)
	a := p.newAction(s, plan.Goal{})
	if err := a.run(ctx); err != nil {
		p.log.once(p.log.Warn, "", "cannot finish removals just now", "error", err)
		return false, 0
	}
	p.finishing = a.last.Unfinished()
	return !p.finishing, min(idleFactor*time.Since(a.began), maxPause)
}
