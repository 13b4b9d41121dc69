package policyfile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/nomad-autoscaler/plugins"
	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/samber/lo"

	"aws-ec2/plugin/spec"
)

// newPolicy converts a scaling block. fileFlaws are the flaws that hold for every policy of its file.
func newPolicy(file string, block *sdk.FileDecodeScalingPolicy, fileFlaws []string) spec.Policy {
	block.Type = cmp.Or(block.Type, sdk.ScalingPolicyTypeCluster)
	p := spec.Policy{
		File:    file,
		Name:    block.Name,
		Enabled: block.Enabled,
		Min:     int(block.Min),
		Max:     int(block.Max),
		Pace:    paceOf(block.Doc),
		Faults:  slices.Concat(fileFlaws, boundFlaws(block), typeFlaws(block.Type)),
	}
	for _, err := range spec.Causes(block.Translate().Validate()) {
		p.Faults = append(p.Faults, "the agent rejects the policy: "+err.Error())
	}
	if block.Doc.Schedule != nil {
		p.Warnings = append(p.Warnings, "outside the policy's schedule the agent calls nothing, "+
			"so repairs, rollouts and the answer to spot notices stop too; move the schedule block into the checks")
	}
	if block.Doc.Target != nil {
		p.Target = block.Doc.Target.Name
		p.Config = block.Doc.Target.Config
	}
	for _, c := range block.Doc.Checks {
		p.Checks = append(p.Checks, spec.Check{
			Name:     c.Name,
			Source:   cmp.Or(c.Source, plugins.InternalAPMNomad),
			Query:    c.Query,
			Strategy: lo.FromPtr(c.Strategy).Name,
			Settings: lo.FromPtr(c.Strategy).Config,
			Instant:  c.QueryWindowHCL == "instant",
		})
		p.Faults = append(p.Faults, instantFlaws(c)...)
	}
	return p
}

// paceOf leaves a duration that cannot be read at zero. durationFlaws reports it.
func paceOf(doc *sdk.FileDecodePolicyDoc) (pace spec.Pace) {
	pace.Interval, _ = time.ParseDuration(doc.EvaluationIntervalHCL)
	pace.Cooldown, _ = time.ParseDuration(doc.CooldownHCL)
	pace.CooldownOnScaleUp, _ = time.ParseDuration(doc.CooldownOnScaleUpHCL)
	return pace
}

// The functions below repeat rules of the agent's policy package, which cannot
// be imported without the SDK of every cloud that the agent supports.

func boundFlaws(block *sdk.FileDecodeScalingPolicy) []string {
	if block.Min < 0 || block.Min > block.Max {
		return []string{fmt.Sprintf("min = %d and max = %d: the agent rejects the policy; keep min between 0 and max",
			block.Min, block.Max)}
	}
	return nil
}

func typeFlaws(kind string) []string {
	if kind != sdk.ScalingPolicyTypeCluster && kind != sdk.ScalingPolicyTypeHorizontal {
		return []string{
			fmt.Sprintf(`type = %q: the agent never acts on a policy of that type; write "cluster"`, kind),
		}
	}
	return nil
}

// durationFlaws hold for every policy of the file, since one bad duration stops them all.
func durationFlaws(doc *sdk.FileDecodePolicyDoc) []string {
	flaws := slices.Concat(
		durationFlaw("cooldown", doc.CooldownHCL),
		durationFlaw("cooldown_on_scale_up", doc.CooldownOnScaleUpHCL),
		durationFlaw("evaluation_interval", doc.EvaluationIntervalHCL),
	)
	if paceOf(doc).Interval < 0 {
		const negative = `evaluation_interval = %q: a negative interval crashes the agent; write a duration like "10s"`
		flaws = append(flaws, fmt.Sprintf(negative, doc.EvaluationIntervalHCL))
	}
	for _, c := range doc.Checks {
		flaws = append(flaws, durationFlaw("query_window_offset", c.QueryWindowOffsetHCL)...)
		if c.QueryWindowHCL != "instant" {
			flaws = append(flaws, durationFlaw("query_window", c.QueryWindowHCL)...)
		}
	}
	return flaws
}

func instantFlaws(c *sdk.FileDecodePolicyCheckDoc) []string {
	if c.QueryWindowHCL != "instant" || c.Strategy == nil || c.Strategy.Name != plugins.InternalStrategyThreshold {
		return nil
	}
	points, _ := strconv.Atoi(c.Strategy.Config["within_bounds_trigger"])
	if points == 1 {
		return nil
	}
	return []string{
		fmt.Sprintf(`check %q: the agent rejects an "instant" threshold; set within_bounds_trigger = 1`, c.Name),
	}
}

func durationFlaw(key, value string) []string {
	_, err := time.ParseDuration(value)
	if value != "" && err != nil {
		return []string{fmt.Sprintf("%s = %q: the agent rejects the whole file; "+
			`write a duration like "30s", "5m" or "1h"`, key, value)}
	}
	return nil
}
