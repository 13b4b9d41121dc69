package check

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad-autoscaler/plugins"
	"github.com/hashicorp/nomad-autoscaler/sdk"

	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
)

// passConfig is the fix for what cannot be judged without the agent's config.
const passConfig = "pass -config to have that tested"

// judgeMetrics judges whether the policy's checks can measure the pool at all times.
// One query that fails stops the whole evaluation.
func judgeMetrics(j *judge) {
	for _, c := range j.Checks {
		apm, declared := j.APMs[c.Source]
		switch {
		case j.isOwnMetric(c):
			judgeOwnMetric(j, c)
		case strings.HasPrefix(c.Query, spec.Query("")) && declared:
			j.fault(topicMetrics, "the check %q sends %q to %s; "+
				`set its source to the label of an apm block with driver = "aws-ec2"`, c.Name, c.Query, c.Source)
		case !declared && j.AgentGiven:
			j.fault(topicMetrics, "the check %q has source = %q, but the agent's config has no such apm block; add one",
				c.Name, c.Source)
		case apm.Driver == plugins.InternalAPMNomad && c.Query != "":
			judgeNomadMetric(j, c, apm)
		}
	}
	if j.UsesMetric() {
		judgePace(j)
	}
}

// isShort reports whether the agent completes a query from the target block.
func isShort(query string) bool { return strings.Contains(query, "_") && !strings.Contains(query, "/") }

// These are the long queries that nomad-apm answers in Nomad Autoscaler 0.5.0.
var (
	nodeQuery      = regexp.MustCompile(`^node_percentage-allocated_(cpu|memory)/[^/]*/`)
	taskGroupQuery = regexp.MustCompile(`^taskgroup_(avg|max|min|sum)_(cpu|memory)(-allocated)?/[^/]+/.+`)
)

// inNomadJob reports whether the policy is stored in a task group of a Nomad job.
func (s Subject) inNomadJob() bool {
	target := sdk.ScalingPolicyTarget{Config: s.Config}
	return target.IsJobTaskGroupTarget()
}

// completeQuery expands a short query as the agent does. In a Nomad job, that makes it a query about the task group.
func completeQuery(s Subject, query string) string {
	switch {
	case !isShort(query):
		return query
	case s.inNomadJob():
		return "taskgroup_" + query + "/group/job"
	}
	return "node_" + query + "/class/class"
}

// queryFix recommends a query that Nomad Autoscaler 0.5.0 and its successor both accept.
func queryFix(s Subject) string {
	if s.inNomadJob() {
		return fmt.Sprintf("scale on %s, or move the policy to a file and use a short query", spec.Query(s.Spec.Pool))
	}
	return `write "percentage-allocated_cpu" or "percentage-allocated_memory", with node_class in the target block`
}

// judgeNomadMetric judges a check whose source is nomad-apm.
func judgeNomadMetric(j *judge, c spec.Check, apm spec.Plugin) {
	query := completeQuery(j.Subject, c.Query)
	switch {
	case c.Instant:
		j.fault(topicMetrics, `the check %q has query_window = "instant", which %s refuses; remove it`,
			c.Name, c.Source)
	case nodeQuery.MatchString(query):
		if isShort(c.Query) {
			judgeShortQuery(j, c.Query)
		} else {
			judgeLongQuery(j, c.Query)
		}
		judgeIgnoreDrain(j, c.Source, apm)
		judgeBlindSpots(j, c.Source)
		j.pass(topicMetrics, "%s can measure the pool, also while a node drains", c.Source)
	case !taskGroupQuery.MatchString(query):
		j.fault(topicMetrics, "%s rejects the query %q at every evaluation; %s", c.Source, c.Query, queryFix(j.Subject))
	}
}

// judgeShortQuery judges node_class, from which the agent completes the query.
func judgeShortQuery(j *judge, query string) {
	class := j.Spec.NodeClass
	written := j.Config[sdk.TargetConfigKeyClass]
	switch {
	case class == "":
		j.fault(topicMetrics, "the query %q selects nodes by class; set node_class in the target block", query)
	case written != class:
		j.fault(topicMetrics, "node_class = %q: the agent looks for exactly that class, and finds no node; "+
			"write %q", written, class)
	}
}

// judgeLongQuery judges a query that names its own class of nodes.
func judgeLongQuery(j *judge, query string) {
	class := strings.Split(query, "/")[1]
	fix := queryFix(j.Subject)
	switch {
	case noNodeHasClass(j.nodes, class):
		j.fault(topicMetrics, "the query %q fails at every evaluation, as no node has the class %q; %s",
			query, class, fix)
	case j.Spec.NodeClass != "" && class != j.Spec.NodeClass:
		j.warn(topicMetrics, "the query %q measures the class %q, but node_class = %q; %s",
			query, class, j.Spec.NodeClass, fix)
	case strings.HasSuffix(query, "/class"):
		j.warn(topicMetrics, "the query %q has the long form, which the agent refuses after release 0.5.0; %s",
			query, fix)
	}
}

