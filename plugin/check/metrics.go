package check

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad-autoscaler/plugins"
	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/samber/lo"

	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
)

// metrics judges whether the policy's checks can measure the pool at all times.
// One query that fails stops the whole evaluation.
func (j *judge) metrics() {
	for _, c := range j.Checks {
		apm, declared := j.APMs[c.Source]
		switch {
		case j.asksUs(c):
			j.ownMetric(c)
		case strings.HasPrefix(c.Query, spec.Query("")) && declared:
			j.fault(topicMetrics, `the check %q sends %q to %s; set its source to the label of an apm block with driver = "aws-ec2"`, c.Name, c.Query, c.Source)
		case !declared && j.AgentGiven:
			j.fault(topicMetrics, "the check %q has source = %q, but the agent's config has no such apm block; add one", c.Name, c.Source)
		case apm.Driver == plugins.InternalAPMNomad && c.Query != "":
			j.nomadMetric(c, apm)
		}
	}
	if j.UsesMetric() {
		judgePace(j)
	}
}

// isShort reports whether the agent completes a query from the target block.
func isShort(query string) bool { return strings.Contains(query, "_") && !strings.Contains(query, "/") }

// These are the whole queries that the agent's Nomad source answers.
var (
	nodeQuery  = regexp.MustCompile(`^node_percentage-allocated_(cpu|memory)/[^/]*/`)
	groupQuery = regexp.MustCompile(`^taskgroup_(avg|max|min|sum)_(cpu|memory)(-allocated)?/[^/]+/.+`)
)

// nomadMetric completes a short query as the agent does. In a Nomad job that makes it one about the task group.
func (j *judge) nomadMetric(c spec.Check, apm spec.Plugin) {
	query, target := c.Query, sdk.ScalingPolicyTarget{Config: j.Config}
	if isShort(query) {
		query = lo.Ternary(target.IsJobTaskGroupTarget(), "taskgroup_"+query+"/group/job", "node_"+query+"/class/class")
	}
	switch {
	case c.Instant:
		j.fault(topicMetrics, `the check %q has query_window = "instant", which %s refuses; remove it`, c.Name, c.Source)
	case nodeQuery.MatchString(query):
		j.nodeMetric(c, apm)
		j.pass(topicMetrics, "%s can measure the pool, also while a node drains", c.Source)
	case !groupQuery.MatchString(query):
		j.fault(topicMetrics, `%s rejects the query %q at every evaluation; write "node_percentage-allocated_cpu/%s/class", or the same with memory`,
			c.Source, c.Query, cmp.Or(j.Spec.NodeClass, "CLASS"))
	}
}

// nodeMetric judges a query that the agent's Nomad source answers from a class
// of nodes.
func (j *judge) nodeMetric(c spec.Check, apm spec.Plugin) {
	class := j.Spec.NodeClass
	if parts := strings.Split(c.Query, "/"); isShort(c.Query) && class == "" {
		j.fault(topicMetrics, "the query %q selects nodes by class; set %s in the target block", c.Query, sdk.TargetConfigKeyClass)
	} else if written := j.Config[sdk.TargetConfigKeyClass]; isShort(c.Query) && written != class {
		j.fault(topicMetrics, "%s = %q: the agent measures a class of just that name, and finds no node; write %q", sdk.TargetConfigKeyClass, written, class)
	} else if len(parts) > 1 && noNodeHas(j, parts[1]) {
		j.fault(topicMetrics, "the query %q fails at every evaluation, as no node has the class %q; name that of the pool's nodes", c.Query, parts[1])
	} else if len(parts) > 1 && class != "" && parts[1] != class {
		j.warn(topicMetrics, "the query %q measures the class %q, but %s = %q; make them agree", c.Query, parts[1], sdk.TargetConfigKeyClass, class)
	}

	const ignoreDrain = "node_filter_ignore_drain"
	if ignores, _ := strconv.ParseBool(apm.Config[ignoreDrain]); !ignores && j.AgentGiven && j.Spec.Group != "" {
		j.warn(topicMetrics, `%s fails while a node drains, so the group cannot grow meanwhile; set %s = "true" in the config of the agent's apm %[1]q block`, c.Source, ignoreDrain)
	} else if !ignores && j.AgentGiven {
		j.fault(topicMetrics, `%[1]s fails while a node drains, which stops all scaling; set %[2]s = "true" in the config of the agent's apm %[1]q block`,
			c.Source, ignoreDrain)
	} else if !ignores {
		j.warn(topicMetrics, `%s fails while a node drains, unless the agent's apm block sets %s = "true"; pass -config to have that tested`,
			c.Source, ignoreDrain)
	}

	if j.Spec.IgnoreInit {
		j.warn(topicMetrics, "%s cannot see instances that boot, so with node_filter_ignore_init a cooldown shorter than a boot runs the pool to max; remove the key, or use %s", c.Source, spec.Query(j.Spec.Pool))
	}
	if slices.Max([]int{j.Min, j.Spec.MinCount, j.Spec.MinPerZone, j.groupMin}) <= 0 {
		j.fault(topicMetrics, "min = 0, but %s fails on an empty pool, which then never grows again; set min and min_count to 1 or more", c.Source)
	}
}

// ownMetric judges a check whose source is this plugin.
func (j *judge) ownMetric(c spec.Check) {
	switch apm, declared := j.APMs[c.Source]; {
	case !j.AgentGiven:
		j.warn(topicMetrics, `the check %q needs an apm %q block with driver = "aws-ec2" and args = ["apm"] in the agent's config; pass -config to have that tested`, c.Name, c.Source)
	case !declared:
		j.fault(topicMetrics, `the check %q has source = %q, but the agent's config has no such apm block; add one, with driver = "aws-ec2" and args = ["apm"]`, c.Name, c.Source)
	case !slices.Contains(apm.Args, spec.MetricArg):
		j.fault(topicMetrics, `the agent's apm %q block would start the target again, and the agent would not run; add args = ["apm"]`, c.Source)
	default:
		judgeMetricConfig(j, c.Source, apm)
	}
	switch pool, err := spec.ParseQuery(c.Query); {
	case err != nil:
		j.fault(topicMetrics, "in the check %q, %v", c.Name, err)
	case pool != j.Spec.Pool:
		j.fault(topicMetrics, "the check %q asks what the pool %q needs, but the policy scales %q; write query = %q", c.Name, pool, j.Spec.Pool, spec.Query(j.Spec.Pool))
	}
	if c.Strategy == plugins.InternalStrategyTargetValue {
		j.fault(topicMetrics, `the check %q would multiply the count by the metric, which is a count already; write strategy "pass-through" {}`, c.Name)
	}
	j.pass(topicMetrics, "%s follows the waiting work, also from an empty pool and while instances boot", spec.Query(j.Spec.Pool))
}

func judgeMetricConfig(j *judge, label string, apm spec.Plugin) {
	connection, _, err := spec.ParseConnection(apm.Config)
	for _, mistake := range spec.Causes(err) {
		j.fault(topicMetrics, "in the agent's apm %q block, %v", label, mistake)
	}
	if asked, has := connection.AWS.Region, j.region; asked != "" && has != "" && asked != has {
		j.fault(topicMetrics, "the agent's apm %q block has aws_region = %q, but the pool is in %s; make them agree", label, asked, has)
	}
}

func noNodeHas(j *judge, class string) bool {
	return j.nodes != nil && class != "" && !slices.ContainsFunc(j.nodes, func(n *nomad.Node) bool { return scaleutils.Filter{Class: class}.Mismatch(n).Key == "" })
}
