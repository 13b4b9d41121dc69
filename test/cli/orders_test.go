package cli_test

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestAPauseStopsRemovalsThroughARestartAndStillAnswersNotices(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	arn := w.AddTargetGroup(fakeec2.TargetGroup{Delay: 10 * time.Minute}, func(string) bool { return true })
	nodes := w.Populate(2, 1)
	spot := w.Add(fakeec2.Instance{
		Zone: w.EC2.Zones()[2], Template: fakeec2.TemplateName, Market: fakeec2.Spot,
		Tags: map[string]string{cloud.TagPool: rig.PoolName},
	})
	for _, n := range append(nodes, spot) {
		w.EC2.Register(arn, n.InstanceID, 0)
	}
	healthy := func() int { return lo.Count(lo.Values(w.EC2.Targets(arn)), fakeec2.Healthy) }
	rig.Wait(t, "the targets to be healthy", func() bool { return healthy() == 4 })
	policy := rig.FixedPolicy(3, w.Policy("aws_target_group_arns", arn, "aws_capacity_types", "spot,on-demand"))
	o := startAgent(t, w, policy)

	// The plugin's log and the status command give the same time for the end of the wait.
	o.awaitLog("removal is waiting", "the wait ends by")
	logged := regexp.MustCompile(`the wait ends by \S+Z`).FindString(o.agent.Log.String())
	assert.Contains(t, o.host.run(0, "status", policyFile).stdout, logged)
	assert.NotContains(t, o.laptop.run(0, "status", policyFile).stdout, "the wait ends by")

	out := o.laptop.run(0, "pause", policyFile).stdout
	assert.Regexp(t, `(?s)restore +paused.*Stored the order on 4 instances.*The pause has taken hold`, out)
	assert.True(t, nodes[0].TakesWork() && nodes[1].TakesWork())
	o.awaitLog(": registered instances")
	o.awaitGauge(`paused{pool="workers"} 1`)

	o.restart(policy)
	o.awaitLog("scale-in is held back", "reason=paused")
	assert.Contains(t, o.host.run(0, "status", "-detailed-exitcode", policyFile).stdout, "Paused since 20")
	assert.Contains(t, o.laptop.run(0, "pools").stdout, "paused since 20")
	assert.Contains(t, o.host.run(0, "why", "-node", nodes[0].Name, policyFile).stdout, "Run aws-ec2 resume")
	w.EC2.Reclaim(spot.InstanceID, 2*time.Minute)
	o.awaitLog("draining node", spot.InstanceID, "reason=interrupted")
	rig.Wait(t, "the successor to carry the pause", func() bool {
		return slices.ContainsFunc(w.Successors(), func(i fakeec2.Instance) bool {
			return i.Tags[cloud.TagOrders] != ""
		})
	})
	assert.True(t, lo.EveryBy(nodes, (*rig.Client).TakesWork))

	w.EC2.SetDelay(arn, time.Second)
	w.EC2.Terminate(spot.InstanceID)
	o.host.run(0, "resume", policyFile)
	o.awaitGauge(`paused{pool="workers"} 0`)
	rig.Wait(t, "the scale-in", func() bool { return !w.Alive(nodes[0]) || !w.Alive(nodes[1]) })
	out = o.host.run(0, "history", policyFile).stdout
	assert.Regexp(t, `(?s)the pool is paused.*an operator resumed the pool.*reason=surplus`, out)
}