// judgeIgnoreDrain finds a nomad-apm that fails while a node drains.
func judgeIgnoreDrain(j *judge, source string, apm spec.Plugin) {
	const key = "node_filter_ignore_drain"
	ignoresDrain, _ := strconv.ParseBool(apm.Config[key])
	if ignoresDrain {
		return
	}
	fix := fmt.Sprintf(`set %s = "true" in the config of the agent's apm %q block`, key, source)
	switch {
	case !j.AgentGiven:
		j.warn(topicMetrics, `%s fails while a node drains, unless the agent's apm block sets %s = "true"; %s`,
			source, key, passConfig)
	case j.Spec.ASG != "":
		j.warn(topicMetrics, "%s fails while a node drains, so the group cannot grow meanwhile; %s", source, fix)
	default:
		j.fault(topicMetrics, "%s fails while a node drains, which stops all scaling; %s", source, fix)
	}
}

// judgeBlindSpots finds a policy that needs nomad-apm to measure booting instances, or an empty pool.
func judgeBlindSpots(j *judge, source string) {
	if j.Spec.IgnoreInit {
		j.warn(topicMetrics, "%s cannot see instances that boot, so with node_filter_ignore_init "+
			"a cooldown shorter than a boot runs the pool to max; remove the key, or use %s",
			source, spec.Query(j.Spec.Pool))
	}
	if max(j.Min, j.Spec.MinCount, j.Spec.MinPerZone, j.groupMin) <= 0 {
		j.fault(topicMetrics, "min = 0, but %s fails on an empty pool, which then never grows again; "+
			"set min and min_count to 1 or more", source)
	}
}

// judgeOwnMetric judges a check whose source is this plugin.
func judgeOwnMetric(j *judge, c spec.Check) {
	const apmSettings = `driver = "aws-ec2" and args = ["apm"]`
	apm, declared := j.APMs[c.Source]
	switch {
	case !j.AgentGiven:
		j.warn(topicMetrics, "the check %q needs an apm %q block with %s in the agent's config; %s",
			c.Name, c.Source, apmSettings, passConfig)
	case !declared:
		j.fault(topicMetrics, "the check %q has source = %q, but the agent's config has no such apm block; "+
			"add one, with %s", c.Name, c.Source, apmSettings)
	case !slices.Contains(apm.Args, spec.MetricArg):
		j.fault(topicMetrics, "the agent's apm %q block would start the target again, and the agent would not run; "+
			`add args = ["apm"]`, c.Source)
	default:
		judgeMetricConfig(j, c.Source, apm)
	}

	rightQuery := spec.Query(j.Spec.Pool)
	pool, err := spec.ParseQuery(c.Query)
	switch {
	case err != nil:
		j.fault(topicMetrics, "in the check %q, %v", c.Name, err)
	case pool != j.Spec.Pool:
		j.fault(topicMetrics, "the check %q asks what the pool %q needs, but the policy scales %q; write query = %q",
			c.Name, pool, j.Spec.Pool, rightQuery)
	}
	if c.Strategy == plugins.InternalStrategyTargetValue {
		j.fault(topicMetrics, "the check %q would multiply the count by the metric, which is a count already; "+
			`write strategy "pass-through" {}`, c.Name)
	}
	j.pass(topicMetrics, "%s follows the waiting work, also from an empty pool and while instances boot", rightQuery)
}

// judgeMetricConfig judges the config in the apm block of the plugin's own metric.
func judgeMetricConfig(j *judge, label string, apm spec.Plugin) {
	connection, _, err := spec.ParseConnection(apm.Config)
	for _, mistake := range spec.Causes(err) {
		j.fault(topicMetrics, "in the agent's apm %q block, %v", label, mistake)
	}
	apmRegion := connection.AWS.Region
	if apmRegion != "" && j.region != "" && apmRegion != j.region {
		j.fault(topicMetrics, "the agent's apm %q block has aws_region = %q, but the pool is in %s; make them agree",
			label, apmRegion, j.region)
	}
}

// noNodeHasClass is false while the nodes are not known.
func noNodeHasClass(nodes []*nomad.Node, class string) bool {
	if nodes == nil || class == "" {
		return false
	}
	filter := scaleutils.Filter{Class: class}
	return !slices.ContainsFunc(nodes, func(n *nomad.Node) bool { return filter.Mismatch(n).Key == "" })
}
