package cli_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestAnOrderPassesOverAnInstanceWithNoMarkAndNoNode(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Allow("iam-policy-operator.json")
	member := w.Populate(1)[0]
	w.HoldSuccessors()
	theirPause := cloud.Orders{}.Pause(time.Now().Add(-time.Minute), 0).Tag().Value
	stranger := w.EC2.AddInstance(fakeec2.Instance{
		Template: fakeec2.TemplateName,
		Tags:     map[string]string{cloud.TagPool: rig.PoolName, cloud.TagOrders: theirPause},
	})
	sh := newShell(t, w)

	order := sh.entries(0, "retry", sh.policy(w.Policy()))[0].Order

	assert.Contains(t, order.StoredOn, "1 instance")
	assert.Equal(t, theirPause, w.EC2.Instance(stranger.ID).Tags[cloud.TagOrders])
	stored := cloud.ParseOrders(w.EC2.Instance(member.InstanceID).Tags[cloud.TagOrders])
	assert.NotZero(t, stored.Retry)
	assert.Zero(t, stored.Paused, "the retry must not bring in a pause that the plugin ignores")
}

func TestARetryKeepsThePauseBeforeItWhileEC2LagsAndNomadIsDown(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{}) // Its IAM policy allows no copy on the template, which would not lag.
	member := w.Populate(1)[0]
	sh := newShell(t, w)
	sh.env = append(sh.env, "NOMAD_ADDR=http://127.0.0.1:1")
	file := sh.policy(w.Policy())

	w.EC2.SetReadLag(12 * time.Second)
	sh.run(2, "pause", file)
	w.EC2.SetReadLag(0)
	sh.run(2, "retry", file)

	stored := cloud.ParseOrders(w.EC2.Instance(member.InstanceID).Tags[cloud.TagOrders])
	assert.NotZero(t, stored.Retry)
	assert.True(t, stored.PausedAt(time.Now()))
}

func TestARetrySaysThatAnotherOrderReplacedIt(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	id := w.Populate(1)[0].InstanceID
	sh := newShell(t, w)
	w.EC2.SetReadLag(time.Hour)

	var said strings.Builder
	retry := sh.command("retry", sh.policy(w.Policy()))
	retry.Stdout = &said
	require.NoError(t, retry.Start())
	rig.Wait(t, "the order", func() bool { return w.EC2.Instance(id).Tags[cloud.TagOrders] != "" })
	w.EC2.Tag(id, cloud.TagOrders, cloud.Orders{}.Pause(time.Now().Add(time.Second), 0).Tag().Value)
	w.EC2.CatchUp()

	require.Error(t, retry.Wait())
	assert.Equal(t, 2, retry.ProcessState.ExitCode())
	assert.Contains(t, said.String(), "another order has replaced it")
}

func TestARetirementKeepsTheOneBeforeItWhileTheGroupLags(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{Group: true})
	w.Allow("iam-policy-group.json", "iam-policy-operator.json")
	nodes := w.Populate(1, 1, 1)
	sh := newShell(t, w)
	file := sh.policy(w.Policy())

	thaw := w.EC2.FreezeGroup(rig.PoolName)
	defer time.AfterFunc(8*time.Second, thaw).Stop()
	sh.run(0, "retire", "-node", nodes[0].InstanceID, file)
	sh.run(0, "retire", "-node", nodes[1].InstanceID, file)
	thaw()

	for _, node := range nodes[:2] {
		assert.Contains(t, sh.run(0, "why", "-node", node.InstanceID, file).stdout, "retired-member")
	}
}
