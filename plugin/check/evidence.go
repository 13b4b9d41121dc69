package check

import (
	"errors"
	"slices"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

// Subject is a policy of this plugin's, with its two target blocks parsed.
type Subject struct {
	spec.Policy
	// AgentGiven is true if the agent's config was read. Otherwise the next fields hold the agent's defaults.
	AgentGiven bool
	// Targets, APMs and Strategies are the agent's plugin blocks, by label.
	Targets, APMs, Strategies map[string]spec.Plugin
	AgentPace                 spec.Pace
	// PluginDirError says why the agent could not start the plugin from its plugin_dir.
	PluginDirError error
	// Rivals name the other enabled policies that scale the same pool with different keys.
	Rivals []string

	Spec       spec.Spec
	Connection spec.Connection
	// SpecKeys and ConnectionKeys are what parsing those two had to say.
	SpecKeys, ConnectionKeys Problems
}

// Problems are what is wrong with a block. It is usable only if there is no mistake.
type Problems struct {
	Warnings []string
	Mistakes []error
}

// Mistakes returns those of both blocks, a line each.
func (s Subject) Mistakes() error {
	return errors.Join(slices.Concat(s.SpecKeys.Mistakes, s.ConnectionKeys.Mistakes)...)
}

// Dormancy says why a sound policy scales nothing.
func (s Subject) Dormancy() []string {
	switch {
	case len(s.Flaws) > 0:
	case !s.Enabled:
		return []string{"the agent skips this policy; set enabled = true to run it"}
	case s.Spec.DryRun:
		return []string{`with dry-run = "true" the agent only logs plans; remove it to scale`}
	}
	return nil
}

// asksUs reports whether a check's source is the plugin's own metric. Without the agent's
// config, the query has to tell.
func (s Subject) asksUs(c spec.Check) bool {
	if apm, declared := s.APMs[c.Source]; declared {
		return apm.Driver == spec.Driver
	}
	_, err := spec.ParseQuery(c.Query)
	return err == nil || c.Source == spec.Driver
}

// UsesMetric reports whether the policy scales on what its pool's work needs.
func (s Subject) UsesMetric() bool {
	return slices.ContainsFunc(s.Checks, func(c spec.Check) bool {
		pool, _ := spec.ParseQuery(c.Query)
		return s.asksUs(c) && pool == s.Spec.Pool
	})
}

// Evidence is what EC2 and Nomad said of a policy.
type Evidence struct {
	// Connect is why no client could be set up. If it is set, nothing else is.
	Connect error

	Region    string
	Instances Answer[[]cloud.Instance]
	Template  Answer[cloud.Template]
	Subnets   Answer[[]cloud.Subnet]
	Sizes     Answer[[]cloud.InstanceType]
	Offerings Answer[[]cloud.Offering]
	// Catalog is read only for a policy that matches types by pattern.
	Catalog Answer[cloud.Catalog]
	// OfClass are the instances of the nodes that the policy selects. They are looked up only for an empty pool.
	OfClass      []cloud.Instance
	TargetGroups []TargetGroup
	// These test the rights of a stateful pool.
	Volumes, CreateVolume, AttachVolume, GrowVolume Answer[struct{}]
	Group                                           Group
	// These only test a permission.
	Launch, Terminate, Tag, Notices, Protection Answer[struct{}]

	Nodes    Answer[[]*nomad.Node]
	Work     Answer[*nomad.Work]
	CanDrain Answer[bool]
	Upkeep   Answer[*plan.Plan]
	// Snapshot is what the plan in Upkeep was made from, or nil.
	Snapshot *roster.Snapshot
}

// Group is what Auto Scaling said of the policy's group.
type Group struct {
	Settings Answer[cloud.Group]
	Hooks    Answer[[]cloud.Hook]
	// These only test permissions.
	Reads, Complete, Heartbeat Answer[struct{}]
	// Standby tests those to read its target groups, and to take a member out of them.
	Standby Answer[struct{}]
}

// TargetGroup is what the load balancers said of one.
type TargetGroup struct {
	ARN      string
	Settings Answer[cloud.TargetGroup]
	Zones    Answer[[]string]
	// Rights tests those to read its targets and to change them.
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
