// Package group_test drives an Auto Scaling group through the plugin's binary, with the IAM role that the stock
// aws-asg target needs. Package scalein_test covers what a group shares with any pool.
package group_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sourcegraph/conc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const (
	terminate = "TerminateInstanceInAutoScalingGroup"
	update    = "UpdateAutoScalingGroup"
)

type group struct {
	*rig.Pool
	nodes []*rig.Client
}

func newGroup(t *testing.T, perZone ...int) group {
	t.Helper()
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{Group: true})
	return group{w.Manage("node_selector_strategy", "oldest_create_index"), w.Populate(perZone...)}
}

func (g group) edit(change func(*fakeec2.Group)) { g.EC2.EditGroup(rig.PoolName, change) }
func (g group) desired() int                     { return g.EC2.Desired(rig.PoolName) }

func TestAnEmptyPageIsNoMissingGroup(t *testing.T) {
	g := newGroup(t, 1)
	g.EC2.Inject(fakeec2.Fault{Action: "DescribeAutoScalingGroups", Times: 1, Rewrite: func(xml string) string {
		groups := regexp.MustCompile(`(?s)<AutoScalingGroups>.*</AutoScalingGroups>`)
		return groups.ReplaceAllString(xml, "<AutoScalingGroups/><NextToken>more</NextToken>")
	}})
	assert.True(t, g.Status().Ready)
	assert.Len(t, g.EC2.Calls("DescribeAutoScalingGroups"), 2)
}

func TestAGroupGrowsAndShrinksWithNoCallToEC2(t *testing.T) {
	g := newGroup(t, 1)
	g.Scale(6)
	g.SettleAt(2, 2, 2)
	g.Scale(3)
	g.SettleAt(1, 1, 1)

	assert.Equal(t, 3, g.desired())
	for _, call := range g.EC2.Calls() {
		assert.Empty(t, call.Code, "the role refused %s", call.Action)
	}
	assert.Len(t, g.EC2.Writes(), 4, "one resize and three terminations")
	assert.Empty(t, g.Plugin.Log.Lines("[WARN]"))
}

func TestALostReplyIsNotDecrementedTwiceWhileReadsLag(t *testing.T) {
	for name, crashes := range map[string]bool{"the plugin lives": false, "the plugin restarts": true} {
		t.Run(name, func(t *testing.T) {
			g := newGroup(t, 3)
			g.EC2.SetTransitionTimes(0, time.Hour)
			g.Count()
			thaw := g.EC2.FreezeGroup(rig.PoolName)
			g.EC2.Inject(fakeec2.Fault{Action: terminate, LoseReply: true})
			g.Scale(2)
			g.Until("the termination", func() bool { return len(g.EC2.Calls(terminate)) > 0 })
			if crashes {
				g.Plugin.Restart()
			}
			g.HoldsAt(2, 6*time.Second)
			thaw()
			g.Look()

			assert.Len(t, g.EC2.Calls(terminate), 1)
			assert.Equal(t, 2, g.desired())
		})
	}
}

func TestATerminationThatNeverArrivedIsSentAgain(t *testing.T) {
	g := newGroup(t, 2)
	g.EC2.Inject(fakeec2.Fault{Action: terminate, Code: "InternalFailure", Times: 1})
	g.Scale(1)
	g.UntilGone(g.nodes[0])
	assert.Equal(t, 1, g.desired())
}

func TestNoLowerNumberIsWritten(t *testing.T) {
	t.Run("after our own, which reads do not show yet", func(t *testing.T) {
		g := newGroup(t, 1)
		g.Count()
		thaw := g.EC2.FreezeGroup(rig.PoolName)
		defer thaw()
		g.ScaleNow(5)
		assert.EqualValues(t, 5, g.Status().Count)
		require.ErrorContains(t, g.TryScaleNow(3), "unlaunched")
		assert.Equal(t, 5, g.desired())
	})
	t.Run("after someone else's, between the plan and the write", func(t *testing.T) {
		g := newGroup(t, 1)
		g.Count()
		g.EC2.Inject(fakeec2.Fault{Action: "DescribeAutoScalingGroups", Times: 1, After: func(fakeec2.Call) {
			g.edit(func(group *fakeec2.Group) { group.Desired = 6 })
		}})
		_ = g.TryScaleNow(3) // The call may be held back, or it may begin a scale-in from 6.
		assert.Equal(t, 6, g.desired())
		assert.Empty(t, g.EC2.Calls(update))
	})
}

