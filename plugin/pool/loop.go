package pool

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/spec"
)

// A removal is looked at soon after a change, and less often while nothing happens.
const (
	minPause = 500 * time.Millisecond
	maxPause = 5 * time.Second
	// maxCostlyPause is for removals whose services are large.
	maxCostlyPause = 10 * time.Second
	// idleFactor keeps the loop from spending most of its time reading.
	idleFactor = 3
	// noticeLife is how long EC2 lets a spot instance run on.
	noticeLife = 2 * time.Minute
)

// tick is a call of Status, with the plan that it made from what it read.
type tick struct {
	spec    spec.Spec
	preview *plan.Plan
}

// urgency orders the kinds of pass. A more urgent one interrupts the one that runs.
type urgency int

const (
	forUpkeep urgency = iota
	forScale
	forNotices
)

// loop runs a pool's passes, one at a time. Only its own goroutine touches its fields.
type loop struct {
	*Pool
	// spec is the policy of the last call.
	spec spec.Spec

	// What is to be done, the most urgent first. upkeep is the goal of the next pass of
	// that kind, and due is true if that pass is to begin now.
	notices bool
	waiting []*scaleCall
	upkeep  plan.Goal
	due     bool

	// noticesAgain has a notice looked at once more, unless noticesEnd has passed.
	noticesAgain <-chan time.Time
	noticesEnd   time.Time

	// hookLook has a group read for members that wait on its hook, when Status is slow to come.
	hookLook <-chan time.Time

	// finishing is true while a removal may be under way. timer then has it looked at.
	finishing bool
	pause     time.Duration
	timer     <-chan time.Time
	reads     readBackoff

	// running is nil between passes.
	running   *pass
	urgency   urgency
	interrupt context.CancelFunc
	ended     chan error
}

func (l *loop) run() {
	l.ended = make(chan error, 1)
	for {
		select {
		case <-l.shared.life.Done():
			return
		case <-l.noticed:
			l.notices, l.noticesEnd = l.mayAnswerNotices(), time.Now().Add(noticeLife)
		case <-l.noticesAgain:
			l.notices = l.mayAnswerNotices()
		case <-l.hookLook:
			if _, live := l.LastStatus(); live && l.memory.settled(l.spec) {
				l.due, l.upkeep.Upkeep = true, true
				l.watchHook()
			}
		case call := <-l.scales:
			l.waiting = append(l.waiting, call)
		case t := <-l.ticks:
			l.onTick(t)
		case <-l.timer:
			l.due = true
		case err := <-l.ended:
			l.onEnd(err)
		}
		l.next()
	}
}

func (l *loop) mayAnswerNotices() bool { return l.spec.Pool != "" && !l.memory.clashing() }

func (l *loop) watchHook() {
	if l.hookLook = nil; l.spec.Hook != "" {
		l.hookLook = time.After(listingLife)
	}
}

// onTick asks for upkeep if the preview shows a need. While removals are being finished,
// upkeep that is not pressing rides on the next look at them.
func (l *loop) onTick(t tick) {
	l.spec, l.upkeep = t.spec, t.preview.Goal
	l.watchHook()
	needsLook := t.preview.Unfinished() || len(t.preview.NeedsWorkOn) > 0
	switch pressing := t.preview.Changes() || t.preview.NeedsWork && l.reads.over() || len(t.preview.NeedsProtection) > 0 || l.memory.hasUnsettled(); {
	case pressing || needsLook && !l.finishing:
		l.due = true
	case !l.finishing && !l.due:
		l.upkeep = plan.Goal{}
		l.log.kept(t.preview)
	}
}

// next starts the most urgent pass, or interrupts a less urgent one for it.
func (l *loop) next() {
	for l.running == nil && len(l.waiting) > 0 && l.reads.answers(l.waiting[0]) {
		l.waiting = l.waiting[1:]
	}
	switch {
	case l.running != nil:
		if l.notices && l.urgency < forNotices || len(l.waiting) > 0 && l.urgency < forScale {
			l.interrupt()
		}
	case l.notices:
		l.notices = false
		l.start(forNotices, l.newPass(l.spec, plan.Goal{NoticesOnly: true}))
	case len(l.waiting) > 0:
		call := l.waiting[0]
		// Where the work is sure to be needed, it is read beside EC2 and not after.
		call.pass.allWork = call.pass.allWork || call.pass.goal.Count < l.memory.lastCount() && !call.pass.goal.GrowOnly && !l.finishing
		l.start(forScale, call.pass)
	case l.due:
		p := l.newPass(l.spec, l.upkeep)
		l.due, l.upkeep, p.noAllWork = false, plan.Goal{}, !l.reads.over()
		l.start(forUpkeep, p)
	}
}

func (l *loop) start(u urgency, p *pass) {
	ctx, cancel := context.WithTimeout(l.shared.life, passTimeout)
	l.running, l.urgency, l.interrupt, l.timer = p, u, cancel, nil
	l.shared.spawn(func() {
		defer cancel()
		var err error
		if caught := l.shared.survive(func() { err = p.run(ctx) }); caught != nil {
			err = caught
		} else if errors.Is(ctx.Err(), context.Canceled) && !p.complete {
			err = errInterrupted
		}
		l.ended <- err
	})
}

func (l *loop) onEnd(err error) {
	p := l.running
	l.running = nil
	l.reads.note(p)
	switch interrupted := errors.Is(err, errInterrupted); {
	case l.urgency == forScale && !interrupted:
		l.reads.reply(l.waiting[0], err)
		if l.waiting = l.waiting[1:]; l.spec.Pool == "" {
			l.spec = p.spec
		}
	case l.urgency == forNotices, interrupted && l.urgency == forUpkeep:
		// Upkeep sees to what that pass left out.
		l.due, l.upkeep.Upkeep = true, l.upkeep.Upkeep || p.goal != plan.Goal{} && l.memory.settled(l.spec)
	case err != nil && !interrupted:
		l.log.once(l.log.Warn, "", "upkeep failed, and is tried again", "error", err)
	}
	if l.urgency == forNotices && (err != nil || !p.spec.DryRun && p.last.Changes()) && time.Now().Before(l.noticesEnd) {
		l.noticesAgain = time.After(maxPause)
	}
	if p.last != nil && !p.spec.DryRun {
		l.finishing = p.last.Unfinished() || l.finishing && (err != nil || p.goal.NoticesOnly)
	}
	longest := lo.Ternary(p.allocsWatched >= largeCluster, maxCostlyPause, maxPause)
	if l.pause = min(max(l.pause*3/2, minPause), longest); p.wrote {
		l.pause = minPause
	}
	if l.finishing {
		l.timer = time.After(max(l.pause, min(idleFactor*time.Since(p.began), maxPause)))
	}
}
