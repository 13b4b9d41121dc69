package cli_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestTheCommandsExplainAGroup(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{Group: true})
	nodes := w.Populate(2, 1)
	sh := newShell(t, w)
	policy := sh.policy(w.Policy())

	assert.Regexp(t, nodes[2].InstanceID+".* serving", sh.run(0, "status", policy).stdout)
	assert.Contains(t, sh.run(0, "plan", "-count", "5", policy).stdout, "the desired capacity goes from 3 to 5")
	assert.Regexp(t, `us-east-1a +drain +surplus`, sh.run(0, "plan", "-count", "2", policy).stdout)
	assert.Contains(t, sh.run(0, "check", policy).stdout, "AZRebalance can terminate nodes without a drain")
	assert.NotContains(t, sh.run(0, "check", policy).stdout, "health check")
	w.EC2.EditGroup(rig.PoolName, func(g *fakeec2.Group) { g.HealthChecks = "EBS,ELB" })
	assert.Contains(t, sh.run(0, "check", policy).stdout, "the health check type ELB")
	out := sh.run(2, "check", sh.policy(w.Policy("replace_drifted", "true"))).stdout
	assert.Contains(t, out, "start an instance refresh")

	policy = sh.policy(w.Policy("aws_lifecycle_hook", "drain"))
	assert.Contains(t, sh.run(2, "check", policy).stdout, "autoscaling:DescribeLifecycleHooks")
	w.Allow("iam-policy-group.json")
	assert.Contains(t, sh.run(2, "check", policy).stdout, "has no termination hook of that name")
	w.EC2.EditGroup(rig.PoolName, func(g *fakeec2.Group) { g.Hooks = map[string]time.Duration{"drain": time.Hour} })
	assert.Contains(t, sh.run(0, "check", policy).stdout, "0 faults, 0 warnings")
	w.EC2.Deny("CompleteLifecycleAction")
	assert.Contains(t, sh.run(2, "check", policy).stdout, "autoscaling:CompleteLifecycleAction")
	assert.Empty(t, w.EC2.Writes())
}

func TestCheckSaysWhatAGroupEndsUndrainedAndWhatEachRightWouldBuy(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{Group: true})
	arn := w.EC2.AddTargetGroup(fakeec2.TargetGroup{Name: "web"})
	sh := newShell(t, w)
	w.EC2.EditGroup(rig.PoolName, func(g *fakeec2.Group) {
		g.TargetGroups = []string{arn}
		g.Suspended = []string{"ReplaceUnhealthy"}
		g.ReusesWarmPool = true
		g.RebalancesCapacity = true
		g.MaxLifetime = 24 * time.Hour
		g.Hooks = map[string]time.Duration{"drain": time.Hour}
	})
	said := func(pairs ...string) string {
		out := sh.run(0, "check", sh.policy(w.Policy(pairs...))).stdout
		return strings.Join(strings.Fields(out), " ")
	}

	narrow := said()
	for _, warning := range []string{
		"warm pool",
		"capacity rebalancing",
		"maximum instance lifetime",
		"ReplaceUnhealthy",
		"with LeaveTheLoadBalancers",
	} {
		assert.Contains(t, narrow, warning)
	}

	w.Allow("iam-policy-group.json")
	assert.Contains(t, said("aws_lifecycle_hook", "drain"), "0 faults, 2 warnings")
	w.EC2.Deny("RecordLifecycleActionHeartbeat")
	assert.Contains(t, said("aws_lifecycle_hook", "drain"), "with autoscaling:RecordLifecycleActionHeartbeat")
	assert.Empty(t, w.EC2.Writes())
}
