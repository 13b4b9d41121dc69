// Package scalein_test removes nodes through the plugin's binary, from a real
// Nomad server whose clients are played. With GROUP_MODE set, the pool is an Auto Scaling group.
package scalein_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// newPool starts a test that has a world of its own. perZone gives the number of nodes in each zone.
func newPool(t *testing.T, perZone ...int) (*rig.Pool, []*rig.Client) {
	t.Helper()
	return newPoolIn(t, rig.WorldOptions{}, perZone...)
}

func newPoolIn(t *testing.T, opts rig.WorldOptions, perZone ...int) (*rig.Pool, []*rig.Client) {
	t.Helper()
	t.Parallel()
	opts.Group = rig.InGroups()
	w := rig.NewWorld(t, opts)
	return w.Manage(), w.Populate(perZone...)
}

// newPoolMidRemoval starts a test with two nodes, one of which is leaving. The work on that node stops when
// release is called.
func newPoolMidRemoval(t *testing.T) (p *rig.Pool, leaving *rig.Client, release func()) {
	t.Helper()
	p, nodes := newPool(t, 2)
	loadEach(nodes, 500)
	release = slowDrains(p)
	p.Scale(1)
	return p, drained(nodes)[0], release
}

func terminateAction() string {
	return lo.Ternary(rig.InGroups(), "TerminateInstanceInAutoScalingGroup", "TerminateInstances")
}

func listAction() string {
	return lo.Ternary(rig.InGroups(), "DescribeAutoScalingGroups", "DescribeInstances")
}

// member is an instance of the named pool, in the first zone.
func member(pool string) fakeec2.Instance {
	return fakeec2.Instance{
		Subnet:   fakeec2.SubnetA,
		Template: fakeec2.TemplateName,
		Tags:     map[string]string{cloud.TagPool: pool},
	}
}

// service is a job of one allocation, whose size is its memory.
func service(id string, memoryMB int) *api.Job { return rig.Service(id, 1, 100, memoryMB) }

// loadEach gives every node a service of its own.
func loadEach(nodes []*rig.Client, memoryMB int) {
	for i, node := range nodes {
		node.Host(service(fmt.Sprintf("web-%d", i), memoryMB))
	}
}

// slowDrains keeps every drain of a node with work open, until release is called.
func slowDrains(p *rig.Pool) (release func()) { return p.Misbehave(rig.SlowToStop) }

// drained returns the nodes that are being drained, or ever were.
func drained(nodes []*rig.Client) []*rig.Client {
	return slices.DeleteFunc(slices.Clone(nodes), func(c *rig.Client) bool { return c.Node().LastDrain == nil })
}

// requireDrained checks that of all the nodes, exactly the wanted ones have had a drain.
func requireDrained(t *testing.T, nodes []*rig.Client, want ...*rig.Client) {
	t.Helper()
	require.ElementsMatch(t, names(want), names(drained(nodes)), "the drained nodes")
}

func names(nodes []*rig.Client) []string {
	all := make([]string, len(nodes))
	for i, node := range nodes {
		all[i] = node.Name
	}
	return all
}

// terminations counts the calls that asked EC2 to terminate, dry runs apart.
func terminations(p *rig.Pool) int {
	return len(slices.DeleteFunc(p.EC2.Calls(terminateAction()), func(c fakeec2.Call) bool { return c.DryRun }))
}

// waitDrainComplete waits, without calling the plugin, until Nomad has closed the node's drain.
func waitDrainComplete(t *testing.T, node *rig.Client) {
	t.Helper()
	rig.Wait(t, "the drain to complete", func() bool {
		last := node.Node().LastDrain
		return last != nil && last.Status == api.DrainStatusComplete
	})
}