func TestAFailedLaunchIsReportedAndFreezesNothing(t *testing.T) {
	g := newGroup(t, 2, 1)
	lift := g.EC2.SetCapacity(fakeec2.Where{}, 0)
	g.Scale(6)
	g.UntilLogged("launch-refused", "Cannot launch more on-demand m5.large instances")
	assert.Equal(t, 6, g.Count())

	assert.Contains(t, g.HeldBack(4), "unlaunched")
	g.Scale(2)
	g.UntilGone(g.nodes[0])
	assert.Equal(t, []int{1, 1, 0}, g.EC2.Tally())

	lift()
	g.SettleAt(2, 2, 1)
}

func TestTheGroupsBoundsAndItsRefreshHold(t *testing.T) {
	g := newGroup(t, 1, 1, 1)
	g.edit(func(group *fakeec2.Group) {
		group.Min = 2
		group.Max = 4
		group.Refresh = "InProgress"
	})
	assert.Contains(t, g.HeldBack(1), "instance refresh")
	require.ErrorContains(t, g.TryScale(9), "added 1 of 6 instances: group-maximum")

	g.edit(func(group *fakeec2.Group) { group.Refresh = "Successful" })
	g.SettleAt(2, 1, 1)
	g.Scale(0)
	g.Until("two members to be left", func() bool { return g.desired() == 2 })
	assert.Contains(t, g.HeldBack(0), "minimum size")
}

func TestAGroupThatCannotBeDrivenIsRefusedByName(t *testing.T) {
	g := newGroup(t, 1)
	g.edit(func(group *fakeec2.Group) { group.Weight = "4" })
	assert.Contains(t, g.Status().Meta["not_ready"], `the group "workers" is weighted`)
	g.edit(func(group *fakeec2.Group) {
		group.Weight = ""
		group.CapacityType = "vcpu"
	})
	require.ErrorContains(t, g.TryScaleNow(3), "is weighted")
	g.Set("aws_asg_name", "wrokers")
	assert.Contains(t, g.Status().Meta["not_ready"], `there is no Auto Scaling group "wrokers"`)
	assert.Empty(t, g.EC2.Writes())
}

func TestWhatTheGroupTerminatesIsDrainedUnderOurHookAlone(t *testing.T) {
	g := newGroup(t, 1, 1, 1)
	g.Allow("iam-policy-group.json")
	g.edit(func(group *fakeec2.Group) { group.Hooks = map[string]time.Duration{"drain": time.Hour} })
	unserved, served, surplus := g.nodes[2], g.nodes[1], g.nodes[0]
	served.Host(rig.Service("web", 1, 100, 500))
	g.Set("ignore_asg_events", "true")

	g.EC2.Expel(unserved.InstanceID)
	g.Look()
	assert.False(t, unserved.TakesWork())
	assert.Nil(t, unserved.Node().LastDrain, "the policy names no hook")

	g.Set("aws_lifecycle_hook", "drain")
	g.EC2.Expel(served.InstanceID)
	g.UntilGone(served, unserved)
	assert.Equal(t, 3, g.Count())
	g.AssertWhole()

	g.edit(func(group *fakeec2.Group) {
		group.Hooks = map[string]time.Duration{"drain": time.Hour, "backup": time.Hour}
	})
	g.Scale(2)
	g.Until("our hook to be completed", func() bool { return len(g.EC2.Calls("CompleteLifecycleAction")) == 3 })
	g.HoldsAt(2, 2*time.Second)
	assert.True(t, g.Alive(surplus), "the other hook still waits")
	assert.Len(t, g.EC2.Calls("CompleteLifecycleAction", terminate), 4)
}

func TestAHookIsAnsweredBetweenTwoEvaluations(t *testing.T) {
	g := newGroup(t, 1, 1)
	g.Allow("iam-policy-group.json")
	g.edit(func(group *fakeec2.Group) { group.Hooks = map[string]time.Duration{"drain": time.Hour} })
	g.Set("aws_lifecycle_hook", "drain", "_nomad_autoscaler_grpc_timeout", "5m")
	g.Look()

	g.EC2.Expel(g.nodes[0].InstanceID)
	rig.Wait(t, "the drain", func() bool { return !g.nodes[0].Untouched() })
}

func TestScaleInProtectionComesFromTheAgentUnlessThePolicySays(t *testing.T) {
	g := newGroup(t, 3)
	require.NoError(t, g.Plugin.SetConfig(g.PluginConfig("scale_in_protection", "true", "retry_attempts", "0")))
	g.EC2.EditMember(g.nodes[0].InstanceID, func(m *fakeec2.Member) { m.Protected = true })
	g.Scale(2)
	g.UntilGone(g.nodes[1])

	g.Set("scale_in_protection", "false")
	g.Scale(1)
	g.UntilGone(g.nodes[0])
}

