package data_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"

	"aws-ec2/test/rig"
)

// protectThree gives each node a service, and the first three nodes get the smallest ones. It then protects those
// three instances from termination.
func (p *pool) protectThree() {
	for i, node := range p.nodes {
		node.Host(rig.Service(fmt.Sprint("web-", i), 1, 100, 100*(i+1)))
	}
	p.EC2.Protect(p.nodes[0].InstanceID, true)
	p.EC2.Protect(p.nodes[1].InstanceID, true)
	p.EC2.ProtectFromStop(p.nodes[2].InstanceID)
}

func TestNoWorkMovesForAnInstanceThatCannotBeTerminated(t *testing.T) {
	p := newPool(t, false, 5)
	p.protectThree()

	p.Scale(4)
	p.UntilGone(p.nodes[3])
	p.Old = lo.Without(p.nodes, p.nodes[3])

	p.retire(p.nodes[1], "")
	p.SteadilyLogs("keeping instance", p.nodes[1].InstanceID, "reason=termination-protected", "due=retired")
	p.StopsAt(0)
	p.AssertUntouched(p.nodes[:3]...)

	dead := p.nodes[2]
	p.Set("node_join_timeout", "2s")
	dead.Down()
	assert.Equal(t, dead, p.OldOf(p.Launches(1)[0]))
	p.SteadilyLogs("keeping instance", dead.InstanceID, "disableApiStop", "due=repair")
	p.StopsAt(1)
}

func TestTerminationProtectionDoesNotStopAGroup(t *testing.T) {
	p := newPool(t, true, 5)
	p.protectThree()

	p.Scale(4)
	p.UntilGone(p.nodes[0])
	p.AssertUntouched(p.nodes[1:]...)
}

func TestARoleThatCannotReadTheProtectionIsRefusedOnce(t *testing.T) {
	p := newPool(t, false, 1)
	p.EC2.Deny("DescribeInstanceAttribute")
	p.Run(rig.Service("web", 1, 100, 100))
	p.EC2.Protect(p.nodes[0].InstanceID, true)
	p.retire(p.nodes[0], "")
	p.UntilLogged("returned node to service", "reason=termination-protected")
	p.Until("the successor to be discarded", func() bool { return len(p.EC2.Live()) == 1 })

	p.Age(2 * time.Hour) // The wait after a discarded successor is over.
	p.Plugin.Restart()
	p.SteadilyLogs("keeping instance", "EC2 refused its last termination")
	p.StopsAt(1)

	p.EC2.Protect(p.nodes[0].InstanceID, false)
	p.retire(p.nodes[0], "again")
	p.Replaces(p.nodes[0])
}
