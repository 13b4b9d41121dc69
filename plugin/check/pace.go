package check

import (
	"cmp"
	"fmt"
	"time"

	"github.com/samber/lo"
)

// recommendedInterval is the agent's own default. Work waits for up to one interval before its node is launched.
const recommendedInterval = 10 * time.Second

// judgePace warns of the settings that make work wait for more than a boot and one evaluation.
// It is for a policy that scales on the plugin's own metric.
func judgePace(j *judge) {
	interval := cmp.Or(j.Pace.Interval, j.AgentPace.Interval)
	if interval > recommendedInterval {
		j.warn(topicMetrics, "%s lets work wait that long before its node is launched; "+
			`write evaluation_interval = "10s" in the policy block`,
			describeSetting("evaluation_interval", j.Pace.Interval, j.AgentPace.Interval))
	}

	// A cooldown that ends before the next evaluation delays nothing.
	delays := func(cooldown time.Duration) bool {
		return cooldown > time.Second && cooldown >= min(interval, recommendedInterval)
	}
	if delays(cmp.Or(j.Pace.Cooldown, j.AgentPace.Cooldown)) {
		trigger := lo.Ternary(j.Pace.CooldownOnScaleUp == 0, "change", "scale-in")
		j.warn(topicMetrics, "%s also holds growth back after each %s; "+
			`write cooldown = "1s" in the policy block, as node_idle_time already slows scale-in`,
			describeSetting("cooldown", j.Pace.Cooldown, j.AgentPace.Cooldown), trigger)
	}
	if delays(j.Pace.CooldownOnScaleUp) {
		j.warn(topicMetrics, "cooldown_on_scale_up = %q holds further growth back, "+
			`though the metric counts instances that boot; remove it, and write cooldown = "1s"`,
			j.Pace.CooldownOnScaleUp)
	}

	if !j.Spec.IgnoreInit && lo.EveryBy(j.Checks, j.isOwnMetric) {
		j.warn(topicMetrics, "work that arrives while an instance boots gets no node until that instance has joined; "+
			`write node_filter_ignore_init = "true" in the target block`)
	}
}

// describeSetting names the value in force, and says if that is the agent's default.
func describeSetting(key string, inPolicy, agentDefault time.Duration) string {
	if inPolicy != 0 {
		return fmt.Sprintf("%s = %q", key, inPolicy)
	}
	return fmt.Sprintf("the agent's default %s of %s", key, agentDefault)
}
