package pool

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

const (
	// actionTimeout is there because the agent sets no deadline on Scale.
	actionTimeout = 10 * time.Minute
	// maxRounds ends an action whose refusals rule nothing out. Otherwise the choices
	// run out well before that.
	maxRounds = 200
)

// action takes a pool toward one goal. Whenever EC2 refuses something, that
// enters the snapshot and Decide runs again: applying a plan decides nothing.
type action struct {
	*Pool
	Clients
	spec  spec.Spec
	goal  plan.Goal
	began time.Time

	// seen holds EC2 as it was read once, so that every zone gets one template
	// version, and Nomad as it was read for this round.
	seen *roster.Snapshot
	// dryRuns holds EC2's answers to dry runs of terminating: nil if allowed.
	dryRuns map[string]*cloud.Error
	// resent are the unsettled launches that this action has sent again.
	resent map[string]bool
	// throttled paces launches while EC2 says that there are too many requests.
	throttled      *backoff.ExponentialBackOff
	throttleRounds int

	mu sync.Mutex
	outcome
}

// outcome is what an action did.
type outcome struct {
	first, last *plan.Plan
	// progress is how far its steps moved the count toward the goal, and failures are
	// the errors of those that should have moved it further.
	progress int
	failures []error
}

// note counts a step's effect on the count, if the goal asked for that.
func (a *action) note(effect int, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if toward := effect * cmp.Compare(a.goal.Count, a.first.Count); toward > 0 && err != nil {
		a.failures = append(a.failures, err)
	} else if toward > 0 {
		a.progress += toward
	}
}

func (p *Pool) newAction(s spec.Spec, goal plan.Goal) *action {
	throttled := backoff.NewExponentialBackOff()
	// The AWS SDK's own retries, which come between these, bring the jitter.
	throttled.InitialInterval, throttled.Multiplier, throttled.RandomizationFactor = time.Second, 2, 0
	return &action{
		Pool: p, Clients: p.shared.clients(), spec: s, goal: goal, began: time.Now(),
		dryRuns: map[string]*cloud.Error{}, resent: map[string]bool{}, throttled: throttled,
	}
}

// act runs one action, once those before it have ended.
func (p *Pool) act(ctx context.Context, s spec.Spec, goal plan.Goal) (outcome, error) {
	if err := p.acting.Acquire(ctx, 1); err != nil {
		return outcome{}, err
	}
	defer p.acting.Release(1)
	a := p.newAction(s, goal)
	err := a.run(ctx)
	return a.outcome, err
}

func (a *action) run(ctx context.Context) error {
	if a.spec.DryRun {
		return a.dryRun(ctx)
	}
	for range maxRounds {
		if a.goal != (plan.Goal{}) {
			a.resend(ctx)
		}
		if again, err := a.round(ctx); err != nil || !again {
			return err
		}
	}
	return errors.New("EC2 keeps refusing, and its answers rule out no choice")
}

// round decides and applies one plan, and reports whether EC2 refused any of it.
func (a *action) round(ctx context.Context) (again bool, err error) {
	room := roomLease{Shared: a.shared, unneeded: a.goal == plan.Goal{}}
	defer room.release()
	if err := a.observeAndDecide(ctx, &room); err != nil {
		return false, err
	}
	a.memory.noteNodes(a.last, time.Now())
	a.log.kept(a.last)
	if a.last.Unfinished() {
		a.keepFinishing(a.spec, a.last.Changes())
	}
	a.changeNodes(ctx)
	room.release()
	denied := a.terminate(ctx)
	return a.launch(ctx) || denied, nil
}

func (a *action) observeAndDecide(ctx context.Context, room *roomLease) error {
	// Asking for the work up front, where it is sure to be needed, saves a read.
	withWork := a.spec.DryRun || a.goal == plan.Goal{} || a.goal.Scale && int64(a.goal.Count) < a.lastCount.Load()
	if err := a.observe(ctx, room, withWork); err != nil {
		return err
	}
	_, err := a.decide(ctx, room)
	return err
}

// decide makes a plan that EC2's dry runs agree with. It reads the work, if the
// plan needs that and the last reading left it out.
func (a *action) decide(ctx context.Context, room *roomLease) (*roster.Snapshot, error) {
	for {
		snap := a.snapshot(a.seen, a.began)
		snap.DryRuns = a.dryRuns
		decided := plan.Decide(a.spec, snap, a.goal)
		if decided.NeedsWork {
			if err := a.observe(ctx, room, true); err != nil {
				return nil, err
			}
		} else if !a.confirmTerminations(ctx, decided) {
			if a.last = decided; a.first == nil {
				a.first = decided
			}
			return snap, nil
		}
	}
}

func (a *action) observe(ctx context.Context, room *roomLease, withWork bool) (err error) {
	read := nodesWithin(0)
	if withWork {
		read = nodesAndWork
		if err := room.acquire(ctx); err != nil {
			return err
		}
	}
	if a.seen != nil {
		return read(ctx, a.Cluster, a.seen)
	}
	a.seen, err = observe(ctx, a.Clients, a.spec, read)
	return err
}
