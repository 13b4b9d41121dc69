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

// strategies are the agent's own, by driver.
var strategies = map[string]func(hclog.Logger) strategy.Strategy{
	plugins.InternalStrategyFixedValue:  fixedvalue.NewFixedValuePlugin,
	plugins.InternalStrategyPassThrough: passthrough.NewPassThroughPlugin,
	plugins.InternalStrategyTargetValue: targetvalue.NewTargetValuePlugin,
	plugins.InternalStrategyThreshold:   threshold.NewThresholdPlugin,
}

// strategy has the agent's own code judge a check's strategy block.
func (j *judge) strategy(c spec.Check) {
	block, declared := j.Strategies[c.Strategy]
	switch builtIn := strategies[block.Driver]; {
	case c.Strategy == "":
		// The agent's own validation has said so.
	case !declared && j.AgentGiven:
		j.fault(topicPolicy, `the check %q has the strategy %q, which the agent lacks; write "target-value", "threshold", "pass-through" or "fixed-value"`, c.Name, c.Strategy)
	case !declared:
		j.warn(topicPolicy, "the check %q has the strategy %q, which is not built in; pass -config to have that tested", c.Name, c.Strategy)
	case builtIn == nil:
	case c.Query == "" && block.Driver != plugins.InternalStrategyFixedValue:
		j.fault(topicPolicy, "the check %q has no query, so its strategy never acts; add one", c.Name)
	default:
		trial := &sdk.ScalingCheckEvaluation{
			Check:   &sdk.ScalingPolicyCheck{Name: c.Name, Strategy: &sdk.ScalingPolicyStrategy{Name: c.Strategy, Config: c.Settings}},
			Metrics: sdk.TimestampedMetrics{{Timestamp: time.Unix(0, 0), Value: 1}}, Action: &sdk.ScalingAction{},
		}
		if _, err := builtIn(hclog.NewNullLogger()).Run(trial, 1); err != nil {
			j.fault(topicPolicy, "the check %q fails at every evaluation (%v); correct its strategy block", c.Name, err)
		} else if block.Driver == plugins.InternalStrategyThreshold {
			judgeThreshold(j, c)
		}
	}
}

// judgeThreshold faults a check that waits for more data points than its source ever gives.
func judgeThreshold(j *judge, c spec.Check) {
	const key, byDefault = "within_bounds_trigger", "5"
	points, _ := strconv.Atoi(cmp.Or(c.Settings[key], byDefault))
	if points > 1 && !c.Instant && (j.asksUs(c) || j.APMs[c.Source].Driver == plugins.InternalAPMNomad) {
		j.fault(topicPolicy, "the check %q never acts, as it waits for %d data points and %s gives one; set %s = 1", c.Name, points, c.Source, key)
	}
}
