package pool

import (
	"context"
	"errors"
	"time"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/pool/background"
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

var errInterrupted = errors.New("interrupted for something more urgent")

// inbox is how the agent's calls reach the loop.
type inbox struct {
	scales chan *scaleCall
	ticks  chan tick
}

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

	// spec is the policy of the last call.
	spec spec.Spec
	// current has a nil pass between passes.
	current running

	// These are what is to be done, the most urgent first. upkeep is the goal of the next
	// pass of that kind, and upkeepDue is true if that pass is to begin now.
	noticesDue bool
	waiting    []*scaleCall
	upkeep     plan.Goal
	upkeepDue  bool

	// noticesAgain has a notice looked at once more, unless noticesEnd has passed.
	noticesAgain <-chan time.Time
	noticesEnd   time.Time
	// hookLook has a group read for members that wait on its hook, when Status is slow to come.
	hookLook <-chan time.Time
	// finishing is true while a removal may be under way. nextLook then comes after pause.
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
		l.current, l.waiting, l.noticesDue, l.upkeepDue = running{}, nil, false, false
		l.nextLook = time.After(maxPause)
	}
}

func (l *loop) run() {
	for {
		select {
		case <-l.tasks.Life.Done():
			return
		case <-l.driver.observer.Noticed:
			l.noticesDue, l.noticesEnd = l.mayAnswerNotices(), time.Now().Add(noticeLife)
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

func (l *loop) mayAnswerNotices() bool { return l.spec.Pool != "" && !l.policies.clashing(time.Now()) }

func (l *loop) watchHook() {
	l.hookLook = nil
	if l.spec.Hook != "" {
		l.hookLook = time.After(plan.ListingLife)
	}
}

func (l *loop) onHookLook() {
	if _, live := l.lastStatus(); live && l.policies.settled(l.spec, time.Now()) {
		l.upkeepDue, l.upkeep.Upkeep = true, true
		l.watchHook()
	}
}

// onTick asks for upkeep if the preview shows a need. While removals are being finished,
// upkeep that is not pressing rides on the next look at them.
func (l *loop) onTick(t tick) {
	l.spec, l.upkeep = t.spec, t.preview.Goal
	l.watchHook()

	wants := t.preview.Wants
	pressing := t.preview.Changes() || wants.Work && l.reads.over() || len(wants.Protection)+len(wants.Lookups) > 0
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
		if l.noticesDue && l.current.urgency < forNotices || len(l.waiting) > 0 && l.current.urgency < forScale {
			l.current.interrupt()
		}
		return
	}
	for len(l.waiting) > 0 && l.reads.answers(l.waiting[0]) {
		l.waiting = l.waiting[1:]
	}
	switch {
	case l.noticesDue:
		l.noticesDue = false
		l.start(forNotices, &pass{driver: l.driver, spec: l.spec, goal: plan.Goal{NoticesOnly: true}})
	case len(l.waiting) > 0:
		p := l.waiting[0].pass
		// Where the work is sure to be needed, it is read beside EC2 and not after.
		if p.goal.Count < l.driver.journal.Memory().Count() && !p.goal.GrowOnly && !l.finishing {
			p.seen.Asked.Work = true
		}
		l.start(forScale, p)
	case l.upkeepDue:
		goal := l.upkeep
		goal.SparesCluster = !l.reads.over()
		l.upkeepDue, l.upkeep = false, plan.Goal{}
		l.start(forUpkeep, &pass{driver: l.driver, spec: l.spec, goal: goal})
	}
}

func (l *loop) start(u urgency, p *pass) {
	ctx, cancel := context.WithTimeout(l.tasks.Life, passTimeout)
	ended := make(chan error, 1)
	l.current, l.nextLook = running{pass: p, urgency: u, interrupt: cancel, ended: ended}, nil
	l.tasks.Go(func() {
		defer cancel()
		var err error
		if caught := l.tasks.Survive(func() { err = p.run(ctx) }); caught != nil {
			err = caught
		} else if errors.Is(ctx.Err(), context.Canceled) && !p.outcome.complete {
			err = errInterrupted
		}
		ended <- err
	})
}

func (l *loop) onEnd(err error) {
	p, kind := l.current.pass, l.current.urgency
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
		// Upkeep sees to what that pass left out.
		l.upkeepDue = true
		l.upkeep.Upkeep = l.upkeep.Upkeep || !p.goal.FinishesOnly() && l.policies.settled(l.spec, time.Now())
	case err != nil && !interrupted:
		l.driver.journal.Log.WarnOnce("", "upkeep failed, and is tried again", "error", err)
	}

	if kind == forNotices && time.Now().Before(l.noticesEnd) && (err != nil || !p.spec.DryRun && p.outcome.last.Changes()) {
		l.noticesAgain = time.After(maxPause)
	}
	l.planNextLook(p, err)
}

func (l *loop) planNextLook(p *pass, err error) {
	if last := p.outcome.last; last != nil && !p.spec.DryRun {
		sawNoRemoval := err != nil || p.goal.NoticesOnly
		l.finishing = last.Unfinished() || l.finishing && sawNoRemoval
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
		l.nextLook = time.After(max(l.pause, min(idleFactor*time.Since(p.began), maxPause)))
	}
}
