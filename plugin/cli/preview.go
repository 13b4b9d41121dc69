package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/plugin"
	"aws-ec2/plugin/check"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/report"
	"aws-ec2/scaleutils/nomad"
)

func goalOf(s check.Subject) plan.Goal {
	return plan.Goal{Upkeep: true, Metric: true, Command: plan.Command{Asks: true, FollowsMetric: s.UsesMetric(), Max: s.Max}}
}

func inspectPlan(ctx context.Context, opts options, s check.Subject, entry *report.Entry) error {
	goal := goalOf(s)
	if opts.count != nil {
		goal.Scale, goal.Count = true, *opts.count
	}
	var ask func(answer int) int
	if s.UsesMetric() {
		ask = func(answer int) int { return lo.FromPtrOr(opts.count, min(max(answer, s.Min), s.Max)) }
	}
	_, p, err := preview(ctx, s, goal, ask)
	if err != nil {
		return err
	}
	entry.Plan = report.NewPlan(p)
	entry.Plan.Metric, entry.Plan.Warnings = metricOf(s, p), append(entry.Plan.Warnings, policyWarnings(s, goal)...)
	return nil
}

func inspectStatus(ctx context.Context, _ options, s check.Subject, entry *report.Entry) error {
	goal := goalOf(s)
	snapshot, p, err := preview(ctx, s, goal, nil)
	if err != nil {
		return err
	}
	entry.Status = report.NewStatus(p, snapshot.Now)
	if len(entry.Status.Unused) > 0 {
		priceVolumes(ctx, s, entry.Status.Volumes)
	}
	entry.Status.Attention = append(entry.Status.Attention, aboutPolicy(check.PolicyFaults(s, lo.FromPtr(snapshot.Group).Min))...)
	if m := p.Metric; s.UsesMetric() && !m.Unknown.Set() && p.Count >= s.Max && m.Count > p.Count && len(m.NewNodes) > 0 {
		entry.Status.Attention = append(entry.Status.Attention, aboutPolicy([]string{fmt.Sprintf("work waits for %d instances, and max = %d; raise it", m.Count, s.Max)})...)
	}
	entry.Status.Metric, entry.Status.Warnings = metricOf(s, p), append(entry.Status.Warnings, policyWarnings(s, goal)...)
	return nil
}

// priceVolumes leaves a price out if it cannot be had in a moment.
func priceVolumes(ctx context.Context, s check.Subject, volumes report.Volumes) {
	ctx, cancel := context.WithTimeout(ctx, pool.PriceWait)
	defer cancel()
	link, err := plugin.Connect(ctx, s.Connection, plugin.Link{})
	if err != nil {
		return
	}
	perGiB := map[string]float64{}
	for _, volumeType := range lo.UniqMap(volumes.Unused, func(v report.UnusedVolume, _ int) string { return v.Type }) {
		perGiB[volumeType], _ = link.Pricing.VolumePrice(ctx, volumeType)
	}
	volumes.Price(link.Pricing.Currency(), perGiB)
}

func metricOf(s check.Subject, p *plan.Plan) *report.Metric {
	if !s.UsesMetric() {
		return nil
	}
	return report.NewMetric(p, s.Spec, s.Min, s.Max)
}

func preview(ctx context.Context, s check.Subject, goal plan.Goal, ask func(int) int) (*roster.Snapshot, *plan.Plan, error) {
	if err := s.Mistakes(); err != nil {
		return nil, nil, err
	}
	link, err := plugin.Connect(ctx, s.Connection, plugin.Link{})
	if err != nil {
		return nil, nil, err
	}
	snap, decided, err := pool.PreviewSteered(ctx, link.Clients(), s.Spec, goal, ask)
	if nomad.Forbidden(err) {
		err = fmt.Errorf("%w; set NOMAD_TOKEN, or pass the agent's config with -config", err)
	}
	return snap, decided, err
}

// policyWarnings say why the agent would not carry a plan for this policy out.
func policyWarnings(s check.Subject, goal plan.Goal) []report.Note {
	details := slices.Concat(s.Flaws, s.Cautions, s.Dormancy(), s.SpecKeys.Warnings, s.ConnectionKeys.Warnings)
	if goal.Scale && (goal.Count < s.Min || goal.Count > s.Max) {
		details = append(details, fmt.Sprintf("the agent never asks for %d, since min = %d and max = %d", goal.Count, s.Min, s.Max))
	}
	return aboutPolicy(details)
}

func aboutPolicy(details []string) []report.Note {
	return lo.Map(details, func(detail string, _ int) report.Note {
		return report.Note{Reason: string(reason.Policy), Detail: detail}
	})
}
