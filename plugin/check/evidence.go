package check

import (
	"errors"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

// Subject is a policy that uses this plugin. It holds two parsed target blocks: the policy's and the agent's.
type Subject struct {
	spec.Policy
	// AgentGiven is true if the agent's config was read. Otherwise the next fields hold the agent's defaults.
	AgentGiven bool
	// Targets, APMs and Strategies are the agent's plugin blocks, by label.
	Targets, APMs, Strategies map[string]spec.Plugin
	AgentPace                 spec.Pace
	// PluginDirError says why the agent could not start the plugin from its plugin_dir.
	PluginDirError error
	// ConflictingPolicies name the other enabled policies that scale the same pool with different keys.
	ConflictingPolicies []string

	Spec       spec.Spec
	Connection spec.Connection
	// SpecKeys and ConnectionKeys are the problems that parsing found in Spec and in Connection.
	SpecKeys, ConnectionKeys Problems
}

// Problems are what is wrong with a target block. The block is usable only if it has no mistake.
type Problems struct {
	Warnings []string
	Errors   []error
}

// KeyErrors returns the mistakes of both target blocks, one on each line.
func (s Subject) KeyErrors() error {
	return errors.Join(slices.Concat(s.SpecKeys.Errors, s.ConnectionKeys.Errors)...)
}

// WhyInactive says why a sound policy scales nothing.
func (s Subject) WhyInactive() []string {
	switch {
	case len(s.Faults) > 0:
		// The policy is not sound, and its flaws say why.
	case !s.Enabled:
		return []string{"the agent skips this policy; set enabled = true to run it"}
	case s.Spec.DryRun:
		return []string{`with dry-run = "true" the agent only logs plans; remove it to scale`}
	}
	return nil
}

// isOwnMetric reports whether a check's source is the plugin's own metric. If the agent's config does
// not declare the source, the query and the source's label decide.
func (s Subject) isOwnMetric(c spec.Check) bool {
	if apm, declared := s.APMs[c.Source]; declared {
		return apm.Driver == spec.Driver
	}
	_, err := spec.ParseQuery(c.Query)
	return err == nil || c.Source == spec.Driver
}

// asksPoolsMetric reports whether a check asks needed_nodes for the policy's own pool.
func (s Subject) asksPoolsMetric(c spec.Check) bool {
	pool, _ := spec.ParseQuery(c.Query)
	return s.isOwnMetric(c) && pool == s.Spec.Pool
}

// UsesMetric reports whether the policy scales on needed_nodes for its own pool.
func (s Subject) UsesMetric() bool { return slices.ContainsFunc(s.Checks, s.asksPoolsMetric) }

// OtherChecks names the policy's checks that do not ask its pool's own metric. No command can evaluate them.
func (s Subject) OtherChecks() []string {
	return lo.FilterMap(s.Checks, func(c spec.Check, _ int) (string, bool) { return c.Name, !s.asksPoolsMetric(c) })
}

// Evidence is what AWS and Nomad said about a policy.
type Evidence struct {
	// Connect is why no client could be set up. If it is set, the other fields are empty.
	Connect error

	Region    string
	Instances Answer[[]cloud.Instance]
	Template  Answer[cloud.Template]
	Subnets   Answer[[]cloud.Subnet]
	Sizes     Answer[[]cloud.InstanceType]
	Offerings Answer[[]cloud.Offering]
	// Catalog is read only for a policy that matches types by pattern.
	Catalog Answer[cloud.Catalog]
	// SelectedInstances are the instances of the nodes that the policy selects.
	// They are looked up only for an empty pool.
	SelectedInstances []cloud.Instance
	TargetGroups      []TargetGroup

	// These test the permissions that a stateful pool needs.
	Volumes, CreateVolume, AttachVolume, GrowVolume Answer[struct{}]

	Group Group

	// These only test a permission.
	Launch, Terminate, Tag, Notices, Protection Answer[struct{}]

	Nodes    Answer[[]*nomad.Node]
	Work     Answer[*nomad.Work]
	CanDrain Answer[bool]
	Upkeep   Answer[*plan.Plan]
	// Snapshot is what the plan in Upkeep was made from, or nil.
	Snapshot *roster.Snapshot
}

// Group is what Auto Scaling said about the policy's Auto Scaling group.
type Group struct {
	Settings Answer[cloud.ASG]
	Hooks    Answer[[]cloud.Hook]
	// These only test permissions.
	Reads, Complete, Heartbeat Answer[struct{}]
	// Standby tests the permissions to read the group's target groups, and to take a member out of them.
	Standby Answer[struct{}]
}

// TargetGroup is what Elastic Load Balancing said about one target group.
type TargetGroup struct {
	ARN      string
	Settings Answer[cloud.TargetGroup]
	Zones    Answer[[]string]
	// Rights tests the permissions to read and to change its targets.
	Rights Answer[struct{}]
}

// Answer is the result of one call. The zero Answer is for a call not made.
type Answer[T any] struct {
	Asked bool
	Value T
	Err   error
}

// OK reports whether the call was made, and succeeded.
func (a Answer[T]) OK() bool { return a.Asked && a.Err == nil }
