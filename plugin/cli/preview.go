package cli

import (
	"context"
	"fmt"
	"slices"

	"aws-ec2/plugin"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/report"
)

// reasonPolicy marks a warning about the policy's file, and not about the pool.
const reasonPolicy = "policy"

func inspectPlan(ctx context.Context, opts options, s subject, entry *report.Entry) error {
	goal := plan.Goal{Upkeep: true}
	if opts.count != nil {
		goal.Scale, goal.Count = true, *opts.count
	}
	_, p, err := preview(ctx, s, goal)
	if err != nil {
		return err
	}
	entry.Plan = report.NewPlan(p)
	entry.Plan.Warnings = append(entry.Plan.Warnings, s.warnings(goal)...)
	return nil
}

func inspectStatus(ctx context.Context, _ options, s subject, entry *report.Entry) error {
	goal := plan.Goal{Upkeep: true}
	snapshot, p, err := preview(ctx, s, goal)
	if err != nil {
		return err
	}
	entry.Status = report.NewStatus(p, snapshot.Now)
	entry.Status.Warnings = append(entry.Status.Warnings, s.warnings(goal)...)
	return nil
}

func preview(ctx context.Context, s subject, goal plan.Goal) (*plan.Snapshot, *plan.Plan, error) {
	if err := s.usable(); err != nil {
		return nil, nil, err
	}
	ec2, view, err := plugin.Connect(ctx, s.connection)
	if err != nil {
		return nil, nil, err
	}
	return pool.Preview(ctx, pool.Clients{Cloud: ec2, Cluster: view}, s.spec, goal)
}

// warnings say why the agent would not carry a plan for this policy out.
func (s subject) warnings(goal plan.Goal) []report.Note {
	details := slices.Concat(s.Flaws, s.dormancy(), s.specKeys.warnings, s.connectionKeys.warnings)
	if goal.Scale && (goal.Count < s.Min || goal.Count > s.Max) {
		details = append(details, fmt.Sprintf("the agent never asks for %d, since min = %d and max = %d", goal.Count, s.Min, s.Max))
	}
	var notes []report.Note
	for _, detail := range details {
		notes = append(notes, report.Note{Reason: reasonPolicy, Detail: detail})
	}
	return notes
}

// dormancy says why a sound policy scales nothing.
func (s subject) dormancy() []string {
	switch {
	case !s.Enabled:
		return []string{"the agent skips this policy; set enabled = true to run it"}
	case s.spec.DryRun:
		return []string{`with dry-run = "true" the agent only logs plans; remove it to scale`}
	}
	return nil
}
