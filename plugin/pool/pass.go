package pool

import (
	"cmp"
	"context"
	"errors"
	"time"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool/backend"
	"aws-ec2/plugin/spec"
)

const (
	// passTimeout is there because the agent sets no deadline on Scale.
	passTimeout = 10 * time.Minute
	// maxRounds ends a pass in which EC2's refusals rule out no choice of launch.
	// Any other pass runs out of choices well before that many rounds.
	maxRounds = 200
)

// pass takes a pool toward one goal, in rounds of reading, deciding and applying. Whatever AWS
// answers enters the next round's snapshot. A pass that was interrupted can run again.
type pass struct {
	driver driver
	spec   spec.Spec
	goal   plan.Goal
	// answer is nil unless the pass follows the metric.
	answer *roster.Answer

	began time.Time
	seen  roster.Observation
	// endTurn is nil unless the pass holds the cluster's room.
	endTurn func()
	outcome outcome
}

func (p *pass) run(ctx context.Context) error {
	p.began = cmp.Or(p.began, time.Now())
	// A pass that runs again repeats all of its reads. If it read the cluster's work before, it reads that at once.
	p.seen.Asked = roster.Asked{Work: p.seen.Asked.Work}
	if p.spec.DryRun {
		return p.dryRun(ctx)
	}
	if p.answer != nil && p.goal.Count > p.driver.journal.Memory().Count() {
		endGrowth := p.driver.turns.takeGrowth(ctx)
		defer endGrowth()
	}

	// A plan that is made while labels are being written may not know of them all, and would write some again.
	mayLabel := !p.goal.Scale && !p.driver.applier.Labelling()
	for range maxRounds {
		again, err := p.round(ctx)
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if again {
			continue
		}
		p.outcome.complete = true
		if mayLabel {
			p.driver.applier.Label(p.outcome.last.Writes())
		}
		return nil
	}
	return errors.New("EC2 keeps refusing, and its answers rule out no choice")
}

// dryRun logs the plan that a real pass would apply.
func (p *pass) dryRun(ctx context.Context) error {
	_, decided, err := p.decide(ctx)
	p.outcome.complete = err == nil
	if err == nil && !p.goal.NoticesOnly {
		p.driver.journal.Log.DryRun(decided)
	}
	return err
}

// round decides and applies one plan, and reports whether another is called for.
func (p *pass) round(ctx context.Context) (again bool, err error) {
	defer p.releaseRoom()
	_, decided, err := p.decide(ctx)
	if err != nil {
		return false, err
	}
	pause := decided.Needs.Pause
	if pause > 0 {
		p.releaseRoom()
		sleep(ctx, pause)
		return true, nil
	}
	if !p.goal.NoticesOnly {
		p.driver.journal.Log.Kept(decided)
	}

	result := p.driver.applier.Run(ctx, backend.Of(p.spec), decided.Writes(), p.releaseRoom)
	p.outcome.add(result, p.goal)
	// The other pools and the watch for notices learn of new instances now, and not at the next Status.
	if len(decided.Launches)+len(decided.Repeats) > 0 {
		launched := p.driver.observer.Snapshot(p.spec, p.seen, p.began)
		p.driver.announce(p.spec, launched, plan.Decide(p.spec, launched, plan.Goal{}))
	}
	if decided.WorkNext && !result.Short {
		p.seen.Asked.Work = true
	}
	if result.Stale {
		p.seen.Asked.Listed = time.Time{}
	}
	return decided.Partial || result.Denied || result.Short || result.Stale, nil
}

// decide reads and plans in turn, until a plan needs no further read, or asks for a pause.
func (p *pass) decide(ctx context.Context) (*roster.Snapshot, *plan.Plan, error) {
	goal := p.goal
	// Later rounds of a scale-out find the count reached, and must not take that for a scale-in.
	if p.outcome.last != nil && goal.Count > p.outcome.from {
		goal.GrowOnly = true
	}

	lastCount := p.driver.journal.Memory().Count()
	needs := plan.FirstNeeds(p.spec, goal, p.seen.Asked, lastCount, time.Now())
	for {
		if err := p.read(ctx, needs); err != nil {
			return nil, nil, err
		}
		snap := p.driver.observer.Snapshot(p.spec, p.seen, p.began)
		snap.Answer = p.answer
		decided := plan.Decide(p.spec, snap, goal)
		needs = decided.Needs
		if needs.Pause > 0 {
			return snap, decided, nil
		}
		if !needs.Any() {
			p.adopt(snap, decided)
			return snap, decided, nil
		}
	}
}

// read adds what a plan needs to p.seen. It first waits for the turn on the cluster's room, if the needs call for that.
func (p *pass) read(ctx context.Context, needs roster.Needs) (err error) {
	if (needs.Work || needs.Turn) && !p.seen.Asked.Turn {
		// A dry run spends no room, so it does not wait for a turn.
		if !p.spec.DryRun {
			p.endTurn, err = p.driver.turns.takeRoom(ctx)
			if err != nil {
				return err
			}
		}
		p.seen.Asked.Turn = true
	}
	began := time.Now()
	p.seen, err = p.driver.observer.Read(ctx, p.spec, p.seen, needs, p.began)
	p.driver.journal.Log.Trace("read what a plan needs", "took", time.Since(began))
	p.outcome.noteWork(p.seen.Work)
	return err
}

func (p *pass) adopt(snap *roster.Snapshot, decided *plan.Plan) {
	p.outcome.adopt(decided)
	if !p.goal.NoticesOnly {
		p.driver.remember(p.spec, snap, decided)
	}
}

// releaseRoom ends the pass's turn on the cluster's room, if it has the turn.
func (p *pass) releaseRoom() {
	if p.endTurn != nil {
		p.endTurn()
		p.endTurn = nil
		p.seen.Asked.Turn = false
	}
}

func sleep(ctx context.Context, span time.Duration) {
	select {
	case <-time.After(span):
	case <-ctx.Done():
	}
}
