package launch_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// ordinals returns the live instances by ordinal. Of two that share one, it has one.
func (s *scene) ordinals() map[int]fakeec2.Instance {
	byOrdinal := map[int]fakeec2.Instance{}
	for _, instance := range s.EC2.Live() {
		if n, err := strconv.Atoi(instance.Tags[cloud.TagOrdinal]); err == nil {
			byOrdinal[n] = instance
		}
	}
	return byOrdinal
}

// numbered waits until there are count instances, each with an ordinal of its
// own, and returns them in that order. The ordinals must be the lowest.
func (s *scene) numbered(count int) []fakeec2.Instance {
	s.t.Helper()
	s.until("every instance to have its own ordinal", func() bool { return len(s.EC2.Live()) == count && len(s.ordinals()) == count })
	instances, byOrdinal := make([]fakeec2.Instance, count), s.ordinals()
	for n := range instances {
		require.Contains(s.t, byOrdinal, n)
		instances[n] = byOrdinal[n]
	}
	return instances
}

func nameOf(ordinal int) string { return fmt.Sprintf("%s-%d", rig.PoolName, ordinal) }

func TestScalingInByHighestOrdinalLeavesTheLowestNamesEvenly(t *testing.T) {
	s := newScene(t, "node_selector_strategy", "highest_ordinal")
	s.scale(12)
	s.settleAt(4, 4, 4)
	before := s.numbered(12)
	s.plugin.Restart()

	s.scale(9)

	s.settleAt(3, 3, 3)
	for n, instance := range s.numbered(9) {
		assert.Equal(t, before[n].ID, instance.ID)
		assert.Equal(t, nameOf(n), instance.Tags[cloud.TagName])
		assert.Equal(t, s.EC2.Zones()[n%3], instance.Zone)
	}
}

func TestANewInstanceTakesTheLowestFreeOrdinal(t *testing.T) {
	s := newScene(t)
	s.scale(4)
	s.settleAt(2, 1, 1)
	s.EC2.Terminate(s.numbered(4)[1].ID)
	s.settleAt(2, 0, 1)

	s.scale(4)

	assert.Equal(t, s.newest().ID, s.numbered(4)[1].ID)
	assert.Equal(t, nameOf(1), s.newest().Tags[cloud.TagName])
}

func TestANameFromTheTemplateThePolicyOrAnOperatorIsKept(t *testing.T) {
	s := newScene(t)
	s.Add(fakeec2.Instance{Tags: map[string]string{cloud.TagPool: rig.PoolName, cloud.TagName: "operator"}})
	s.numbered(1)

	named := fakeec2.DefaultTemplateData()
	named.Tags = map[string]map[string]string{"instance": {cloud.TagName: "template"}}
	s.set("aws_launch_template_version", fmt.Sprint(s.EC2.AddVersion(fakeec2.TemplateName, named)))
	s.scale(2)
	instances := s.numbered(2)
	assert.Equal(t, "operator", instances[0].Tags[cloud.TagName])
	assert.Equal(t, "template", instances[1].Tags[cloud.TagName])

	s.set("aws_launch_template_version", "1", "aws_tags", "Name=policy")
	s.scale(3)
	assert.Equal(t, "policy", s.numbered(3)[2].Tags[cloud.TagName])
}

func TestAnAdoptedInstanceGetsAnOrdinalAndAName(t *testing.T) {
	s := newScene(t)
	stray := s.Add(fakeec2.Instance{Zone: zoneB}).InstanceID
	s.scale(1)
	s.until("the first instance to be numbered", func() bool { return len(s.ordinals()) == 1 })
	require.Empty(t, s.EC2.Instance(stray).Tags)

	s.EC2.Tag(stray, cloud.TagPool, rig.PoolName)

	adopted := s.numbered(2)[1]
	assert.Equal(t, stray, adopted.ID)
	assert.Equal(t, nameOf(1), adopted.Tags[cloud.TagName])
}

func TestTheOlderInstanceKeepsAnOrdinalThatTwoShare(t *testing.T) {
	s := newScene(t)
	clients := s.Populate(1, 1, 0)
	for _, c := range clients {
		s.EC2.Tag(c.InstanceID, cloud.TagOrdinal, "0")
		s.EC2.Tag(c.InstanceID, cloud.TagName, nameOf(0))
	}
	s.EC2.Backdate(clients[1].InstanceID, time.Hour)

	instances := s.numbered(2)

	assert.Equal(t, clients[1].InstanceID, instances[0].ID)
	assert.Equal(t, nameOf(1), instances[1].Tags[cloud.TagName])
}

func TestTwoCopiesOfThePluginEndUpAgreeingOnOrdinals(t *testing.T) {
	s := newScene(t)
	s.Populate(3, 3, 3)
	s.EC2.SetReadLag(300 * time.Millisecond)
	twin := sceneIn(t, s.World)

	s.until("both copies to settle on nine ordinals", func() bool {
		twin.status()
		return len(s.ordinals()) == 9
	})

	settled := s.numbered(9)
	twin.holdsAt(9, aWhile)
	for n, instance := range s.numbered(9) {
		assert.Equal(t, settled[n].ID, instance.ID)
	}
}

func TestTagsThatDoNotShowYetAreNotDealtAgain(t *testing.T) {
	s := newScene(t)
	s.Populate(0, 1, 1)
	s.EC2.SetReadLag(time.Hour)
	first := s.numbered(2)
	s.EC2.SetReadLag(0)

	// Zone a would come first, if the ordinals were dealt afresh.
	s.scale(3)

	now := s.numbered(3)
	assert.Equal(t, []string{first[0].ID, first[1].ID}, []string{now[0].ID, now[1].ID})
}

func TestASuccessorTakesOverTheOrdinalOnceTheOldInstanceIsGone(t *testing.T) {
	s := newScene(t, "node_join_timeout", joinTimeout.String())
	s.Populate(2, 1, 1)
	instances := s.numbered(4)
	s.EC2.Terminate(instances[0].ID) // This frees a lower ordinal.
	old := instances[2]

	s.Client(old.ID).Down()

	s.until("the successor to be numbered", func() bool {
		live := s.EC2.Live()
		i := slices.IndexFunc(live, func(i fakeec2.Instance) bool { return i.Tags[cloud.TagReplaces] == old.ID })
		return i >= 0 && live[i].Tags[cloud.TagOrdinal] != ""
	})
	assert.False(t, s.isLive(old.ID))
	assert.Subset(t, s.newest().Tags, map[string]string{cloud.TagOrdinal: "2", cloud.TagName: nameOf(2)})
}
