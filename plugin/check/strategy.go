package check

import (
	"cmp"
	"strconv"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad-autoscaler/plugins"
	fixedvalue "github.com/hashicorp/nomad-autoscaler/plugins/builtin/strategy/fixed-value/plugin"
	passthrough "github.com/hashicorp/nomad-autoscaler/plugins/builtin/strategy/pass-through/plugin"
	targetvalue "github.com/hashicorp/nomad-autoscaler/plugins/builtin/strategy/target-value/plugin"
	threshold "github.com/hashicorp/nomad-autoscaler/plugins/builtin/strategy/threshold/plugin"
	"github.com/hashicorp/nomad-autoscaler/plugins/strategy"
	"github.com/hashicorp/nomad-autoscaler/sdk"

	"aws-ec2/plugin/spec"
)

// builtInStrategies are the strategies that come with the agent, by driver.
var builtInStrategies = map[string]func(hclog.Logger) strategy.Strategy{
	plugins.InternalStrategyFixedValue:  fixedvalue.NewFixedValuePlugin,
	plugins.InternalStrategyPassThrough: passthrough.NewPassThroughPlugin,
	plugins.InternalStrategyTargetValue: targetvalue.NewTargetValuePlugin,
	plugins.InternalStrategyThreshold:   threshold.NewThresholdPlugin,
}

// judgeStrategy judges a check's strategy block.
func judgeStrategy(j *judge, c spec.Check) {
	block, declared := j.Strategies[c.Strategy]
	switch {
	case c.Strategy == "":
		// The policy's flaws already say that the strategy is missing.
	case !declared && j.AgentGiven:
		j.fault(topicPolicy, "the check %q has the strategy %q, which the agent lacks; "+
			`write "target-value", "threshold", "pass-through" or "fixed-value"`, c.Name, c.Strategy)
	case !declared:
		j.warn(topicPolicy, "the check %q has the strategy %q, which is not built in; %s",
			c.Name, c.Strategy, passConfig)
	case builtInStrategies[block.Driver] == nil:
		// An external strategy cannot be run here.
	case c.Query == "" && block.Driver != plugins.InternalStrategyFixedValue:
		j.fault(topicPolicy, "the check %q has no query, so its strategy never acts; add one", c.Name)
	default:
		if err := tryStrategy(block.Driver, c); err != nil {
			j.fault(topicPolicy, "the check %q fails at every evaluation (%v); correct its strategy block", c.Name, err)
		} else if block.Driver == plugins.InternalStrategyThreshold {
			judgeThreshold(j, c)
		}
	}
}

// tryStrategy runs the agent's own code for a built-in strategy, on one made-up data point.
func tryStrategy(driver string, c spec.Check) error {
	evaluation := &sdk.ScalingCheckEvaluation{
		Check: &sdk.ScalingPolicyCheck{
			Name:     c.Name,
			Strategy: &sdk.ScalingPolicyStrategy{Name: c.Strategy, Config: c.Settings},
		},
		Metrics: sdk.TimestampedMetrics{{Timestamp: time.Unix(0, 0), Value: 1}},
		Action:  &sdk.ScalingAction{},
	}
	newStrategy := builtInStrategies[driver]
	_, err := newStrategy(hclog.NewNullLogger()).Run(evaluation, 1)
	return err
}

// judgeThreshold finds a check that waits for more data points than its source ever gives.
func judgeThreshold(j *judge, c spec.Check) {
	const (
		key           = "within_bounds_trigger"
		defaultPoints = "5"
	)
	points, _ := strconv.Atoi(cmp.Or(c.Settings[key], defaultPoints))
	givesOnePoint := j.isOwnMetric(c) || j.APMs[c.Source].Driver == plugins.InternalAPMNomad
	if points > 1 && !c.Instant && givesOnePoint {
		j.fault(topicPolicy, "the check %q never acts, as it waits for %d data points and %s gives one; set %s = 1",
			c.Name, points, c.Source, key)
	}
}
