package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

const (
	// passTimeout is there because the agent sets no deadline on Scale.
	passTimeout = 10 * time.Minute
	// maxRounds ends a pass whose refusals rule nothing out. Otherwise the choices
	// run out well before that.
	maxRounds = 200
)

var errInterrupted = errors.New("interrupted for something more urgent")

// pass takes a pool toward one goal. Whenever EC2 refuses something, that enters the
// snapshot and Decide runs again: applying a plan decides nothing. A pass that was
// interrupted can run again.
type pass struct {
	*Pool
	spec  spec.Spec
	goal  plan.Goal
	began time.Time
	// answer is nil unless the pass follows the metric.
	answer *roster.Answer

	observation
	// dryRuns holds EC2's answers to dry runs of terminating: nil if allowed.
	dryRuns map[string]*cloud.Error
	// askedProtection are the instances whose termination protection it has asked for.
	askedProtection map[string]bool
	// resent are the unsettled launches that this pass has sent again.
	resent map[string]bool
	// throttled paces launches while EC2 says that there are too many requests.
	throttled      *backoff.ExponentialBackOff
	throttleRounds int

	mu sync.Mutex
	// unwritten are the steps of this round whose write failed. Their targets stay as they are.
	unwritten map[*plan.Step]bool
	outcome
}

// outcome is what a pass did.
type outcome struct {
	// from is the count that it found, and last is its last plan. verdict is the plan
	// that says why it got no further than it did.
	from          int
	last, verdict *plan.Plan
	// progress is how far its steps moved the count toward the goal, and failures are
	// the errors of those that should have moved it further.
	progress int
	failures []error
	// wrote is true if any write succeeded, and complete once it has run to its end.
	wrote, complete bool
}

func (p *Pool) newPass(s spec.Spec, goal plan.Goal) *pass {
	throttled := backoff.NewExponentialBackOff()
	// The AWS SDK's own retries, which come between these, bring the jitter.
	throttled.InitialInterval, throttled.Multiplier, throttled.RandomizationFactor = time.Second, 2, 0
	return &pass{
		Pool: p, spec: s, goal: goal, observation: observation{allWork: s.DryRun},
		dryRuns: map[string]*cloud.Error{}, askedProtection: map[string]bool{}, resent: map[string]bool{}, unwritten: map[*plan.Step]bool{}, throttled: throttled,
	}
}

func (a *pass) run(ctx context.Context) error {
	a.began, a.fresh = cmp.Or(a.began, time.Now()), false
	clear(a.askedProtection)
	if clear(a.dryRuns); a.spec.DryRun {
		return a.dryRun(ctx)
	}
	if a.answer != nil && a.goal.Count > a.memory.lastCount() {
		defer a.shared.takeTurnToGrow(ctx)()
	}
	// A plan that is made while tags are being written may not know of them all.
	mayTag := !a.goal.Scale && !a.tagging.Load()
	for range maxRounds {
		if a.goal.Upkeep || a.goal.Scale {
			a.resend(ctx)
		}
		again, err := a.round(ctx)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if a.complete = !again; a.complete {
			if mayTag {
				a.startTagging(a.last)
			}
			return nil
		}
	}
	return errors.New("EC2 keeps refusing, and its answers rule out no choice")
}

// round decides and applies one plan. It reports whether another is called for, because
// EC2 refused something, or because something was put off until the work is read.
func (a *pass) round(ctx context.Context) (again bool, err error) {
	defer a.releaseRoom()
	if _, err := a.decide(ctx); err != nil {
		return false, err
	}
	if !a.goal.NoticesOnly {
		a.log.kept(a.last)
	}
	writing, cancel := a.outlasting(ctx)
	defer cancel()
	a.changeNodes(writing)
	a.releaseRoom()
	a.changeTargets(writing)
	denied := a.terminate(writing)
	short, putOff := a.backend(a.spec).launch(ctx, writing, a), a.wantsAllWork(a.last)
	if len(a.last.Launches) > 0 {
		launched := a.snapshot(a.seen, a.began)
		a.shared.notices.track(a.Pool, a.backend(a.spec).watched(launched.Instances))
		a.shared.arrivals.post(a.Pool, plan.Decide(a.spec, launched, plan.Goal{}).Arrivals, launched.Now)
	}
	a.allWork = a.allWork || putOff && !short
	return denied || short || putOff, nil
}