func TestAKeyThatTheStockTargetIgnoresStopsOnlyAPool(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{Group: true})
	plugin := w.StartPlugin("aws_regoin", "eu-west-1")
	plugin.WaitReady(w.Policy("owner", "ops"))
	rig.Wait(t, "both warnings", func() bool { return len(plugin.Log.Lines("[WARN]", "unknown key")) == 2 })

	_, err := plugin.Status(w.Policy(
		"aws_asg_name", "",
		"aws_pool_name", "web",
		"aws_launch_template", "client",
		"aws_subnet_ids", fakeec2.SubnetA,
	))
	require.ErrorContains(t, err, `did you mean "aws_region"`)
}

func TestTheCredentialProviderTakesTheInstancesRole(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{Group: true})
	metadata := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		reply.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
		if strings.HasSuffix(r.URL.Path, "/agent") {
			fmt.Fprint(reply, `{"Code": "Success", "AccessKeyId": "AKIAROLE", "SecretAccessKey": "s", `+
				`"Token": "t", "Expiration": "2999-01-01T00:00:00Z"}`)
		} else {
			fmt.Fprint(reply, "agent")
		}
	}))
	defer metadata.Close()
	env := append(w.EC2.Env(), "AWS_EC2_METADATA_SERVICE_ENDPOINT="+metadata.URL, "AWS_EC2_METADATA_DISABLED=false")
	config := w.PluginConfig("aws_credential_provider", "ec2_role")
	plugin := rig.StartPlugin(t, rig.PluginOptions{Env: env, Config: config})
	plugin.WaitReady(w.Policy())
	assert.Equal(t, "AKIAROLE", w.EC2.Calls()[0].AccessKey)
}

func TestTheMetricTakesAGroupFromZeroAndBack(t *testing.T) {
	g := newGroup(t)
	g.Submit(rig.Batch("etl", 3, 100, rig.NodeMemoryMB*2/3))
	g.Until("the work to run", func() bool { return g.Evaluate() == 3 && len(g.Allocs(rig.Running)) == 3 })
	assert.Len(t, g.EC2.Instances(), 3)

	g.Finish(rig.OfJob("etl"))
	g.Set("node_idle_time", "0")
	g.Until("the group to be empty", func() bool { return g.Evaluate() == 0 && g.desired() == 0 })
}

func TestOnePolicyAndOneRoleServeBothDrivers(t *testing.T) {
	t.Parallel()
	for _, driver := range []string{"aws-asg", "aws-ec2"} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			w := rig.NewWorld(t, rig.WorldOptions{Group: true})
			w.Populate(1)
			target := w.Policy(
				"node_drain_deadline", "5m",
				"node_purge", "true",
				"ignore_asg_events", "false",
				"scale_in_protection", "true",
				"team", "data",
			)
			policy := rig.PolicyFile(1, 6, `
    check "memory" {
      source = "nomad-apm"
      query  = "percentage-allocated_memory"
      strategy "target-value" { target = 50 }
    }`, target)
			job := rig.Service("web", 6, 100, rig.NodeMemoryMB*15/100)
			w.Run(job)
			config := fmt.Sprintf(
				"target \"aws-asg\" {\n  driver = %q\n  config = { retry_attempts = \"3\" }\n}",
				driver,
			)
			edit := strings.NewReplacer("aws-ec2", "aws-asg", `interval = "2s"`, `interval = "3s"`)
			agent := w.StartAgent(rig.AgentOptions{
				Config:   config,
				Policies: map[string]string{"pool": edit.Replace(policy)},
			})
			w.WaitTally(1, 1, 0)

			job.TaskGroups[0].Count = new(2)
			w.Run(job)
			rig.Wait(t, "a scale-in", func() bool { return len(w.EC2.Live()) == 1 && len(w.Nodes()) == 1 })
			assert.Equal(t, 1, w.EC2.Desired(rig.PoolName))
			assert.Empty(t, w.Harmed())
			assert.Equal(t, driver == "aws-ec2", agent.Log.Has("draining node", "reason=surplus"))
		})
	}
}

func TestTwoCopiesThatTickTogetherDecrementOnceForEachMember(t *testing.T) {
	g := newGroup(t, 3, 3, 3)
	twin := g.Manage("node_selector_strategy", "oldest_create_index")
	require.Equal(t, 18, g.Count()+twin.Count())

	var both conc.WaitGroup
	for _, live := range []*rig.Pool{g.Pool, twin} {
		// The copy that comes second may find nothing left to do.
		both.Go(func() { _ = live.TryScaleNow(3) })
	}
	both.Wait()
	g.Until("six members to end", func() bool {
		twin.Status()
		return len(g.EC2.Live()) <= 3
	})

	g.SettleAt(1, 1, 1)
	twin.HoldsAt(3, time.Second)
	assert.Equal(t, 3, g.desired())
	assert.Len(t, g.EC2.Calls(terminate), 6)
}

