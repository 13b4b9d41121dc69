package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/plugin"
	"aws-ec2/plugin/check"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/report"
)

// reasonPolicy marks a warning about the policy's file, and not about the pool.
const reasonPolicy = "policy"

func inspectPlan(ctx context.Context, opts options, s check.Subject, entry *report.Entry) error {
	goal := plan.Goal{Upkeep: true}
	if opts.count != nil {
		goal.Scale, goal.Count = true, *opts.count
	}
	_, p, err := preview(ctx, s, goal)
	if err != nil {
		return err
	}
	entry.Plan = report.NewPlan(p)
	entry.Plan.Warnings = append(entry.Plan.Warnings, policyWarnings(s, goal)...)
	return nil
}

func inspectStatus(ctx context.Context, _ options, s check.Subject, entry *report.Entry) error {
	goal := plan.Goal{Upkeep: true}
	snapshot, p, err := preview(ctx, s, goal)
	if err != nil {
		return err
	}
	entry.Status = report.NewStatus(p, snapshot.Now)
	entry.Status.Warnings = append(entry.Status.Warnings, policyWarnings(s, goal)...)
	return nil
}

func preview(ctx context.Context, s check.Subject, goal plan.Goal) (*roster.Snapshot, *plan.Plan, error) {
	if err := s.Mistakes(); err != nil {
		return nil, nil, err
	}
	link, err := plugin.Connect(ctx, s.Connection, plugin.Link{})
	if err != nil {
		return nil, nil, err
	}
	return pool.Preview(ctx, link.Clients(), s.Spec, goal)
}

// policyWarnings say why the agent would not carry a plan for this policy out.
func policyWarnings(s check.Subject, goal plan.Goal) []report.Note {
	details := slices.Concat(s.Flaws, s.Dormancy(), s.SpecKeys.Warnings, s.ConnectionKeys.Warnings)
	if goal.Scale && (goal.Count < s.Min || goal.Count > s.Max) {
		details = append(details, fmt.Sprintf("the agent never asks for %d, since min = %d and max = %d", goal.Count, s.Min, s.Max))
	}
	return lo.Map(details, func(detail string, _ int) report.Note { return report.Note{Reason: reasonPolicy, Detail: detail} })
}