// outlasting returns a context that ends a moment after ctx, so that an interruption
// cuts off only a write that is slow.
func (a *pass) outlasting(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(a.shared.life)
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(briefWait, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}

// decide reads as little as it can, and more for as long as the plan asks for it. A plan
// that writes rests on a fresh reading, and EC2's dry runs agree with it.
func (a *pass) decide(ctx context.Context) (*roster.Snapshot, error) {
	err := a.observe(ctx, a.goal.Scale || a.spec.DryRun)
	for err == nil {
		snap := a.snapshot(a.seen, a.began)
		snap.DryRuns, snap.Answer = a.dryRuns, a.answer
		decided := plan.Decide(a.spec, snap, a.goal)
		switch {
		case len(decided.NeedsWorkOn) > 0 && !a.triedWorkOn:
			a.observeWorkOn(ctx, decided)
		case len(decided.NeedsTypes) > 0 && !a.triedTypes && !a.goal.NoticesOnly && (snap.Work != nil || a.answer != nil):
			a.triedTypes = true
			a.backend(a.spec).describeTypes(ctx, decided.NeedsTypes)
		case a.wantsAllWork(decided) && !writesFirst(decided):
			a.allWork = true
			err = a.observe(ctx, true)
		case decided.Changes() && !a.fresh && !a.goal.NoticesOnly:
			err = a.observe(ctx, true)
		case decided.Changes() && a.fresh && time.Since(a.listed) > listingLife:
			err = a.relist(ctx)
		case len(a.unasked(decided.NeedsProtection)) > 0 && !a.goal.NoticesOnly:
			a.readTerminationProtection(ctx, a.unasked(decided.NeedsProtection))
		case !a.confirmTerminations(ctx, decided):
			a.adopt(snap, decided)
			return snap, ctx.Err()
		}
		err = cmp.Or(err, ctx.Err())
	}
	return nil, err
}

// writesFirst reports whether a plan has steps that should not wait for the cluster's work.
func writesFirst(p *plan.Plan) bool {
	return len(p.Launches) > 0 || slices.ContainsFunc(p.Steps, (*plan.Step).Writes)
}

// wantsAllWork reports whether this pass is to read the whole cluster's work for the plan.
// A notice leaves that to upkeep. So does a scale-out, also one that upkeep has just made needless.
func (a *pass) wantsAllWork(p *plan.Plan) bool {
	from := lo.Ternary(a.last == nil, p.Count, a.from)
	growing := a.goal.Scale && (a.goal.Count > from || a.goal.GrowOnly)
	return p.NeedsWork && !a.allWork && !a.noAllWork && !growing && !a.goal.NoticesOnly
}

func (a *pass) adopt(snap *roster.Snapshot, decided *plan.Plan) {
	if a.last == nil {
		a.from = decided.Count
	}
	// Later rounds of a scale-out know more refusals. Those of a scale-in see only its drains.
	if a.last = decided; a.verdict == nil || a.goal.Count > a.from || a.verdict.Shortfall.Reason == reason.WorkUnread {
		a.verdict = decided
	}
	if !a.goal.NoticesOnly {
		a.remember(a.spec, snap, decided)
	}
}

// note counts a write's effect on the count, if the goal asked for that.
func (a *pass) note(effect int, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.wrote = a.wrote || err == nil
	if toward := effect * cmp.Compare(a.goal.Count, a.from); toward > 0 && err != nil {
		a.failures = append(a.failures, err)
	} else if toward > 0 {
		a.progress += toward
	}
}
