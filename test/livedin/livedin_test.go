// Package livedin_test removes and replaces nodes in clusters that are not at rest,
// through the plugin's binary and on a real Nomad server whose clients are played.
package livedin_test

import (
	"flag"
	"slices"
	"testing"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them can run than there are cores.
	_ = flag.Set("test.parallel", "5")
	m.Run()
}

// newPool starts a test that has a world of its own. perZone gives the number of nodes in each zone.
func newPool(t *testing.T, opts rig.WorldOptions, perZone ...int) (*rig.Pool, []*rig.Client) {
	t.Helper()
	t.Parallel()
	p := rig.NewWorld(t, opts).Manage()
	for zone, count := range perZone {
		for range count {
			p.AddOld(fakeec2.Instance{Zone: p.EC2.Zones()[zone], Template: fakeec2.TemplateName})
		}
	}
	return p, slices.Clone(p.Old)
}

var (
	plain  = rig.WorldOptions{}
	spread = rig.WorldOptions{Nomad: rig.NomadOptions{Algorithm: api.SchedulerAlgorithmSpread}}
)

// hosting returns the nodes that have an allocation which passes every match.
func hosting(p *rig.Pool, matches ...rig.Match) []*rig.Client {
	allocs := p.Allocs(append(matches, rig.Wanted)...)
	return slices.DeleteFunc(slices.Clone(p.Old), func(c *rig.Client) bool {
		return !slices.ContainsFunc(allocs, rig.OnNode(c.ID))
	})
}

// later matches the allocations that are created after this call.
func later(p *rig.Pool) rig.Match {
	known := p.Allocs()
	return func(a *api.AllocationListStub) bool {
		return !slices.ContainsFunc(known, func(k *api.AllocationListStub) bool { return k.ID == a.ID })
	}
}
