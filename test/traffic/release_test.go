package traffic_test

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestAReleaseKeepsTheInstanceAndLosesNoRequest(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	addressOf := serveAsTasks(t, w)
	answers := func(id string) bool { return rig.Answers(addressOf(id)) == nil }
	arn := w.AddTargetGroup(fakeec2.TargetGroup{Port: webPort, Delay: 2 * time.Second}, answers)
	healthy := func() int { return lo.Count(lo.Values(w.EC2.Targets(arn)), fakeec2.Healthy) }
	suspect := w.Populate(1, 1, 1)[0]
	w.EC2.Protect(suspect.InstanceID, true)
	w.Run(webService(3))
	policy := rig.FixedPolicy(3, w.Policy("aws_target_group_arns", arn, "node_purge", "true"))
	agent := w.StartAgent(rig.AgentOptions{Policies: map[string]string{"pool": policy}})
	rig.Wait(t, "the targets to be healthy", func() bool { return healthy() == 3 })
	outcome := w.SendRequests(arn, addressOf)

	release := exec.CommandContext(t.Context(), rig.PluginBin(t), "release", "-node", suspect.InstanceID, "-")
	release.Env = rig.Env(append(w.Env(), append(w.EC2.Env(), "TMPDIR="+agent.TempDir)...)...)
	release.Stdin = strings.NewReader(policy)
	out, err := release.CombinedOutput()
	require.NoError(t, err, "%s", out)
	rig.Wait(t, "the release", func() bool { return agent.Log.Has("released instance") && healthy() == 3 })

	sent, lost := outcome()
	assert.Empty(t, lost, "of %d requests", sent)
	assert.Greater(t, sent, 50)
	assert.NotContains(t, w.EC2.Targets(arn), suspect.InstanceID)
	assert.Empty(t, w.EC2.Instance(suspect.InstanceID).Tags[cloud.TagPool])
	assert.True(t, w.Alive(suspect))
	assert.False(t, suspect.TakesWork())
	assert.Len(t, w.Successors(), 1)
}
