package launch_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// ordinals returns the live instances by ordinal. If two share an ordinal, only one of them is returned.
func ordinals(p *rig.Pool) map[int]fakeec2.Instance {
	byOrdinal := map[int]fakeec2.Instance{}
	for _, instance := range p.EC2.Live() {
		n, err := strconv.Atoi(instance.Tags[cloud.TagOrdinal])
		if err == nil {
			byOrdinal[n] = instance
		}
	}
	return byOrdinal
}

// numbered waits until there are count instances, each with an ordinal of its own, and returns them in the order of
// their ordinals. It requires the ordinals to be 0 to count-1.
func numbered(p *rig.Pool, count int) []fakeec2.Instance {
	p.T.Helper()
	p.Until("every instance to have its own ordinal", func() bool {
		return len(p.EC2.Live()) == count && len(ordinals(p)) == count
	})
	instances := make([]fakeec2.Instance, count)
	byOrdinal := ordinals(p)
	for n := range instances {
		require.Contains(p.T, byOrdinal, n)
		instances[n] = byOrdinal[n]
	}
	return instances
}

func nameOf(ordinal int) string { return fmt.Sprintf("%s-%d", rig.PoolName, ordinal) }

func TestScalingInByHighestOrdinalLeavesTheLowestNamesEvenly(t *testing.T) {
	p := newPool(t, "node_selector_strategy", "highest_ordinal")
	p.ScaleNow(12)
	p.SettleAt(4, 4, 4)
	before := numbered(p, 12)
	p.Plugin.Restart()

	p.ScaleNow(9)

	p.SettleAt(3, 3, 3)
	for n, instance := range numbered(p, 9) {
		assert.Equal(t, before[n].ID, instance.ID)
		assert.Equal(t, nameOf(n), instance.Tags[cloud.TagName])
		assert.Equal(t, p.EC2.Zones()[n%3], instance.Zone)
	}
}

func TestANewInstanceTakesTheLowestFreeOrdinal(t *testing.T) {
	p := newPool(t)
	p.ScaleNow(4)
	p.SettleAt(2, 1, 1)
	p.EC2.Terminate(numbered(p, 4)[1].ID)
	p.SettleAt(2, 0, 1)

	p.ScaleNow(4)

	assert.Equal(t, p.Newest().ID, numbered(p, 4)[1].ID)
	assert.Equal(t, nameOf(1), p.Newest().Tags[cloud.TagName])
}

func TestANameFromTheTemplateThePolicyOrAnOperatorIsKept(t *testing.T) {
	p := newPool(t)
	p.Add(fakeec2.Instance{Tags: map[string]string{cloud.TagPool: rig.PoolName, cloud.TagName: "operator"}})
	numbered(p, 1)

	named := fakeec2.DefaultTemplateData()
	named.Tags = map[string]map[string]string{"instance": {cloud.TagName: "template"}}
	p.Set("aws_launch_template_version", fmt.Sprint(p.EC2.AddVersion(fakeec2.TemplateName, named)))
	p.ScaleNow(2)
	instances := numbered(p, 2)
	assert.Equal(t, "operator", instances[0].Tags[cloud.TagName])
	assert.Equal(t, "template", instances[1].Tags[cloud.TagName])

	p.Set("aws_launch_template_version", "1", "aws_tags", "Name=policy")
	p.ScaleNow(3)
	assert.Equal(t, "policy", numbered(p, 3)[2].Tags[cloud.TagName])
}

func TestAnAdoptedInstanceGetsAnOrdinalAndAName(t *testing.T) {
	p := newPool(t)
	stray := p.Add(fakeec2.Instance{Zone: zoneB}).InstanceID
	p.ScaleNow(1)
	p.Until("the first instance to be numbered", func() bool { return len(ordinals(p)) == 1 })
	require.Empty(t, p.EC2.Instance(stray).Tags)

	p.EC2.Tag(stray, cloud.TagPool, rig.PoolName)

	adopted := numbered(p, 2)[1]
	assert.Equal(t, stray, adopted.ID)
	assert.Equal(t, nameOf(1), adopted.Tags[cloud.TagName])
}

func TestTheOlderInstanceKeepsAnOrdinalThatTwoShare(t *testing.T) {
	p := newPool(t)
	clients := p.Populate(1, 1, 0)
	for _, c := range clients {
		p.EC2.Tag(c.InstanceID, cloud.TagOrdinal, "0")
		p.EC2.Tag(c.InstanceID, cloud.TagName, nameOf(0))
	}
	p.EC2.Backdate(clients[1].InstanceID, time.Hour)

	instances := numbered(p, 2)

	assert.Equal(t, clients[1].InstanceID, instances[0].ID)
	assert.Equal(t, nameOf(1), instances[1].Tags[cloud.TagName])
}

func TestTwoCopiesOfThePluginEndUpAgreeingOnOrdinals(t *testing.T) {
	p := newPool(t)
	p.Populate(3, 3, 3)
	p.EC2.SetReadLag(300 * time.Millisecond)
	twin := p.Manage()

	p.Until("both copies to settle on nine ordinals", func() bool {
		twin.Status()
		return len(ordinals(p)) == 9
	})

	settled := numbered(p, 9)
	twin.HoldsAt(9, aWhile)
	for n, instance := range numbered(p, 9) {
		assert.Equal(t, settled[n].ID, instance.ID)
	}
}

func TestTagsThatDoNotShowYetAreNotDealtAgain(t *testing.T) {
	p := newPool(t)
	p.Populate(0, 1, 1)
	p.EC2.SetReadLag(time.Hour)
	first := numbered(p, 2)
	p.EC2.SetReadLag(0)

	// Zone a would come first, if the ordinals were dealt afresh.
	p.ScaleNow(3)

	now := numbered(p, 3)
	assert.Equal(t, []string{first[0].ID, first[1].ID}, []string{now[0].ID, now[1].ID})
}

func TestASuccessorHasItsOldInstancesOrdinalFromItsLaunch(t *testing.T) {
	p := newPool(t, "node_join_timeout", joinTimeout.String())
	p.Populate(2, 1, 1)
	instances := numbered(p, 4)
	p.EC2.Terminate(instances[0].ID) // This frees a lower ordinal.
	old := instances[2]
	p.EC2.Inject(fakeec2.Fault{Action: "CreateTags", Code: "UnauthorizedOperation"})

	p.Client(old.ID).Down()

	p.Until("the old instance to end", func() bool { return !p.IsLive(old.ID) })
	assert.Subset(t, p.Newest().Tags, map[string]string{
		cloud.TagReplaces: old.ID,
		cloud.TagOrdinal:  "2",
		cloud.TagName:     nameOf(2),
	})
}

func TestNewInstancesHaveTheirOrdinalsFromTheirLaunch(t *testing.T) {
	p := newPool(t)
	p.EC2.Inject(fakeec2.Fault{Action: "CreateTags", Code: "UnauthorizedOperation"})

	p.ScaleNow(6)

	assert.Len(t, p.EC2.Instances(), 6)
	for n, instance := range p.EC2.Instances() {
		assert.Equal(t, nameOf(n), instance.Tags[cloud.TagName])
		assert.Equal(t, p.EC2.Zones()[n%3], instance.Zone)
	}
}
