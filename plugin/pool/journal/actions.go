package journal

import (
	"errors"

	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/report"
)

// actionsOf returns what an event adds to the counts of the gauge aws_ec2_actions_total.
func actionsOf(event memory.Event) map[report.Action]int {
	action := func(s op.Step, failed bool) report.Action {
		return report.Action{Name: s.Action, Reason: s.Reason, Failed: failed}
	}
	switch e := event.(type) {
	case memory.StepEnded:
		if !errors.Is(e.Err, op.ErrChanged) {
			return map[report.Action]int{action(e.Step, e.Err != nil): 1}
		}
	case memory.Resized:
		return map[report.Action]int{action(e.Step, e.Err != nil): e.To - e.From}
	case memory.LaunchAnswered:
		if !e.Answer.Repeat && !e.Answer.Taken() {
			counted := e.Answer.Counted()
			return map[report.Action]int{
				action(e.Step, false): counted,
				action(e.Step, true):  e.Answer.Launch.Count - counted,
			}
		}
	}
	return nil
}
