package rollout_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestAZoneThatIsCutOffIsMadeUpForAndLeftAlone(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	nodes := w.Populate(2, 2, 2)
	zone := w.EC2.Zones()[0]
	w.Run(rig.Service("web", 6, 100, 5000))
	// If the plugin repaired the zone's nodes as it does any others, they would be gone in seconds.
	policy := rig.FixedPolicy(6, w.Policy("node_join_timeout", "8s"))
	policy = strings.Replace(policy, `interval = "2s"`, `interval = "3s"`, 1)
	agent := w.StartAgent(rig.AgentOptions{Policies: map[string]string{"pool": policy}})
	rig.Wait(t, "the pool to be tagged", func() bool { return agent.Log.Has("tagged instances") })

	w.HoldBack(func(i fakeec2.Instance) bool { return i.Zone == zone })
	nodes[0].Down()
	nodes[1].Down()
	rig.Wait(t, "the work to run again", func() bool {
		return len(w.Allocs(rig.Wanted, rig.Running)) == 6 && len(w.Successors()) > 0
	})
	rig.Wait(t, "the warning", func() bool { return agent.Log.Has("reason=zone-failed", zone+" has failed") })
	time.Sleep(10 * time.Second)
	assert.Equal(t, []int{2, 3, 3}, w.EC2.Tally())

	nodes[0].Up()
	nodes[1].Up()
	w.WaitTally(2, 2, 2)
	w.WaitRunning("web", 6)
	for _, node := range nodes {
		assert.True(t, w.Alive(node))
	}
	assert.Len(t, w.EC2.Instances(), 8)
	assert.Empty(t, agent.Log.Lines("not-joining"))
}

func TestAnInstanceThatFailsItsStatusChecksIsRepaired(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	nodes := w.Populate(1, 1, 1)
	w.EC2.Impair(nodes[0].InstanceID, "system", 3*time.Minute)
	w.EC2.Impair(nodes[1].InstanceID, "instance", 3*time.Minute)
	w.EC2.Impair(nodes[2].InstanceID, "instance", -time.Hour)
	p := w.Manage()

	p.UntilGone(nodes[:2]...)

	p.AssertUntouched(nodes[2])
	assert.Len(t, w.Successors(), 2)
}
