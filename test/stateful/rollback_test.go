package stateful_test

import (
	"fmt"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func aSuccessorNeverJoins(p *pool) {
	p.Set("replace_drifted", "true")
	old := p.ordinals.instanceOf(0)
	served := old.Version
	p.HoldBack(func(i fakeec2.Instance) bool { return i.Version != served })
	defer p.HoldBack(nil)
	bad := p.ordinals.publish()

	successor := p.untilAttached(0, old.ID)
	p.EC2.Backdate(successor.ID, pastJoinTimeout)

	p.rollsBack(bad, served)
}

func aMemberStaysUnhealthy(p *pool) {
	p.Set("replace_drifted", "true")
	old := p.ordinals.instanceOf(0)
	served := old.Version
	onNewVersion := func(a *api.AllocationListStub) bool { return p.EC2.Instance(a.NodeName).Version != served }
	heal := p.Misbehave(rig.Unhealthy, onNewVersion)
	defer heal()
	bad := p.ordinals.publish()

	p.untilAttached(0, old.ID)

	p.rollsBack(bad, served)
}

// rollsBack requires that the lowest member returns to the version that served. It also requires that the rollout
// stops, even across a restart.
func (p *pool) rollsBack(bad, served int64) {
	t := p.t
	t.Helper()
	p.Until("the member to return to its version", func() bool { return p.ordinals.instanceOf(0).Version == served })
	p.recovers(0)
	assert.Equal(t, p.versionTag(bad), p.EC2.VolumeTags(p.volumes[0])[cloud.TagFailed])

	p.Plugin.Restart()
	p.Look()
	p.asksForAPerson("rollout-stopped", fmt.Sprintf("ordinal 0 did not get healthy on version %d ", bad), p.volumes[0])
	p.recovers()
	ofBadVersion := lo.CountBy(p.EC2.Instances(), func(i fakeec2.Instance) bool { return i.Version == bad })
	assert.Equal(t, 1, ofBadVersion, "instances of the version that failed")
}
