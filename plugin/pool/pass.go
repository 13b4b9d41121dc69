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
	// maxRounds ends a pass whose refusals rule nothing out. Otherwise the choices
	// run out well before that.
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
	// A pass that runs again asks everything anew, and goes on reading the work if it did.
	p.seen.Asked = roster.Asked{Work: p.seen.Asked.Work}
	if p.spec.DryRun {
		return p.dryRun(ctx)
	}
	if p.answer != nil && p.goal.Count > p.driver.journal.Memory().Count() {
		defer p.driver.turns.takeGrowth(ctx)()
	}

	// A plan that is made while labels are being written may not know of them all.
	mayLabel := !p.goal.Scale && !p.driver.applier.Labelling()
	for range maxRounds {
		again, err := p.round(ctx)
		if err = cmp.Or(err, ctx.Err()); err != nil {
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
	if pause := decided.Needs.Pause; pause > 0 {
		p.releaseRoom()
		sleep(ctx, pause)
		return true, nil
	}
	if !p.goal.NoticesOnly {
		p.driver.journal.Log.Kept(decided)
	}

	result := p.driver.applier.Run(ctx, backend.Of(p.spec), decided.Writes(), p.releaseRoom)
	p.outcome.add(result, p.goal)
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

// decide reads for as long as the plan needs more.
func (p *pass) decide(ctx context.Context) (*roster.Snapshot, *plan.Plan, error) {
	goal := p.goal
	// Later rounds of a scale-out find the count reached, and must not take that for a scale-in.
	goal.GrowOnly = goal.GrowOnly || p.outcome.last != nil && goal.Count > p.outcome.from

	needs := plan.FirstNeeds(p.spec, goal, p.seen.Asked, p.driver.journal.Memory().Count(), time.Now())
	for {
		if err := p.read(ctx, needs); err != nil {
			return nil, nil, err
		}
		snap := p.driver.observer.Snapshot(p.spec, p.seen, p.began)
		snap.Answer = p.answer
		decided := plan.Decide(p.spec, snap, goal)
		if needs = decided.Needs; needs.Pause > 0 {
			return snap, decided, nil
		}
		if !needs.Any() {
			p.adopt(snap, decided)
			return snap, decided, nil
		}
	}
}

func (p *pass) read(ctx context.Context, needs roster.Needs) (err error) {
	// A dry run spends no room.
	if (needs.Work || needs.Turn) && !p.seen.Asked.Turn {
		if !p.spec.DryRun {
			if p.endTurn, err = p.driver.turns.takeRoom(ctx); err != nil {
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

func (p *pass) releaseRoom() {
	if p.endTurn != nil {
		p.endTurn()
		p.endTurn, p.seen.Asked.Turn = nil, false
	}
}

func sleep(ctx context.Context, span time.Duration) {
	select {
	case <-time.After(span):
	case <-ctx.Done():
	}
}
