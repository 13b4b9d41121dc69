// Package traffic_test keeps pools in their target groups, through the plugin's binary and on a
// real Nomad server whose clients are played.
package traffic_test

import (
	"flag"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/samber/lo"
	"github.com/sourcegraph/conc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them can run than there are cores.
	_ = flag.Set("test.parallel", "5")
	m.Run()
}

type balanced struct {
	*rig.Pool
	arn string
	// failing has the instances that fail their health checks.
	failing *sync.Map
}

// newPool starts a pool with two healthy nodes in zone a, and one in zone b. It also returns the first node, which
// is the next to go.
func newPool(t *testing.T, delay time.Duration) (p balanced, next *rig.Client) {
	t.Helper()
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	failing := new(sync.Map)
	p.failing = failing
	p.arn = w.AddTargetGroup(fakeec2.TargetGroup{Delay: delay, Lag: 300 * time.Millisecond}, func(id string) bool {
		_, fails := failing.Load(id)
		return !fails
	})
	p.Pool = w.Manage("aws_target_group_arns", p.arn, "node_selector_strategy", "oldest_create_index")
	for _, zone := range []int{0, 0, 1} {
		p.AddOld(fakeec2.Instance{Zone: w.EC2.Zones()[zone], Template: fakeec2.TemplateName, Market: fakeec2.Spot})
	}
	p.untilAll(fakeec2.Healthy, p.Old...)
	time.Sleep(1500 * time.Millisecond) // The listing lags, and readings are shared for a second.
	return p, p.Old[0]
}

func (p balanced) state(c *rig.Client) string { return p.EC2.Targets(p.arn)[c.InstanceID] }

func (p balanced) untilAll(state string, clients ...*rig.Client) {
	p.T.Helper()
	p.Until("targets to be "+state, func() bool {
		return lo.EveryBy(clients, func(c *rig.Client) bool { return p.state(c) == state })
	})
}

func (p balanced) record(c *rig.Client) cloud.Removal {
	return cloud.Tags{{Key: cloud.TagRemoval, Value: p.EC2.Instance(c.InstanceID).Tags[cloud.TagRemoval]}}.Removal()
}

func TestANodeIsRegisteredOnceItIsReadyAndNoStrangerIsTouched(t *testing.T) {
	p, _ := newPool(t, time.Second)
	stranger := p.EC2.AddInstance(fakeec2.Instance{})
	p.EC2.Register(p.arn, stranger.ID, 0)
	p.HoldSuccessors()

	p.Scale(4)
	late := p.Newest()
	p.ScaleNow(4)
	assert.NotContains(t, p.EC2.Targets(p.arn), late.ID)
	p.Join(late)
	p.untilAll(fakeec2.Healthy, p.Client(late.ID))

	second := p.AddTargetGroup(fakeec2.TargetGroup{}, nil)
	p.Set("aws_target_group_arns", p.arn+", "+second)
	p.Until("the second group to be filled", func() bool { return len(p.EC2.Targets(second)) == 4 })

	p.Scale(0)
	p.Until("the pool to be gone", func() bool { return len(p.EC2.Live()) == 1 && len(p.EC2.Targets(p.arn)) == 1 })
	assert.Equal(t, map[string]string{stranger.ID: fakeec2.Healthy}, p.EC2.Targets(p.arn))
}

func TestARemovalWaitsOutTheDelayOnEveryPortAndSurvivesARestart(t *testing.T) {
	p, next := newPool(t, time.Hour)
	p.EC2.Register(p.arn, next.InstanceID, 8443)
	time.Sleep(1500 * time.Millisecond)
	var atDrain []string
	p.Proxy.Intercept("/drain", func(w http.ResponseWriter, r *http.Request, nomad http.Handler) {
		atDrain = append(atDrain, p.state(next))
		nomad.ServeHTTP(w, r)
	})

	p.Scale(2)
	assert.Equal(t, 2, p.Count())
	assert.False(t, next.TakesWork())
	assert.Contains(t, p.HeldBack(1), "work-moving")
	p.Plugin.Restart()
	p.HoldsAt(2, time.Second)
	assert.Empty(t, p.Draining())
	p.EC2.SetDelay(p.arn, 0)
	p.UntilGone(next)

	assert.Equal(t, []string{""}, slices.Compact(atDrain))
	p.AssertUntouched(p.Old[1:]...)
}

func TestARemovalThatIsGivenUpPutsTheInstanceBack(t *testing.T) {
	for undone, change := range map[string]func(balanced, *rig.Client){
		"taken-back":    func(p balanced, _ *rig.Client) { p.Scale(3) },
		"operator-held": func(_ balanced, next *rig.Client) { next.SetEligible(true) },
		"no-room":       func(p balanced, _ *rig.Client) { p.Run(rig.Service("late", 2, 100, 5000)) },
		"target-unhealthy": func(p balanced, next *rig.Client) {
			for _, other := range p.Old[1:] {
				p.failing.Store(other.InstanceID, true)
			}
			p.Until("the node to be eligible again", next.TakesWork)
		},
	} {
		t.Run(undone, func(t *testing.T) {
			p, next := newPool(t, time.Hour)
			p.EC2.Register(p.arn, next.InstanceID, 8443)
			time.Sleep(1500 * time.Millisecond)
			next.Host(rig.Service("db", 1, 100, 5000))
			p.Scale(2)
			p.untilAll(fakeec2.Draining, next)

			change(p, next)
			p.EC2.SetDelay(p.arn, 0)
			p.Until("the undo", func() bool { return p.state(next) == fakeec2.Healthy && p.record(next).Undone != "" })

			assert.Equal(t, undone, p.record(next).Undone)
			assert.ElementsMatch(t, []int{80, 8443}, p.EC2.Ports(p.arn, next.InstanceID))
			assert.Equal(t, 3, p.Count())
			p.AssertUntouched(next)
			assert.Empty(t, p.Fleets())

			next.SetEligible(false)
			p.Look()
			assert.Equal(t, 3, p.Count(), "the tag does not own a later cordon")
		})
	}
}

