package fit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

func TestAStaticPortIsTriedOnEveryAddressOfItsNetwork(t *testing.T) {
	var c cluster
	c.node("old")
	target := c.node("new")
	web := c.job("web", 100)
	rival := c.job("rival", 100)
	web.group.Ports = []nomad.Port{{Static: 80, HostNetwork: "default"}}
	c.run(web, "old")
	c.run(rival, "new").Ports = []nomad.BoundPort{{IP: "10.0.0.1", Port: 80}}
	assert.Contains(t, verdict(c.room().Remove("old", fit.Terms{})), "port 80")

	target.Addresses = append(target.Addresses, nomad.Address{IP: "10.0.0.2", Alias: "default"})
	assert.Empty(t, verdict(c.room().Remove("old", fit.Terms{})))
}

func TestADynamicVolumeMustOfferTheModesThatAJobLeavesOut(t *testing.T) {
	for _, test := range []struct {
		readOnly bool
		offered  nomad.VolumeMode
		fits     bool
	}{
		{false, nomad.VolumeMode{Access: "single-node-writer", Attachment: "file-system"}, true},
		{false, nomad.VolumeMode{Access: "single-node-multi-writer", Attachment: "file-system"}, false},
		{false, nomad.VolumeMode{Access: "single-node-writer", Attachment: "block-device"}, false},
		{true, nomad.VolumeMode{Access: "single-node-reader-only", Attachment: "file-system"}, true},
		{true, nomad.VolumeMode{Access: "single-node-writer", Attachment: "file-system"}, false},
	} {
		var c cluster
		c.node("old")
		c.node("new").HostVolumes = []nomad.HostVolume{{Name: "data", ID: "v1"}}
		c.work.DynamicVolumes = []*nomad.DynamicVolume{{
			Namespace: "default",
			ID:        "v1",
			Ready:     true,
			Modes:     []nomad.VolumeMode{test.offered},
		}}
		db := c.job("db", 100)
		db.group.Volumes = []nomad.VolumeRequest{{Source: "data", ReadOnly: test.readOnly}}
		c.run(db, "old")
		assert.Equal(t, test.fits, c.room().Remove("old", fit.Terms{}) == nil, "%+v", test)
	}
}

func TestANUMARequirementIsNotJudged(t *testing.T) {
	var c cluster
	c.node("old")
	c.node("new")
	db := c.job("db", 100)
	db.task.Cores, db.task.NUMA = 1, true
	c.run(db, "old")
	const want = "unjudged: db needs cores on one NUMA node, which is not checked"
	assert.Equal(t, want, verdict(c.room().Remove("old", fit.Terms{})))
}

func TestQueuedWorkThatWouldLandOnANodeKeepsItOnlyInAScaleIn(t *testing.T) {
	var c cluster
	c.node("old")
	c.work.Queued = []nomad.Queued{{Group: c.job("etl", 3000).groupID(), Count: 19}}

	assert.Contains(t, verdict(c.room().Remove("old", fit.Terms{})), "etl")
	assert.Empty(t, verdict(c.room().Replace("old", like(c.nodes[0]), fit.Terms{Replaced: true})))
}
