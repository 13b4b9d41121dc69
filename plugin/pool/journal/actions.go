package journal

import (
	"errors"

	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/report"
)

// actionsOf returns what an event adds to the counts.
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
		if counted := e.Answer.Counted(); !e.Answer.Repeat && !e.Answer.Taken() {
			return map[report.Action]int{action(e.Step, false): counted, action(e.Step, true): e.Answer.Launch.Count - counted}
		}
	}
	return nil
}
