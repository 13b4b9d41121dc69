package memory_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

func TestANodeThatWasSeenWhileTheServersWereUnreadProvesNothingOfTheCluster(t *testing.T) {
	member := &roster.Member{Instance: launched("i-1"), Node: &nomad.Node{ID: "node-1"}}
	servers := nomad.Servers{Current: []string{"1f0c77a2-server"}}
	viewAfterPlanWith := func(known nomad.Servers) *roster.Snapshot {
		decided := &plan.Plan{Servers: known, Steps: []*plan.Step{{Member: member}}}
		m := memory.Pool{}.Record(memory.Planned{Plan: decided, At: start}, start)
		seen := listing(time.Minute, member.Instance)
		seen.Servers = servers
		return m.View(seen, at(time.Minute))
	}

	sameCluster := viewAfterPlanWith(servers)
	assert.True(t, sameCluster.JoinedHere)
	assert.True(t, sameCluster.HadNode["i-1"])

	anyCluster := viewAfterPlanWith(nomad.Servers{})
	assert.False(t, anyCluster.JoinedHere)
	assert.False(t, anyCluster.HadNode["i-1"])
}