func TestMembersThatNeverJoinedGoFirst(t *testing.T) {
	g := newGroup(t, 2, 1, 1)
	g.Set("node_join_timeout", "1s")
	g.HoldSuccessors()
	g.Scale(6)

	g.Until("the two to be terminated", func() bool {
		if g.desired() > 4 {
			_ = g.TryScale(4) // The scale-in is held back while the plugin has only just started.
		}
		return len(g.EC2.Live()) <= 4
	})

	g.AssertUntouched(g.nodes...)
	assert.Equal(t, 4, g.desired())
}

func TestMembersBeyondTheDesiredCapacityAreReportedAndRemoved(t *testing.T) {
	g := newGroup(t, 1, 1, 1)
	for _, node := range g.nodes {
		g.EC2.EditMember(node.InstanceID, func(m *fakeec2.Member) { m.Protected = true })
	}
	g.edit(func(group *fakeec2.Group) { group.Desired = 0 })
	g.Set("scale_in_protection", "true")
	g.UntilLogged("3 members beyond its desired capacity of 0")
	g.AssertUntouched(g.nodes...)

	g.Set("scale_in_protection", "false")

	g.UntilGone(g.nodes...)
	assert.Equal(t, 0, g.desired())
	assert.Len(t, g.EC2.Instances(), 3)
}

func TestAHookThatIsNotActiveYetIsCompletedLater(t *testing.T) {
	g := newGroup(t, 1, 1)
	g.Allow("iam-policy-group.json")
	g.edit(func(group *fakeec2.Group) {
		group.Hooks = map[string]time.Duration{"drain": time.Hour}
		group.HookLag = 5 * time.Second
	})
	g.Set("aws_lifecycle_hook", "drain")
	g.Look()

	g.EC2.Expel(g.nodes[0].InstanceID)

	g.UntilGone(g.nodes[0])
	assert.Equal(t, "ValidationError", g.EC2.Calls("CompleteLifecycleAction")[0].Code)
}

func TestAMemberThatTheGroupTerminatesIsCordonedAtOnceAndItsHookIsExtended(t *testing.T) {
	g := newGroup(t, 1, 1)
	going := g.nodes[0]
	going.Host(rig.Service("web", 1, 100, 500))
	release := g.Misbehave(rig.SlowToStop, rig.OnNode(going.ID))
	arn := g.AddTargetGroup(fakeec2.TargetGroup{Delay: 5 * time.Second}, nil)
	g.Allow("iam-policy-group.json")
	g.edit(func(group *fakeec2.Group) {
		group.Hooks = map[string]time.Duration{"drain": 6 * time.Second}
		group.TargetGroups = []string{arn}
	})
	g.Set("aws_lifecycle_hook", "drain")
	g.Look()

	g.EC2.Expel(going.InstanceID)

	g.Until("the cordon", func() bool { return !going.TakesWork() })
	g.Until("three timeouts to pass", func() bool {
		return len(g.EC2.Calls("RecordLifecycleActionHeartbeat")) > 6 || !g.Alive(going)
	})
	assert.True(t, g.Alive(going))
	release()
	g.UntilGone(going)
	g.UntilLogged("cordoned node", "group-terminating")
}

func TestOldMembersDoNotStandForANewVersionOfTheTemplate(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{Group: true, Node: rig.SizeByType})
	w.EC2.EditGroup(rig.PoolName, func(group *fakeec2.Group) { group.Version = "1" })
	w.Populate(1)
	p := w.Manage()
	p.Look()
	larger := fakeec2.DefaultTemplateData()
	larger.Type = "m5.xlarge"
	w.EC2.AddVersion(fakeec2.TemplateName, larger)
	w.EC2.EditGroup(rig.PoolName, func(group *fakeec2.Group) { group.Version = "2" })

	w.Submit(rig.Batch("etl", 1, 100, rig.NodeMemoryMB*3/2))

	p.Until("the work to run", func() bool { return p.Evaluate() == 2 && len(w.Allocs(rig.Running)) == 1 })
}

func TestOneMemberThatIsBusyHoldsUpNoOther(t *testing.T) {
	g := newGroup(t, 3)
	g.EC2.Inject(fakeec2.Fault{Action: terminate, Code: "ScalingActivityInProgress", Times: 1})

	g.Scale(1)

	g.UntilGone(g.nodes[:2]...)
	calls := g.EC2.Calls(terminate)
	assert.NotEqual(t, calls[0].Params.Get("InstanceId"), calls[1].Params.Get("InstanceId"))
	assert.Equal(t, 1, g.desired())
}

func TestTheExamplePolicyWritesToNoOtherGroup(t *testing.T) {
	g := newGroup(t)
	g.Allow("iam-policy-group.json")
	g.EC2.AddGroup("other", 0)
	g.Scale(1)

	g.Set("aws_asg_name", "other")

	require.ErrorContains(t, g.TryScale(1), "AccessDenied")
}
