package check

import (
	"cmp"
	"fmt"
	"time"

	"github.com/samber/lo"
)

// briskInterval is the agent's own default. Work waits for up to one interval before its node is launched.
const briskInterval = 10 * time.Second

// judgePace warns of the settings that make work wait for more than a boot and one evaluation.
// It is for a policy that scales on the plugin's own metric.
func judgePace(j *judge) {
	own, defaults := j.Pace, j.AgentPace
	describe := func(key string, set, inForce time.Duration) string {
		if set != 0 {
			return fmt.Sprintf("%s = %q", key, inForce)
		}
		return fmt.Sprintf("the agent's default %s of %s", key, inForce)
	}

	interval := cmp.Or(own.Interval, defaults.Interval)
	if interval > briskInterval {
		j.warn(topicMetrics, `%s lets work wait that long before its node is launched; write evaluation_interval = "10s" in the policy block`,
			describe("evaluation_interval", own.Interval, interval))
	}
	// A cooldown that ends before the next evaluation delays nothing.
	delays := func(cooldown time.Duration) bool {
		return cooldown > time.Second && cooldown >= min(interval, briskInterval)
	}
	if cooldown := cmp.Or(own.Cooldown, defaults.Cooldown); delays(cooldown) {
		j.warn(topicMetrics, `%s also holds growth back after each %s; write cooldown = "1s" in the policy block, as node_idle_time already slows scale-in`,
			describe("cooldown", own.Cooldown, cooldown), lo.Ternary(own.CooldownOnScaleUp == 0, "change", "scale-in"))
	}
	if delays(own.CooldownOnScaleUp) {
		j.warn(topicMetrics, `cooldown_on_scale_up = %q holds further growth back, though the metric counts instances that boot; remove it, and write cooldown = "1s"`,
			own.CooldownOnScaleUp)
	}
	if !j.Spec.IgnoreInit && lo.EveryBy(j.Checks, j.asksUs) {
		j.warn(topicMetrics, `work that arrives while an instance boots gets no node until that has joined; write node_filter_ignore_init = "true" in the target block`)
	}
}
