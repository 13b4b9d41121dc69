package sim

import (
	"context"
	"testing"

	"aws-ec2/cloud"
	"aws-ec2/plugin/pool/client"
)

// limitedShare is how many ordinary seeds are run for each one with a limit.
const limitedShare = 16

func TestAPoolKeepsToItsLimitAndSettlesThere(t *testing.T) {
	seeds := ordinarySeeds(t)
	mustBeSeen := []string{"launch under a limit", "ends short at a limit", "ends with work at a limit"}
	holdToPromises(t, limitedSeeds, seeds/limitedShare, seeds >= defaultSeeds, mustBeSeen)
}

// oneVCPU says that every type has one vCPU.
type oneVCPU struct{ client.Cloud }

func (c oneVCPU) InstanceTypes(ctx context.Context, names []string) ([]cloud.InstanceType, error) {
	types, err := c.Cloud.InstanceTypes(ctx, names)
	for i := range types {
		types[i].VCPUs = 1
	}
	return types, err
}

func TestAPassedLimitIsCaught(t *testing.T) {
	tamper := withCloud(func(c client.Cloud) client.Cloud { return oneVCPU{c} })
	for seed := uint64(limitedSeeds + 1); seed < limitedSeeds+sabotageSeeds; seed++ {
		if newScenario(seed).policy["max_vcpus"] == "" {
			continue
		}
		w := simulate(t, seed, tamper)
		if w.breach != nil && w.breach.rule == keepsLimit {
			return
		}
	}
	t.Error("no seed caught a plugin that takes every type for a small one")
}
