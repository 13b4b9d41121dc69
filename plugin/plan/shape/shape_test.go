package shape_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/shape"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/scene"
)

func TestWhatIsNamedAfterTheZoneOrTheTypeFollowsIt(t *testing.T) {
	s := scene.Stage(t, "types\nnode a1 class=batch volume=data")
	n := s.Snapshot.Nodes[0]
	n.Datacenter = "aws-a"
	n.Meta = map[string]string{"size": "m5.large", "team": "data"}
	n.CSIPlugins = []nomad.CSIPlugin{{ID: "ebs", Healthy: true, Topology: nomad.Topology{"zone": "a"}}}

	got := shape.New(s.Roster()).Of(s.Snapshot.Template.Source, cloud.Offer{Type: "m5.xlarge", Zone: "b"}).Node

	assert.Equal(t, "aws-b", got.Datacenter)
	assert.Equal(t, "batch", got.Class)
	assert.Equal(t, "b", got.Attributes[nomad.AttrZone])
	assert.Equal(t, map[string]string{"size": "m5.xlarge", "team": "data"}, got.Meta)
	assert.Equal(t, nomad.Topology{"zone": "b"}, got.CSIPlugins[0].Topology)
	assert.Equal(t, []nomad.HostVolume{{Name: "static", Path: "/srv/static"}}, got.HostVolumes,
		"a dynamic volume stays behind")
	assert.Equal(t, nomad.Topology{"zone": "a"}, n.CSIPlugins[0].Topology, "the sample is unchanged")
}

func TestAnotherTypeFallsAsFarShortAndReservesAsMuch(t *testing.T) {
	s := scene.Stage(t, "types\nnode a1 mem=3596")
	s.Snapshot.Nodes[0].Reserved = nomad.Resources{MemoryMB: 500}
	source := s.Snapshot.Template.Source

	estimate := shape.New(s.Roster()).Of(source, cloud.Offer{Type: "m5.xlarge", Zone: "a"})
	assert.Equal(t, nomad.Resources{CPU: 8000, MemoryMB: 2*4096 - 500, DiskMB: 1000}, estimate.Node.Allocatable)
	assert.Equal(t, nomad.Resources{CPU: 10000, MemoryMB: 8800 - 500, DiskMB: 1000}, estimate.Most)

	s.Add("node c1 type=m5.xlarge mem=7000 state=terminated down=1m")
	seen := shape.New(s.Roster()).Of(source, cloud.Offer{Type: "m5.xlarge", Zone: "a"})
	assert.Equal(t, []int{7000, 7000}, []int{seen.Node.Allocatable.MemoryMB, seen.Most.MemoryMB},
		"a real node overrides the estimate")
	assert.False(t, seen.Unknown(fit.DeviceModels))
}

func TestANodeThatHasLostADriverDoesNotStandForAll(t *testing.T) {
	s := scene.Stage(t, "node a1\nasked later=1m\ngone a1\nnode a2,b1 driverless")

	got := shape.New(s.Roster()).Of(s.Snapshot.Template.Source, cloud.Offer{Type: "m5.large", Zone: "b"})

	assert.Equal(t, []string{"exec"}, got.Node.Drivers)
}
