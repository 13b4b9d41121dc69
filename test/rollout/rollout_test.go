// Package rollout_test replaces nodes through the plugin's binary, on a real
// Nomad server whose clients are played.
package rollout_test

import (
	"testing"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// newPool starts a test that has a world of its own. perZone gives the number of nodes in each zone.
func newPool(t *testing.T, perZone ...int) *rig.Pool {
	t.Helper()
	return newPoolIn(t, rig.WorldOptions{}, fakeec2.OnDemand, perZone...)
}

func newPoolIn(t *testing.T, opts rig.WorldOptions, market string, perZone ...int) *rig.Pool {
	t.Helper()
	t.Parallel()
	p := rig.NewWorld(t, opts).Manage("aws_capacity_types", market)
	for zone, count := range perZone {
		for range count {
			p.AddOld(fakeec2.Instance{Zone: p.EC2.Zones()[zone], Market: market, Template: fakeec2.TemplateName})
		}
	}
	p.TrackPeak()
	p.TrackServing()
	return p
}
