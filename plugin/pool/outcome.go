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
	// from is the count in the pass's first plan.
	from int
	// last is the pass's last plan.
	last *plan.Plan
	// verdict is the plan that says why the pass got no further than it did.
	verdict *plan.Plan
	// progress is how far the steps moved the count toward the goal.
	progress int
	// failures are the errors of the steps that should have moved the count further.
	failures []error
	// wrote is true if any write succeeded.
	wrote bool
	// complete is true once the pass has run to its end.
	complete bool
	// allocsRead counts the allocations in a reading of the whole cluster.
	allocsRead int
	// allocsWatched counts the allocations in a reading that was only for the removals.
	allocsWatched int
}

// adopt notes a plan that is about to be applied.
func (o *outcome) adopt(decided *plan.Plan) {
	if len(decided.Repeats) > 0 {
		return // The plan's count is in doubt until EC2 has answered the repeated launches.
	}
	if o.last == nil {
		o.from = decided.Count
	}
	o.last = decided
	// A later round of a scale-out knows of more refusals, so its plan explains a shortfall better.
	// A later round of a scale-in sees only the drains that the first began, so the first plan is kept.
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
		toward := effect.Change * direction
		switch {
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

// noteWork records how many allocations a reading had, which is the measure of its cost.
func (o *outcome) noteWork(work *nomad.Work) {
	switch {
	case work == nil:
	case work.Only == nil:
		o.allocsRead = len(work.Allocs)
	default:
		o.allocsWatched = len(work.Allocs)
	}
}
