package plugin

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/samber/lo"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/spec"
)

// dryRunCount is where the agent puts the count of a dry run.
const dryRunCount = "nomad_autoscaler.dry_run.count"

// askedCount returns the count of an action. Its direction is no guide, as the
// agent sets that before it applies the policy's min and max.
func askedCount(action sdk.ScalingAction) (count int, dryRun bool, err error) {
	asked := action.Count
	dryRun = asked == sdk.StrategyActionMetaValueDryRunCount
	if dryRun {
		switch meta := action.Meta[dryRunCount].(type) {
		case float64: // Every number is a float64 once it has crossed gRPC.
			asked = int64(meta)
		case int64:
			asked = meta
		}
	}
	if asked < 0 || asked > spec.MaxCount {
		err = fmt.Errorf("count = %d: a pool holds 0 to %d instances; check the policy's min and max",
			asked, spec.MaxCount)
		return 0, dryRun, err
	}
	return int(asked), dryRun, nil
}

// withDryRun returns a copy of a policy's config that asks for a dry run.
// An action that says dry run must be one, whatever the config says.
func withDryRun(config map[string]string) map[string]string {
	return lo.Assign(config, map[string]string{"dry-run": "true"})
}

// statusOf puts a pool's status in the agent's terms. It leaves out the meta last_event,
// which would only cut the agent's cooldowns short.
func statusOf(status pool.Status) *sdk.TargetStatus {
	out := &sdk.TargetStatus{Ready: status.Ready, Meta: map[string]string{}}
	if !status.Ready {
		out.Meta["not_ready"] = status.Why
	}
	if status.Plan == nil {
		return out
	}
	out.Count = int64(status.Plan.Count)
	for _, zone := range status.Plan.Zones {
		out.Meta["zone."+zone.Name] = strconv.Itoa(zone.Before)
	}
	states := lo.CountValuesBy(status.Plan.Steps, func(s *plan.Step) roster.State { return s.State })
	for _, state := range roster.States() {
		out.Meta["state."+string(state)] = strconv.Itoa(states[state])
	}
	return out
}

// defused escapes two phrases in an error. The agent stops every policy when it finds one of them
// in an error from Status or from a query, and a policy's own values could hold them.
func defused(err error) error {
	escaper := strings.NewReplacer("EOF", `EO\x46`, "connection refused", `connection\x20refused`)
	return errors.New(escaper.Replace(err.Error()))
}
