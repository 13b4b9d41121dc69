// Package spec turns the agent's config maps into typed, checked settings. The one table of keys is in
// keys.go, and each key has a reader whose error says how to mend the value.
//
// The rules that act on the settings belong in plugin/plan. This package calls neither AWS nor Nomad.
// It may import cloud, scaleutils and scaleutils/nomad for their types, and nothing else under plugin.
package spec

import (
	"cmp"
	"fmt"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils"
)

// Spec is a policy's target block, with its defaults filled in.
type Spec struct {
	// Pool is the pool's name. For an Auto Scaling group, it is the group's name.
	Pool string
	// ASG is the Auto Scaling group that holds the instances, or "".
	ASG string
	// Hook is the group's lifecycle hook that the plugin serves, or "".
	Hook string
	// IgnoreActivities is the key ignore_asg_events.
	IgnoreActivities bool
	// Protection is true if members with scale-in protection stay. It is nil if the agent's config decides.
	Protection *bool

	// Template is an ID or a name. Version is a number, "$Default" or "$Latest".
	Template, Version string
	Subnets           []string
	// Types and Markets are in order of preference. Without types, the template's type is used. See ByPattern.
	Types []string
	// ExcludedTypes, VCPUs and MemoryGiB narrow the types.
	ExcludedTypes    []string
	VCPUs, MemoryGiB Range
	Markets          []cloud.Market
	Tags             cloud.Tags
	// LowestPrice puts the price before the order of the types.
	LowestPrice bool
	// OnDemandBase is how many instances are on-demand, whatever the markets.
	OnDemandBase int
	// TargetGroups are ARNs.
	TargetGroups []string
	// DataVolume has a size only in a stateful pool.
	DataVolume cloud.VolumeSettings

	// NodeClass, Datacenter and NodePool are what the agent's metrics measure.
	NodeClass, Datacenter, NodePool string

	Selector                scaleutils.Selector
	DrainDeadline           time.Duration
	IgnoreSystemJobs, Purge bool

	IgnoreInit, IgnoreDrain, IgnoreIneligible bool

	FitCheck, ProtectBatch, FinishBatch bool
	// DisposableVolumes are the host volumes whose contents may be lost.
	DisposableVolumes VolumeNames

	// JoinTimeout is 0 when nothing is ever repaired.
	JoinTimeout          time.Duration
	MinCount, MinPerZone int

	// MaxVCPUs and MaxHourlyCost are 0 when there is no such limit.
	MaxVCPUs      int
	MaxHourlyCost float64

	// IdleTime, MinPriority, Spare and SpareFor matter only under the plugin's own metric.
	IdleTime    time.Duration
	MinPriority int
	Spare       Amount
	SpareFor    []SpareFor

	ReplaceDrifted, Rebalance, Consolidate bool
	// MaxAge is 0 when instances may grow as old as they like.
	MaxAge   time.Duration
	MaxSurge Amount
	// Window is a cron expression for when replacements may begin, or "" if they may begin at any time.
	Window       string
	WindowLength time.Duration
	// WindowTimeZone is the IANA name of the time zone in which Window is read.
	WindowTimeZone string

	DryRun bool
}

// WithAgentDefaults returns the policy with the defaults that the agent's config sets.
func (s Spec) WithAgentDefaults(c Connection) Spec {
	s.Protection = cmp.Or(s.Protection, &c.Protection)
	return s
}

// Owner names the pool in the markers of its drains.
// A group and a pool may share a name, so a group gets a prefix with an asterisk, which no pool's name has.
func (s Spec) Owner() string { return lo.Ternary(s.ASG == "", s.Pool, "asg*"+s.ASG) }

// Filter returns how the agent's metrics pick the pool's nodes.
func (s Spec) Filter() scaleutils.Filter {
	return scaleutils.Filter{Class: s.NodeClass, Datacenter: s.Datacenter, Pool: s.NodePool}
}

// TypesFrom returns the instance types that the policy or the template names. There is none
// if they are matched by pattern, or left to the template's attributes.
func (s Spec) TypesFrom(t cloud.Template) []string {
	if s.ByPattern() {
		return nil
	}
	if len(s.Types) == 0 && t.Type != "" {
		return []string{t.Type}
	}
	return s.Types
}

// UsesPrices reports whether what the pool launches depends on prices.
func (s Spec) UsesPrices() bool {
	return s.LowestPrice || s.Consolidate || s.ByPattern() || s.MaxHourlyCost > 0
}

// Amount is a number of instances, or a share of them.
type Amount struct {
	Number int
	// Percent is true when Number is a share of the pool.
	Percent bool
}

// Of returns the number for a pool of the given size. A share is rounded up.
func (a Amount) Of(size int) int {
	if a.Percent {
		return (a.Number*size + 99) / 100
	}
	return a.Number
}

// HookIn returns the hook that the policy names, among those of its group.
func (s Spec) HookIn(hooks []cloud.Hook) (cloud.Hook, error) {
	if hook, found := lo.Find(hooks, func(h cloud.Hook) bool { return h.Name == s.Hook }); found {
		return hook, nil
	}
	return cloud.Hook{}, fmt.Errorf("aws_lifecycle_hook = %q: the group has no termination hook of that name; "+
		"add one, or correct the key", s.Hook)
}
