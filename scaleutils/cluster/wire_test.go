package cluster

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/scaleutils/nomad"
)

func decode[T any](t *testing.T, text string) *T {
	wire := new(T)
	require.NoError(t, json.Unmarshal([]byte(text), wire))
	return wire
}

func TestACoresBaseSpeedComesBeforeItsMaximum(t *testing.T) {
	const text = `{"NodeResources": {"Processors": {"Topology": {"Cores": [{"BaseSpeed": 2500, "MaxSpeed": 3500}]}}}}`
	node := decode[wireNode](t, text).node()
	assert.Equal(t, 2500, node.CoreMHz)
}

func TestOnePluginTaskMakesAWholeJobAPlugin(t *testing.T) {
	job := decode[wireJob](t, `{"TaskGroups": [
		{"Name": "helper", "Tasks": [{"Resources": {"NUMA": {"Affinity": "require"}}}]},
		{"Name": "controller", "Tasks": [{"CSIPluginConfig": {}, "Resources": {"NUMA": {"Affinity": "prefer"}}}]}
	]}`).job(nomad.JobID{})
	assert.True(t, job.Group("helper").StoragePlugin)
	assert.True(t, job.Group("helper").Tasks[0].NUMA)
	assert.False(t, job.Group("controller").Tasks[0].NUMA)
}

func TestEventsThatCrowdOutADrainLeaveItOursOnlyIfTheyBeganAsItEnded(t *testing.T) {
	for at, superseded := range map[string]bool{"12:00:05": false, "13:00:00": true} {
		unmount := fmt.Sprintf(`, {"Message": "Unmount volume", "Timestamp": "2030-01-01T%sZ"}`, at)
		unmounts := strings.Repeat(unmount, maxEvents-1)
		w := decode[wireStanding](t, `{"LastDrain": {"Status": "complete", "UpdatedAt": "2030-01-01T12:00:00Z"},
			"Events": [{"Message": "Node registered"}`+unmounts+`]}`)
		assert.Equal(t, superseded, w.drain().Superseded, at)
	}
}