func TestAnEmptyPoolIsPausedThroughItsTemplateOrTheRightIsNamed(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	o := startAgent(t, w, rig.FixedPolicy(0, w.Policy()))
	refusal := o.laptop.run(1, "pause", policyFile).stderr
	assert.Contains(t, refusal, "your own credentials need ec2:CreateTags on the launch template")

	w.Allow("iam-policy-operator.json")
	order := o.laptop.entries(0, "pause", "-for", "2H", policyFile)[0].Order
	assert.Equal(t, []string{"the launch template " + fakeec2.TemplateName}, order.StoredOn)

	o.restart(rig.FixedPolicy(1, w.Policy()))
	w.WaitTally(1, 0, 0)
	pause := o.host.entries(0, "status", policyFile)[0].Status.Pause
	require.NotNil(t, pause)
	assert.WithinDuration(t, pause.Since.Add(2*time.Hour), *pause.Until, time.Second)

	o.host.run(0, "pause", "-for", "10s", policyFile)
	o.awaitGauge(`paused{pool="workers"} 0`)

	// The launch template would keep this pause, so a resume that cannot read the template must report a failure.
	o.host.run(0, "pause", policyFile)
	w.EC2.Deny("DescribeLaunchTemplates")
	assert.Contains(t, o.laptop.run(1, "resume", policyFile).stderr, "its template may still hold the pause")
}

func TestAPauseIsStoredWhileNomadIsDownAndSaysWhatItCouldNotSee(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	node := w.Populate(1)[0]
	operator, err := os.ReadFile(filepath.Join(rig.Root(t), "examples", "iam-policy-operator.json"))
	require.NoError(t, err)
	w.EC2.EnforcePolicies(operator)
	sh := newShell(t, w)
	file := sh.policy(w.Policy())
	assert.Contains(t, sh.run(0, "retire", "-node", node.Name, file).stdout, "Stored the order on "+node.InstanceID)

	sh.env = append(sh.env, "NOMAD_ADDR=http://127.0.0.1:1")
	assert.Contains(t, sh.run(2, "pause", file).stdout, "was not seen to take hold")
	assert.True(t, cloud.ParseOrders(w.EC2.Instance(node.InstanceID).Tags[cloud.TagOrders]).PausedAt(time.Now()))
}

func TestAGroupTakesOrders(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{Group: true})
	w.Allow("iam-policy-group.json")
	nodes := w.Populate(1, 1, 1)
	o := startAgent(t, w, rig.FixedPolicy(3, w.Policy()))
	assert.Contains(t, o.laptop.run(1, "pause", policyFile).stderr, "need autoscaling:CreateOrUpdateTags on the group")

	w.Allow("iam-policy-group.json", "iam-policy-operator.json")
	o.host.run(0, "pause", policyFile)
	o.laptop.run(0, "retire", "-node", nodes[0].InstanceID, policyFile)
	o.laptop.run(0, "release", "-node", nodes[1].InstanceID, policyFile)
	assert.Equal(t, "paused", o.host.entries(0, "why", "-node", nodes[0].InstanceID, policyFile)[0].Why[0].Reason)
	assert.Contains(t, o.laptop.run(1, "retire", "-node", nodes[1].InstanceID, policyFile).stderr, "is to be released")

	o.host.run(0, "resume", policyFile)
	o.awaitLog("terminated instance", nodes[0].InstanceID, "reason=retired-member")
	o.awaitLog("released instance", nodes[1].InstanceID)
	o.awaitGauge(`instances{.*state="serving",zone="us-east-1b"} 1`)
	assert.Equal(t, 3, w.EC2.Desired(rig.PoolName))
	assert.True(t, w.Alive(nodes[1]))
	assert.False(t, nodes[1].TakesWork())
	assert.Len(t, w.EC2.Live(), 4)
}

