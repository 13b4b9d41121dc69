package pool

import (
	"context"
	"errors"
	"time"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/pool/background"
	"aws-ec2/plugin/spec"
)

// While a removal is under way, the loop runs a pass soon after each write, and less often while nothing happens.
const (
	minPause = 500 * time.Millisecond
	maxPause = 5 * time.Second
	// maxCostlyPause replaces maxPause when the removals need many allocations to be read.
	maxCostlyPause = 10 * time.Second
	// idleFactor stretches a pause to this many times the length of the last pass, up to maxPause.
	// That keeps the loop from spending most of its time reading.
	idleFactor = 3

	// noticeLife is how long EC2 lets a spot instance run after its interruption notice.
	noticeLife = 2 * time.Minute
)

var errInterrupted = errors.New("interrupted for something more urgent")

// inbox is how the agent's calls reach the loop.
type inbox struct {
	scales chan *scaleCall
	ticks  chan tick
}

// tick is a call of Status, with the plan that Status made from what it read.
type tick struct {
	spec    spec.Spec
	preview *plan.Plan
}

// urgency orders the kinds of pass. A more urgent pass interrupts the pass that is running.
type urgency int

const (
	forUpkeep urgency = iota
	forScale
	forNotices
)

// running is a pass under way.
type running struct {
	pass      *pass
	urgency   urgency
	interrupt context.CancelFunc
	ended     chan error
}

// loop runs a pool's passes, one at a time. Only its own goroutine touches its fields.
type loop struct {
	driver     driver
	tasks      *background.Tasks
	policies   *policyWatch
	inbox      inbox
	lastStatus func() (at time.Time, live bool)

	// spec is the policy of the last Status. Before the first Status, it is the policy of the first Scale.
	spec spec.Spec
	// current has a nil pass between passes.
	current running

	// These fields are the passes that are due, the most urgent first.
	noticesDue bool
	waiting    []*scaleCall
	upkeepDue  bool
	// upkeep is the goal of the next pass of upkeep.
	upkeep plan.Goal

	// noticesAgain repeats a pass for notices that failed or made changes. No repeat is set after noticesEnd.
	noticesAgain <-chan time.Time
	noticesEnd   time.Time
	// hookLook starts upkeep when Status is slow to come, to find the group's members that wait on its lifecycle hook.
	hookLook <-chan time.Time
	// finishing is true while a removal may be under way. nextLook then starts upkeep after each pause.
	finishing bool
	pause     time.Duration
	nextLook  <-chan time.Time

	reads readBackoff
}

// runForGood runs the loop again after a panic, as every later call of the agent depends on it.
func (l *loop) runForGood() {
	for {
		err := l.tasks.Survive(l.run)
		if err == nil {
			return
		}
		if l.current.pass != nil {
			l.current.interrupt()
			<-l.current.ended
		}
		for _, call := range l.waiting {
			call.reply(outcome{}, err)
		}
		l.current = running{}
		l.waiting = nil
		l.noticesDue = false
		l.upkeepDue = false
		l.nextLook = time.After(maxPause)
	}
}

func (l *loop) run() {
	for {
		select {
		case <-l.tasks.Life.Done():
			return
		case <-l.driver.observer.Noticed:
			l.noticesDue = l.mayAnswerNotices()
			l.noticesEnd = time.Now().Add(noticeLife)
		case <-l.noticesAgain:
			l.noticesDue = l.mayAnswerNotices()
		case <-l.hookLook:
			l.onHookLook()
		case call := <-l.inbox.scales:
			l.waiting = append(l.waiting, call)
		case t := <-l.inbox.ticks:
			l.onTick(t)
		case <-l.nextLook:
			l.upkeepDue = true
		case err := <-l.current.ended:
			l.onEnd(err)
		}
		l.next()
	}
}

// mayAnswerNotices reports whether the pool has one known policy, by which a notice can be answered.
func (l *loop) mayAnswerNotices() bool { return l.spec.Pool != "" && !l.policies.clashing(time.Now()) }

// watchHook restarts the timer hookLook, if the policy names a lifecycle hook.
func (l *loop) watchHook() {
	l.hookLook = nil
	if l.spec.Hook != "" {
		l.hookLook = time.After(plan.ListingLife)
	}
}

func (l *loop) onHookLook() {
	_, live := l.lastStatus()
	if live && l.policies.settled(l.spec, time.Now()) {
		l.upkeepDue = true
		l.upkeep.Upkeep = true
		l.watchHook()
	}
}

