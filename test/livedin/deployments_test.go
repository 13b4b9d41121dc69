package livedin_test

import (
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/rig"
)

func TestAFailedDeploymentKeepsTheNodesOfTheGoodVersionAndNoOthers(t *testing.T) {
	p, nodes := newPool(t, spread, 3, 3, 2)
	job := rig.Service("api", 6, 100, 500)
	p.Run(job)
	p.Update(job, 0, rig.Unhealthy)
	failed := p.WaitDeployment(job, api.DeploymentStatusFailed)
	good := hosting(p, rig.OfVersion(0))

	p.Scale(2)
	p.Until("the other nodes to go", func() bool { return len(p.EC2.Live()) == len(good) })

	assert.Less(t, len(good), len(nodes))
	p.AssertUntouched(good...)
	assert.Len(t, p.Allocs(rig.Healthy), 5)
	assert.Contains(t, p.HeldBack(2), "deployment "+failed.ID[:8]+" of job api is failed")
}

func TestARevertFreesThoseNodes(t *testing.T) {
	p, _ := newPool(t, spread, 2)
	job := rig.Service("api", 2, 100, 500)
	p.Run(job)
	p.Update(job, 0, rig.Unhealthy)
	p.WaitDeployment(job, api.DeploymentStatusFailed)

	job.TaskGroups[0].Tasks[0].Env = nil
	p.Submit(job)
	p.WaitDeployment(job, api.DeploymentStatusSuccessful)
	p.Scale(1)
	p.WaitTally(1, 0, 0)
	p.WaitRunning("api", 2)
}

func TestTheNodeOfACanaryStaysUntilPromotion(t *testing.T) {
	p, nodes := newPool(t, plain, 2)
	job := rig.Service("api", 2, 100, 500)
	nodes[0].Host(job)
	nodes[0].Host(rig.Pinned(rig.Service("db", 1, 100, 3000), nodes[0]))
	release := p.Misbehave(rig.StaysPending, rig.OfVersion(1))
	nodes[0].SetEligible(false)
	p.Update(job, 2)
	nodes[0].SetEligible(true)
	require.Equal(t, nodes[1:], hosting(p, rig.OfVersion(1)))

	assert.Contains(t, p.HeldBack(1), "is a canary that awaits promotion")

	release()
	rig.Wait(t, "the promotion", func() bool {
		_, _, err := p.API.Deployments().PromoteAll(p.WaitDeployment(job, api.DeploymentStatusRunning).ID, nil)
		return err == nil
	})
	p.WaitDeployment(job, api.DeploymentStatusSuccessful)
	p.Scale(1)
	p.UntilGone(nodes[1])
	p.WaitRunning("api", 2)
}

func TestBesideACanaryOtherCopiesMoveAsThePromotedVersion(t *testing.T) {
	p, nodes := newPool(t, plain, 2)
	outsider := p.Play(rig.NodeSpec{MemoryMB: 600})
	job := rig.Service("api", 1, 100, 500)
	nodes[0].Host(job)
	nodes[1].Host(rig.Service("db", 1, 100, 3000))
	// By the new version's constraint, the old copy would fit nowhere.
	p.Update(rig.Pinned(job, outsider), 1)
	p.WaitRunning("api", 2)

	p.Scale(1)
	p.UntilGone(nodes[0])
	assert.Len(t, p.Allocs(rig.OfJob("api"), rig.OfVersion(0), rig.Healthy, rig.OnNode(nodes[1].ID)), 1)
}

func TestAMoveThatFindsNoPlaceUnderAPausedDeploymentKeepsItsInstance(t *testing.T) {
	p, nodes := newPool(t, plain, 2)
	outsider := p.Play(rig.NodeSpec{MemoryMB: 5100})
	job := rig.Service("api", 1, 100, 5000)
	nodes[0].Host(job)
	p.Update(rig.Pinned(job, outsider), 1)
	p.WaitRunning("api", 2)
	p.Pause(job)
	p.Set("node_selector_strategy", "oldest_create_index")

	p.JustBeforeTheDrain(1, func() { p.Run(rig.Pinned(rig.Service("rival", 1, 100, 5000), nodes[1])) })

	p.UntilLogged("returned node to service", nodes[0].InstanceID, "reason=unplaced")
	assert.True(t, p.Alive(nodes[0]))
}
