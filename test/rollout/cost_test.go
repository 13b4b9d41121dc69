package rollout_test

import (
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func markets(p *rig.Pool) map[string]int {
	return lo.CountValuesBy(p.EC2.Live(), func(i fakeec2.Instance) string { return i.Market })
}

func TestFallbacksGoBackToSpotButForTheBase(t *testing.T) {
	for name, denied := range map[string][]string{
		"with prices": nil,
		"without":     {"GetProducts", "DescribeSpotPriceHistory"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.NewWorld(t, rig.WorldOptions{})
			for _, action := range denied {
				w.EC2.Deny(action)
			}
			w.Populate(1, 1, 1)
			w.Run(rig.OnePerNode(rig.Service("web", 3, 100, 500)))
			p := w.Manage(
				"aws_capacity_types", "spot,on-demand",
				"aws_on_demand_base", "1",
				"consolidate", "true",
				"node_idle_time", "1s",
			)

			p.Until("two to be spot", func() bool {
				assert.Equal(t, 3, p.Count())
				return markets(p)[fakeec2.Spot] == 2 && len(p.EC2.Live()) == 3
			})
			p.HoldsAt(3, 2*time.Second)
			assert.Len(t, p.EC2.Instances(), 5)
			assert.Len(t, p.Plugin.Log.Lines("cannot read prices"), min(len(denied), 1))
			p.AssertWhole()

			p.Submit(rig.Service("web", 1, 100, 500))
			p.WaitRunning("web", 1)
			rig.Wait(t, "the update to be healthy", func() bool {
				return len(p.Allocs(rig.OfVersion(1), rig.Healthy)) == 1
			})
			p.Scale(1)
			p.Until("one to be left", func() bool { return len(p.EC2.Live()) == 1 })
			assert.Equal(t, map[string]int{fakeec2.OnDemand: 1}, markets(p))
		})
	}
}

func TestAnOversizedNodeGivesWayToTheCheapestThatHoldsItsWork(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{Node: rig.SizeByType})
	p := w.Manage(
		"aws_instance_types", "m5.2xlarge,m5.xlarge,m5.large,c5.large",
		"aws_allocation_strategy", "lowest-price",
		"consolidate", "true",
		"node_idle_time", "1s",
	)
	w.Add(fakeec2.Instance{
		Type:     "m5.2xlarge",
		Template: fakeec2.TemplateName,
		Tags:     map[string]string{cloud.TagPool: rig.PoolName},
	})
	w.Run(rig.Service("web", 1, 100, rig.NodeMemoryMB*3/4))

	p.Until("the swap", func() bool {
		assert.Equal(t, 1, p.Evaluate())
		return len(p.EC2.Live()) == 1 && p.EC2.Live()[0].Type == "m5.large"
	})
	assert.Len(t, p.EC2.Instances(), 2)
	p.AssertWhole()

	w.Submit(rig.Service("api", 1, 100, rig.NodeMemoryMB*3/8))
	p.Until("a node for it", func() bool { return p.Evaluate() == 2 })
	assert.Equal(t, "c5.large", p.Newest().Type)
}

func TestPricesThatHangOrAreNotNeededCostNothing(t *testing.T) {
	t.Parallel()
	p := rig.NewWorld(t, rig.WorldOptions{}).Manage()
	p.Scale(1)
	assert.Empty(t, p.EC2.Calls("GetProducts", "DescribeSpotPriceHistory"))

	p.EC2.Inject(fakeec2.Fault{Action: "GetProducts", Delay: time.Hour})
	p.Set("aws_instance_types", "m5.xlarge,c5.large", "aws_allocation_strategy", "lowest-price")
	p.Scale(2)
	assert.Equal(t, "c5.large", p.Newest().Type)
}
