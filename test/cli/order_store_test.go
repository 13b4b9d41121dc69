package cli_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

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
