package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/plugin"
	"aws-ec2/plugin/check"
	"aws-ec2/plugin/inquiry"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/report"
)

// inspector is a command that reads. It returns what it has to say of one policy.
type inspector func(context.Context, options, check.Subject) (report.Entry, error)

// errOtherPool is for a pool that does not have the node which -node names.
var errOtherPool = errors.New("the node is not in this pool")

// inspecting runs an inspector on each policy. One policy that cannot be read does not hide the others.
func inspecting(inspect inspector) func(Program, context.Context, options) int {
	return func(p Program, ctx context.Context, opts options) int {
		subjects, err := p.loadSubjects(ctx, opts)
		if len(subjects) == 0 {
			return p.fail(err)
		}
		var entries []report.Entry
		failures := []error{err}
		for _, s := range subjects {
			ctx, cancel := context.WithTimeout(ctx, policyTimeout)
			entry, err := inspect(ctx, opts, s)
			cancel()
			if !errors.Is(err, errOtherPool) {
				failures = append(failures, label(&entry, s, err))
				entries = append(entries, entry)
			}
		}
		if len(entries) == 0 {
			return p.fail(errors.Join(err, noSuchNode(opts)))
		}

		failures = append(failures, show(p.Stdout, opts, entries, report.JSON, report.Text))
		if err := errors.Join(failures...); err != nil {
			return p.fail(err)
		}
		if slices.ContainsFunc(entries, func(e report.Entry) bool { return found(e, opts) }) {
			return exitFound
		}
		return exitOK
	}
}

// label says in an entry which policy it is about, and any error. It returns the error with the policy's name.
func label(entry *report.Entry, s check.Subject, err error) error {
	entry.File = s.File
	entry.Policy = s.Name
	if err == nil {
		return nil
	}
	entry.Error = err.Error()
	return fmt.Errorf("policy %q in %s:\n%w", s.Name, s.File, err)
}

func noSuchNode(opts options) error {
	return fmt.Errorf("-node %q: no pool of these policies has it; "+
		"an instance that was released or terminated has left its pool, and history shows its last steps; "+
		"otherwise give a name, node ID or instance ID that status shows", opts.node)
}

// found reports whether an entry calls for the exit code 2.
func found(e report.Entry, opts options) bool {
	if report.Count(e.Findings, report.Fault) > 0 {
		return true
	}
	return opts.detailedExitCode && (lo.FromPtr(e.Plan).HasChanges || len(lo.FromPtr(e.Status).Attention) > 0)
}

func inspectPlan(ctx context.Context, opts options, s check.Subject) (report.Entry, error) {
	reply, err := ask(ctx, opts, s, inquiry.Question{Topic: inquiry.Plan, Count: opts.count})
	if err != nil {
		return report.Entry{}, err
	}
	p := reply.Entry.Plan
	p.Attention = append(otherPolicy(reply.Entry.View), p.Attention...)
	p.Warnings = append(p.Warnings, policyWarnings(s, opts.count)...)
	if opts.count == nil {
		p.Unevaluated = s.OtherChecks()
	}
	return reply.Entry, nil
}

func inspectStatus(ctx context.Context, opts options, s check.Subject) (report.Entry, error) {
	reply, err := ask(ctx, opts, s, inquiry.Question{Topic: inquiry.Status})
	if err != nil {
		return report.Entry{}, err
	}
	status := reply.Entry.Status
	if len(status.Unused) > 0 {
		priceVolumes(ctx, s, status.Volumes)
	}
	status.Attention = append(otherPolicy(reply.Entry.View), status.Attention...)
	status.Attention = append(status.Attention, aboutPolicy(check.PolicyFaults(s, reply.GroupMin))...)
	status.Warnings = append(status.Warnings, policyWarnings(s, nil)...)
	return reply.Entry, nil
}

func inspectWhy(ctx context.Context, opts options, s check.Subject) (report.Entry, error) {
	topic := lo.Ternary(opts.node == "", inquiry.Job, inquiry.Node)
	reply, err := ask(ctx, opts, s, inquiry.Question{Topic: topic, Job: opts.job, Node: opts.node})
	switch {
	case err != nil:
		return report.Entry{}, err
	case topic == inquiry.Node && reply.Instance == "":
		return report.Entry{}, errOtherPool
	}
	return reply.Entry, nil
}

func inspectHistory(ctx context.Context, opts options, s check.Subject) (report.Entry, error) {
	reply, err := ask(ctx, opts, s, inquiry.Question{Topic: inquiry.History})
	return reply.Entry, err
}

// otherPolicy says that the running plugin does not follow the file, if that is so.
func otherPolicy(view *report.View) []report.Note {
	if len(view.DifferingKeys) == 0 {
		return []report.Note{}
	}
	keys := strings.Join(view.DifferingKeys, ", ")
	return aboutPolicy([]string{"the running plugin has another policy than this file, which differs in " + keys +
		"; restart the agent to load the file, or add -direct to see what the file would do"})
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

// policyWarnings say why the agent would not carry a plan for this policy out. count is that of -count, or nil.
func policyWarnings(s check.Subject, count *int) []report.Note {
	details := slices.Concat(s.Faults, s.Warnings, s.WhyInactive(), s.SpecKeys.Warnings, s.ConnectionKeys.Warnings)
	if count != nil && (*count < s.Min || *count > s.Max) {
		never := fmt.Sprintf("the agent never asks for %d, since min = %d and max = %d", *count, s.Min, s.Max)
		details = append(details, never)
	}
	return aboutPolicy(details)
}

func aboutPolicy(details []string) []report.Note {
	return lo.Map(details, func(detail string, _ int) report.Note {
		return report.Note{Reason: string(reason.Policy), Detail: detail}
	})
}
