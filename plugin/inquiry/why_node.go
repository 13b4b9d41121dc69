package inquiry

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/report"
	"aws-ec2/words"
)

// shortNodeID is how much of a node's ID Nomad's own commands print.
const shortNodeID = 8

// findNode returns the step of the instance with that ID, name, node name or node ID, or nil if the pool has none.
func findNode(p *plan.Plan, typed string) (*plan.Step, error) {
	found := lo.Filter(p.Steps, func(s *plan.Step, _ int) bool {
		node := lo.FromPtr(s.Node)
		isName := func(name string) bool { return strings.EqualFold(name, typed) }
		isNodeID := len(typed) >= shortNodeID && strings.HasPrefix(node.ID, strings.ToLower(typed))
		return isName(s.ID()) || isName(s.Name()) || isName(node.Name) || isNodeID
	})
	if len(found) > 1 {
		ids := lo.Map(found, func(s *plan.Step, _ int) string { return s.ID() })
		return nil, fmt.Errorf("-node %q fits %s; name one by its instance ID", typed, words.List(ids, " and "))
	}
	return lo.FirstOrEmpty(found), nil
}

func (s sight) whyNode(step *plan.Step) report.Answer {
	why := step.Note
	if why.Reason == reason.InService {
		why = plan.WhyStays(s.Spec, s.snap, step.ID(), s.FollowsMetric, s.Min)
	}
	what := fmt.Sprintf("%s in %s is %s, and %s.", nameOf(step), step.Zone(), step.State, fateOf(step))
	due := step.Due
	if due.Reason == why.Reason {
		due = reason.Note{}
	} else if !due.Set() && step.State == roster.Leaving {
		due = reason.Reason(step.Terms.Reason).Note("that is why its removal began")
	}
	return report.NewAnswer(what, why, due, s.since(step, why))
}

func nameOf(step *plan.Step) string {
	if step.Name() == "" {
		return step.ID()
	}
	return step.Name() + " (" + step.ID() + ")"
}

func fateOf(step *plan.Step) string {
	switch {
	case step.Action == removal.Ignore:
		return "is not the plugin's to touch"
	case step.Action == removal.Restore:
		return "returns to service"
	case step.Action == removal.Replace:
		return "gets a successor"
	case step.Action == removal.Purge:
		return "its node will be purged"
	case step.Step.Fate() != roster.Stays:
		return lo.Ternary(step.LeftRunning(), "will be left running outside the pool", "will be terminated")
	case step.Blocked():
		return "is due, but stays"
	}
	return "stays"
}

// since returns when the instance came to stand as it does. It is zero if that is not known.
func (s sight) since(step *plan.Step, why reason.Note) time.Time {
	switch {
	case step.State == roster.Leaving:
		return step.Terms.Started
	case why.Reason == reason.Paused:
		return s.plan.Orders.Paused
	case why.Reason == reason.Idle:
		return s.snap.Metric.Idle[step.ID()].Since
	case step.State == roster.Held:
		return lo.Latest(lo.LastOrEmpty(step.Node.Changes).At, step.Node.Drain.Updated)
	case why.Reason == reason.Resting && step.Node != nil:
		return lo.Latest(step.Record.Ended, step.Node.Drain.Updated)
	case step.Due.Set() || step.Trigger.Set() || step.Action.Changes():
		// Nothing records when a member became due, or when an operator retired it.
		return step.UnreadySince
	}
	return cmp.Or(step.UnreadySince, step.Instance.Launched)
}