// onTick asks for upkeep if the preview shows a need. While removals are being finished,
// upkeep that is not pressing waits for the pass that nextLook starts.
func (l *loop) onTick(t tick) {
	l.spec = t.spec
	l.upkeep = t.preview.Goal
	l.watchHook()

	wants := t.preview.Wants
	mayReadWork := wants.Work && l.reads.over()
	asksEC2 := len(wants.Protection) > 0 || len(wants.Lookups) > 0
	pressing := t.preview.Changes() || mayReadWork || asksEC2
	needsLook := t.preview.Unfinished() || len(wants.WorkOn) > 0
	switch {
	case pressing || needsLook && !l.finishing:
		l.upkeepDue = true
	case !l.finishing && !l.upkeepDue:
		l.upkeep = plan.Goal{}
		l.driver.journal.Log.Kept(t.preview)
	}
}

// next starts the most urgent pass, or interrupts a less urgent one for it.
func (l *loop) next() {
	if l.current.pass != nil {
		noticesFirst := l.noticesDue && l.current.urgency < forNotices
		scaleFirst := len(l.waiting) > 0 && l.current.urgency < forScale
		if noticesFirst || scaleFirst {
			l.current.interrupt()
		}
		return
	}
	for len(l.waiting) > 0 {
		answered := l.reads.replyIfRepeat(l.waiting[0])
		if !answered {
			break
		}
		l.waiting = l.waiting[1:]
	}
	switch {
	case l.noticesDue:
		l.noticesDue = false
		l.start(forNotices, &pass{driver: l.driver, spec: l.spec, goal: plan.Goal{NoticesOnly: true}})
	case len(l.waiting) > 0:
		p := l.waiting[0].pass
		// A scale-in is sure to need the cluster's work, so the work is read beside EC2 and not after it.
		if p.goal.Count < l.driver.journal.Memory().Count() && !p.goal.GrowOnly && !l.finishing {
			p.seen.Asked.Work = true
		}
		l.start(forScale, p)
	case l.upkeepDue:
		goal := l.upkeep
		goal.SkipsClusterWork = !l.reads.over()
		l.upkeepDue = false
		l.upkeep = plan.Goal{}
		l.start(forUpkeep, &pass{driver: l.driver, spec: l.spec, goal: goal})
	}
}

// start runs a pass in the background. Its result comes on l.current.ended.
func (l *loop) start(u urgency, p *pass) {
	ctx, cancel := context.WithTimeout(l.tasks.Life, passTimeout)
	ended := make(chan error, 1)
	l.current = running{pass: p, urgency: u, interrupt: cancel, ended: ended}
	l.nextLook = nil
	l.tasks.Go(func() {
		defer cancel()
		var err error
		panicErr := l.tasks.Survive(func() { err = p.run(ctx) })
		switch {
		case panicErr != nil:
			err = panicErr
		case errors.Is(ctx.Err(), context.Canceled) && !p.outcome.complete:
			err = errInterrupted
		}
		ended <- err
	})
}

// onEnd takes the result of the running pass. A Scale that was interrupted stays first in line, and so runs again.
func (l *loop) onEnd(err error) {
	p := l.current.pass
	kind := l.current.urgency
	l.current = running{}
	l.reads.note(p.outcome)

	interrupted := errors.Is(err, errInterrupted)
	switch {
	case kind == forScale && !interrupted:
		call := l.waiting[0]
		l.waiting = l.waiting[1:]
		l.reads.reply(call, err)
		if l.spec.Pool == "" {
			l.spec = p.spec
		}
	case kind == forNotices, kind == forUpkeep && interrupted:
		// A pass of upkeep does what this pass left out.
		l.upkeepDue = true
		if !p.goal.FinishesOnly() && l.policies.settled(l.spec, time.Now()) {
			l.upkeep.Upkeep = true
		}
	case err != nil && !interrupted:
		l.driver.journal.Log.WarnOnce("", "upkeep failed, and is tried again", "error", err)
	}

	if kind == forNotices && time.Now().Before(l.noticesEnd) {
		if err != nil || !p.spec.DryRun && p.outcome.last.Changes() {
			l.noticesAgain = time.After(maxPause)
		}
	}
	l.planNextLook(p, err)
}

// planNextLook sets the timer for the next pass, if a removal may still be under way.
func (l *loop) planNextLook(p *pass, err error) {
	if p.outcome.last != nil && !p.spec.DryRun {
		// A pass that failed, or that was only for notices, does not prove that the removals are over.
		inconclusive := err != nil || p.goal.NoticesOnly
		l.finishing = p.outcome.last.Unfinished() || l.finishing && inconclusive
	}

	longest := maxPause
	if p.outcome.allocsWatched >= largeCluster {
		longest = maxCostlyPause
	}
	if p.outcome.wrote {
		l.pause = minPause
	} else {
		l.pause = min(max(l.pause*3/2, minPause), longest)
	}
	if l.finishing {
		idle := min(idleFactor*time.Since(p.began), maxPause)
		l.nextLook = time.After(max(l.pause, idle))
	}
}
