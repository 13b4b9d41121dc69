package pool

import (
	"cmp"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/pool/apply"
	"aws-ec2/scaleutils/nomad"
)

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
	// allocsRead counts those of the whole cluster, and allocsWatched those that removals needed.
	allocsRead, allocsWatched int
}

// adopt notes a plan that is about to be applied.
func (o *outcome) adopt(decided *plan.Plan) {
	if len(decided.Repeats) > 0 {
		return // Its count is in doubt until they are answered.
	}
	if o.last == nil {
		o.from = decided.Count
	}
	o.last = decided
	// Later rounds of a scale-out know more refusals. Those of a scale-in see only its drains.
	if o.verdict == nil || decided.Goal.Count > o.from || o.verdict.Shortfall.Reason.Has(reason.AwaitsRead) {
		o.verdict = decided
	}
}

// add counts the effects of a plan's writes, as far as the goal asked for them.
func (o *outcome) add(result apply.Result, goal plan.Goal) {
	o.wrote = o.wrote || result.Wrote
	if o.last == nil {
		return
	}
	direction := cmp.Compare(goal.Count, o.from)
	for _, effect := range result.Effects {
		switch toward := effect.Change * direction; {
		case toward <= 0:
		case effect.Err != nil:
			o.failures = append(o.failures, effect.Err)
		default:
			o.progress += toward
		}
	}
	if direction > 0 {
		o.progress -= result.NotStarted
	}
}

func (o *outcome) noteWork(work *nomad.Work) {
	switch {
	case work == nil:
	case work.Only == nil:
		o.allocsRead = len(work.Allocs)
	default:
		o.allocsWatched = len(work.Allocs)
	}
}