func TestRetireAsksOnATerminalAndForceNeedsYesWithoutOne(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	node := w.Populate(1)[0]
	sh := newShell(t, w)
	file := sh.policy(w.Policy())
	answer := func(typed string) (screen string, code int) {
		cmd := sh.command("retire", "-force", "-node", node.InstanceID, file)
		terminal, err := pty.Start(cmd)
		require.NoError(t, err)
		defer terminal.Close()
		_, err = io.WriteString(terminal, typed)
		require.NoError(t, err)
		shown, _ := io.ReadAll(terminal) // Linux ends a terminal's output with an error.
		_ = cmd.Wait()
		return string(shown), cmd.ProcessState.ExitCode()
	}

	assert.Contains(t, sh.run(1, "retire", "-force", "-node", node.InstanceID, file).stderr, "add -yes")
	screen, code := answer("\n")
	assert.Regexp(t, `(?s)replace +retired.*Go ahead and retire i-\w+ by force.*nothing was changed`, screen)
	assert.Equal(t, 1, code)
	assert.Empty(t, w.EC2.Writes())

	_, code = answer(" Yes\n")
	assert.Equal(t, 0, code)
	assert.Equal(t, "force", w.EC2.Instance(node.InstanceID).Tags[cloud.TagRetire])

	stateful := sh.policy(w.Policy("aws_data_volume_size", "10"))
	w.Allow("iam-policy-stateful.json")
	refusal := sh.run(1, "release", "-node", node.InstanceID, stateful).stderr
	assert.Contains(t, refusal, "cannot be released")
	assert.Contains(t, refusal, "for a post-mortem, take a snapshot")
}

func TestAnOrderIsRefusedForAnotherClustersPool(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Allow("iam-policy-operator.json")
	w.HoldSuccessors()
	theirs := w.EC2.AddInstance(fakeec2.Instance{
		Template: fakeec2.TemplateName,
		Tags: map[string]string{
			cloud.TagPool:    rig.PoolName,
			cloud.TagCluster: "0badc0de",
			cloud.TagNode:    "their-node",
		},
	})
	sh := newShell(t, w)
	file := sh.policy(w.Policy())

	assert.Contains(t, sh.run(1, "pause", file).stderr, "this is the wrong Nomad cluster")
	refusal := sh.run(1, "retire", "-force", "-yes", "-node", theirs.ID, file).stderr
	assert.Contains(t, refusal, "is no member of the pool")
	assert.Empty(t, w.EC2.Writes())
}

func TestAReleaseSaysThatItCameTooLate(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.HoldBack(func(i fakeec2.Instance) bool { return i.Market != fakeec2.Spot })
	ofPool := map[string]string{cloud.TagPool: rig.PoolName, cloud.TagCluster: w.Mark()}
	dead := w.EC2.AddInstance(fakeec2.Instance{Template: fakeec2.TemplateName, Tags: ofPool})
	spot := w.Add(fakeec2.Instance{Template: fakeec2.TemplateName, Market: fakeec2.Spot, Tags: ofPool})
	w.EC2.Reclaim(spot.InstanceID, 2*time.Minute)
	sh := newShell(t, w)
	file := sh.policy(w.Policy("aws_capacity_types", "spot,on-demand"))
	assert.Contains(t, sh.run(1, "release", "-node", spot.InstanceID, file).stderr, "AWS is taking")

	var said strings.Builder
	release := sh.command("release", "-node", dead.ID, file)
	release.Stdout = &said
	require.NoError(t, release.Start())
	rig.Wait(t, "the order", func() bool { return w.EC2.Instance(dead.ID).Tags[cloud.TagRelease] != "" })
	w.EC2.Terminate(dead.ID)
	require.Error(t, release.Wait())
	assert.Equal(t, 2, release.ProcessState.ExitCode())
	assert.Contains(t, said.String(), "the instance has been terminated meanwhile")
}

func TestRetirePrintsTheCommandThatFollowsTheInstance(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	node := w.Populate(1)[0]
	sh := newShell(t, w)
	file := sh.write("my pool.hcl", rig.FixedPolicy(1, w.Policy()))

	said := sh.run(0, "retire", "-node", node.Name, file).stdout
	assert.Contains(t, said, "Follow it with: aws-ec2 why -node "+node.InstanceID+" 'my pool.hcl'\n")

	gone := sh.run(1, "why", "-node", "i-0123456789abcdef0", file).stderr
	assert.Contains(t, gone, "an instance that was released or terminated has left its pool")
}
