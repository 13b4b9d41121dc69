package check

import (
	"slices"
	"strconv"
	"strings"

	"aws-ec2/plugin/spec"

	"github.com/hashicorp/nomad-autoscaler/plugins"
	"github.com/hashicorp/nomad-autoscaler/sdk"
)

// files judges the policy and the agent's target block as they are written.
func (j *judge) files() {
	for _, flaw := range j.Flaws {
		j.fault(topicPolicy, "%s", flaw)
	}
	for _, rival := range j.Rivals {
		j.fault(topicPolicy, "the policy %s scales the same pool; give each policy its own aws_pool_name", rival)
	}
	j.keys(topicPolicy, j.SpecKeys)
	for _, why := range j.Dormancy() {
		j.warn(topicPolicy, "%s", why)
	}
	j.pass(topicPolicy, "the keys of the pool %q are sound", j.Spec.Pool)

	j.keys(topicAgent, j.ConnectionKeys)
	if j.AgentGiven {
		j.pass(topicAgent, "the keys of the target %q are sound", j.Target)
	}
}

func (j *judge) keys(topic string, v Problems) {
	for _, mistake := range v.Mistakes {
		j.fault(topic, "%v", mistake)
	}
	for _, warning := range v.Warnings {
		j.warn(topic, "%s", warning)
	}
}

// metrics judges whether the policy's checks can measure the pool at all times.
// One query that fails stops the whole evaluation.
func (j *judge) metrics() {
	for _, c := range j.Checks {
		apm, declared := j.APMs[c.Source]
		switch {
		case !declared && j.AgentGiven:
			j.fault(topicMetrics, "the check %q has source = %q, but the agent's config has no such apm block; add one", c.Name, c.Source)
		case apm.Driver == plugins.InternalAPMNomad && (isShort(c.Query) || strings.HasPrefix(c.Query, "node_")):
			j.nodeMetric(c, apm)
			j.pass(topicMetrics, "%s can measure the pool, also while a node drains", c.Source)
		}
	}
}

// isShort reports whether the agent completes a query from the target block.
func isShort(query string) bool { return strings.Contains(query, "_") && !strings.Contains(query, "/") }

// nodeMetric judges a query that the agent's Nomad source answers from a class
// of nodes.
func (j *judge) nodeMetric(c spec.Check, apm spec.Plugin) {
	class := j.Spec.NodeClass
	if parts := strings.Split(c.Query, "/"); isShort(c.Query) && class == "" {
		j.fault(topicMetrics, "the query %q selects nodes by class; set %s in the target block", c.Query, sdk.TargetConfigKeyClass)
	} else if len(parts) > 1 && class != "" && parts[1] != class {
		j.warn(topicMetrics, "the query %q measures the class %q, but %s = %q; make them agree", c.Query, parts[1], sdk.TargetConfigKeyClass, class)
	}

	const ignoreDrain = "node_filter_ignore_drain"
	if ignores, _ := strconv.ParseBool(apm.Config[ignoreDrain]); !ignores && j.AgentGiven {
		j.fault(topicMetrics, `%[1]s fails while a node drains, which stops all scaling; set %[2]s = "true" in the config of the agent's apm %[1]q block`,
			c.Source, ignoreDrain)
	} else if !ignores {
		j.warn(topicMetrics, `%s fails while a node drains, unless the agent's apm block sets %s = "true"; pass -config to have that tested`,
			c.Source, ignoreDrain)
	}

	if slices.Max([]int{j.Min, j.Spec.MinCount, j.Spec.MinPerZone}) <= 0 {
		j.fault(topicMetrics, "min = 0, but %s fails on an empty pool, which then never grows again; set min and min_count to 1 or more", c.Source)
	}
}

// floors judges the plugin's floors against the agent's bounds. Zones is 0 if
// their number is not known.
func (j *judge) floors(zones int) {
	perZone := j.Spec.MinPerZone * max(zones, 1)
	floor := max(j.Spec.MinCount, perZone)
	if j.Spec.MinCount > j.Max {
		j.fault(topicFloors, "min_count = %d is above max = %d, and would outrank it; lower min_count or raise max", j.Spec.MinCount, j.Max)
	}
	if perZone > j.Max {
		j.fault(topicFloors, "min_per_zone = %d needs %d instances, which is above max = %d; lower min_per_zone or raise max",
			j.Spec.MinPerZone, perZone, j.Max)
	}
	if zones == 0 && j.Spec.MinPerZone > 0 {
		return
	}
	if j.Min > floor {
		j.warn(topicFloors, "the agent does not always restore min = %[1]d after instances are lost; set min_count = %[1]d in the target block", j.Min)
	}
	j.pass(topicFloors, "the pool stays between %d and %d instances", floor, j.Max)
}
