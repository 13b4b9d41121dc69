package cli_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestStatusAndPlanShowListPrices(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Populate(2)
	w.Add(fakeec2.Instance{
		Zone:     "us-east-1b",
		Market:   fakeec2.Spot,
		Template: fakeec2.TemplateName,
		Tags:     map[string]string{cloud.TagPool: rig.PoolName},
	})
	sh := newShell(t, w)
	policy := sh.policy(w.Policy("aws_capacity_types", "spot,on-demand"))

	// An m5.large costs 0.100 on demand, and 0.040 as spot.
	out := sh.run(0, "status", policy).stdout
	assert.Regexp(t, `Cost: 0.240 USD an hour, at list prices\n`+
		` +us-east-1a +on-demand +2 +0.200\n +us-east-1b +spot +1 +0.040\n`, out)
	out = sh.run(0, "plan", "-count", "5", policy).stdout
	assert.Contains(t, out, "Cost: 0.240 -> 0.320 USD an hour, at list prices")
	consolidating := sh.policy(w.Policy("aws_capacity_types", "spot", "consolidate", "true"))
	out = sh.run(0, "plan", consolidating).stdout
	assert.Contains(t, out, "Cost: 0.240 -> 0.180 USD an hour, at list prices, and 0.120 once consolidation has ended")

	w.EC2.Deny("GetProducts")
	assert.Contains(t, sh.run(0, "status", policy).stdout, "Markets: 2 on-demand, 1 spot (prices are not known)")
	out = sh.run(0, "plan", "-count", "2", sh.policy(w.Policy())).stdout
	assert.Contains(t, out, "Markets: 2 on-demand, 1 spot -> 1 on-demand, 1 spot")
}