func TestATagWhoseCordonNeverCameRemovesNothing(t *testing.T) {
	p, next := newPool(t, time.Second)
	lift := p.Proxy.Fail("/eligibility")

	require.Error(t, p.TryScale(2))
	lift()
	p.Plugin.Restart()
	p.Look()

	assert.True(t, p.record(next).Open())
	assert.Equal(t, 3, p.Count())
	assert.Equal(t, fakeec2.Healthy, p.state(next))
}

func TestANoticeDeregistersAndDrainsTogether(t *testing.T) {
	p, next := newPool(t, time.Hour)
	p.Scale(2)
	p.untilAll(fakeec2.Draining, next)
	p.Old[1].Host(rig.Service("db", 1, 100, 100))
	release := p.Misbehave(rig.SlowToStop, rig.OnNode(p.Old[1].ID))

	p.EC2.Reclaim(next.InstanceID, 2*time.Minute)
	p.EC2.Reclaim(p.Old[1].InstanceID, 2*time.Minute)
	p.Until("the drain and the deregistration", func() bool {
		return p.Old[1].Node().LastDrain != nil && p.state(p.Old[1]) == fakeec2.Draining
	})
	assert.True(t, p.Alive(p.Old[1]))
	release()
	p.UntilGone(next, p.Old[1])
}

func TestALoadBalancerThatFailsStopsNoScaleOut(t *testing.T) {
	for name, spoil := range map[string]func(balanced){
		"it was not found": func(p balanced) {
			p.Set("aws_target_group_arns", p.arn[:len(p.arn)-16]+"ffffffffffffffff")
		},
		"AccessDenied": func(p balanced) { p.Allow() },
		"cannot be read": func(p balanced) {
			p.EC2.Inject(fakeec2.Fault{Action: "DescribeTargetHealth", Delay: time.Minute})
		},
		"refuses changes": func(p balanced) {
			p.EC2.Inject(fakeec2.Fault{Action: "RegisterTargets", Code: "TooManyTargets"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := newPool(t, time.Second)
			spoil(p)

			p.Scale(5)
			p.SettleAt(2, 2, 1)

			p.UntilLogged("target-group", name)
		})
	}
}

func TestAGroupThatCannotBeReadIsStillLeftBeforeTheDrain(t *testing.T) {
	p, next := newPool(t, 2*time.Second)
	p.EC2.Deny("DescribeTargetHealth")
	p.UntilLogged("cannot be read")

	p.Scale(2)
	p.UntilGone(next)

	require.Len(t, p.EC2.Calls("DeregisterTargets"), 1)
	assert.True(t, next.Node().LastDrain.StartedAt.After(p.EC2.Calls("DeregisterTargets")[0].At.Add(time.Second)))
}

func TestAPoolWithoutTheKeyMakesNoCall(t *testing.T) {
	t.Parallel()
	p := rig.NewWorld(t, rig.WorldOptions{}).Manage()
	p.Scale(2)
	p.SettleAt(1, 1, 0)
	p.Scale(0)
	p.SettleAt(0, 0, 0)

	assert.Empty(t, p.EC2.Calls("DescribeTargetGroups", "DescribeTargetHealth", "RegisterTargets", "DeregisterTargets"))
	assert.NotContains(t, p.Newest().Tags, cloud.TagRemoval)
}

func TestTwoPoolsOfOneProcessTakeTheirTargetsOutInTurn(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	addressOf := serveAsTasks(t, w)
	group := fakeec2.TargetGroup{Port: webPort, Delay: time.Hour, Lag: 300 * time.Millisecond}
	arn := w.AddTargetGroup(group, func(id string) bool {
		return rig.Answers(addressOf(id)) == nil
	})
	healthy := func() int { return lo.Count(lo.Values(w.EC2.Targets(arn)), fakeec2.Healthy) }
	addTo := func(pools ...string) {
		for _, name := range pools {
			w.Add(fakeec2.Instance{Template: fakeec2.TemplateName, Tags: map[string]string{cloud.TagPool: name}})
		}
	}
	// The service runs on the oldest node of each pool, which is the next to go.
	addTo("blue", "green", "green")
	job := webService(3)
	job.TaskGroups[0].Migrate.MaxParallel = new(1)
	w.Run(job)
	addTo("blue", "green")
	plugin := w.StartPlugin()
	policyOf := func(name string) map[string]string {
		return w.Policy(
			"aws_pool_name", name,
			"aws_target_group_arns", arn,
			"node_selector_strategy", "oldest_create_index",
		)
	}
	plugin.Until(policyOf("blue"), "three healthy targets", func(*sdk.TargetStatus) bool {
		plugin.WaitReady(policyOf("green"))
		return healthy() == 3 && len(w.EC2.Targets(arn)) == 5
	})
	time.Sleep(1500 * time.Millisecond) // The listing lags, and readings are shared for a second.

	var both conc.WaitGroup
	for name, count := range map[string]int{"blue": 1, "green": 2} {
		both.Go(func() { assert.NoError(t, plugin.ScaleTo(count, policyOf(name))) })
	}
	both.Wait()

	time.Sleep(2 * time.Second)
	assert.Equal(t, 2, healthy())
}
