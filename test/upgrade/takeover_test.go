package upgrade_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const (
	// servicesPool is the example pool that is scaled in or rolled. It rests at servicesMin instances.
	servicesPool = "services"
	servicesMin  = 3

	webJob        = "web"
	allocsPerNode = 2

	evaluationInterval = 3 * time.Second
)

// takeover is the real agent with a release's example config and policies, unedited.
// It starts with that release's binary as its plugin.
type takeover struct {
	*rig.World
	t     *testing.T
	agent *rig.Agent
	// pluginPath is the link in the agent's plugin folder.
	pluginPath string
	// webCount is how many allocations of webJob should run.
	webCount int
	// otherPools holds the instances of the other example pools. The takeover must leave them alone.
	otherPools []fakeec2.Instance
}

func TestTakeoverInMidDrain(t *testing.T) {
	eachTakeover(t, func(k *takeover) {
		// Three of these fill the pool to 85%, and a fourth node brings that under the target.
		k.Run(onServices(rig.Service("filler", servicesMin, 100, 7000)))
		k.waitForServices(servicesMin + 1)
		k.runWeb()

		resume := k.stallDrains()
		_, _, err := k.API.Jobs().Deregister("filler", true, nil)
		require.NoError(k.t, err)
		leaving := k.waitForHalfDrainedNode()

		k.upgrade()
		k.requireStillDraining(leaving)
		resume()
		k.waitForServices(servicesMin)

		k.assertFinished()
		assert.False(k.t, k.Alive(leaving), "the instance that the release chose is still live")
		assert.Empty(k.t, k.Fleets(), "launches after the upgrade")
	})
}

func TestTakeoverInMidRolloutWhileASuccessorBoots(t *testing.T) {
	eachTakeover(t, func(k *takeover) {
		successor := k.rollToSecondSuccessor()

		k.upgrade()
		require.True(k.t, k.OldOf(successor).Untouched(), "the old node was drained before its successor joined")
		require.Empty(k.t, k.Fleets(), "launches while the release's successor boots")
		k.HoldBack(nil)
		k.Join(successor)

		k.finishRollout()
	})
}

func TestTakeoverInMidRolloutWhileAnOldNodeDrains(t *testing.T) {
	eachTakeover(t, func(k *takeover) {
		successor := k.rollToSecondSuccessor()
		resume := k.stallDrains()
		k.HoldBack(nil)
		k.Join(successor)
		leaving := k.waitForHalfDrainedNode()
		require.Equal(k.t, k.OldOf(successor).ID, leaving.ID)

		k.upgrade()
		k.requireStillDraining(leaving)
		require.Empty(k.t, k.Fleets(), "launches beyond max_surge")
		resume()

		k.finishRollout()
	})
}

// eachTakeover runs a test for each release, once that release's binary has filled its example pools.
func eachTakeover(t *testing.T, test func(*takeover)) {
	t.Helper()
	binaries := os.Getenv("RELEASES_DIR")
	if binaries == "" {
		t.Skip("this needs the binaries of the releases: run `make test-upgrade`")
	}
	t.Parallel()
	eachRelease(t, func(t *testing.T, r release) {
		t.Parallel()
		binary, err := filepath.Abs(filepath.Join(binaries, "release-"+filepath.Base(string(r)), "aws-ec2"))
		require.NoError(t, err)
		require.FileExists(t, binary)
		test(startRelease(t, r, binary))
	})
}

func startRelease(t *testing.T, r release, binary string) *takeover {
	t.Helper()
	w, token := r.world(t, rig.WorldOptions{Node: classByPool})
	policies := r.policies(t, w)
	pluginDir := t.TempDir()
	k := &takeover{World: w, t: t, pluginPath: filepath.Join(pluginDir, "aws-ec2")}
	require.NoError(t, os.Symlink(binary, k.pluginPath))
	k.agent = w.StartAgent(rig.AgentOptions{
		Config:   string(r.read(t, "examples/agent.hcl")),
		Policies: policies,
		Env:      envOf(w, token),
		Flags: []string{
			"-plugin-dir", pluginDir,
			"-policy-default-evaluation-interval", evaluationInterval.String(),
			"-policy-default-cooldown", "1s",
		},
	})
	waitForExamplePools(t, w, policies, servicesMin)
	k.otherPools = lo.Reject(w.EC2.Live(), isOfServices)
	return k
}

// upgrade kills the agent and the release's plugin, and starts the agent again with today's binary.
// It returns when today's binary has had a few evaluations in which to do harm.
func (k *takeover) upgrade() {
	k.agent.Kill()
	k.EC2.Settle()
	// No release wrote the cluster's tag, so that tag shows which binary has run.
	require.False(k.t, slices.ContainsFunc(k.EC2.Instances(), isClaimed), "today's binary ran in the release's place")
	k.EC2.ResetCalls()

	require.NoError(k.t, os.Remove(k.pluginPath))
	require.NoError(k.t, os.Symlink(rig.PluginBin(k.t), k.pluginPath))
	k.agent.Restart()
	rig.Wait(k.t, "today's binary to claim each instance that has a node", func() bool {
		return lo.EveryBy(k.EC2.Live(), func(i fakeec2.Instance) bool {
			return isClaimed(i) || k.Client(i.ID) == nil
		})
	})
	time.Sleep(2 * evaluationInterval)
}

// runWeb spreads a small job over the services pool, so that every drain has work to move.
func (k *takeover) runWeb() {
	k.webCount = allocsPerNode * len(k.liveServices())
	job := onServices(rig.Service(webJob, k.webCount, 100, 100))
	job.AddSpread(api.NewSpread("${node.unique.id}", 100, nil))
	k.Run(job)
	k.WaitDeployment(job, api.DeploymentStatusSuccessful)
}

// stallDrains keeps new allocations from starting. Nomad moves one allocation at a time,
// so a drain then stops after its first.
func (k *takeover) stallDrains() (resume func()) {
	return k.Misbehave(rig.StaysPending, rig.OfJob(webJob))
}

// waitForHalfDrainedNode returns a draining node that has given up one allocation, and still runs another.
func (k *takeover) waitForHalfDrainedNode() *rig.Client {
	var leaving *rig.Client
	rig.Wait(k.t, "the release to drain a node halfway", func() bool {
		draining := k.Draining()
		for _, instance := range k.liveServices() {
			leaving = k.Client(instance.ID)
			if leaving != nil && slices.Contains(draining, leaving.ID) {
				staying := len(k.webOn(leaving))
				return staying > 0 && len(k.Allocs(rig.OfJob(webJob), rig.Wanted, rig.Running)) < k.webCount
			}
		}
		return false
	})
	return leaving
}

// requireStillDraining checks that today's binary has taken the drain over, and waits for the work.
func (k *takeover) requireStillDraining(leaving *rig.Client) {
	rig.Wait(k.t, "the drain to lose its deadline", func() bool {
		drain := leaving.Node().DrainStrategy
		require.NotNil(k.t, drain, "the drain has ended")
		return drain.Deadline == 0
	})
	require.True(k.t, k.Alive(leaving), "the instance was terminated under its work")
	require.NotEmpty(k.t, k.webOn(leaving), "the work was forced off the node")
	require.Equal(k.t, []string{leaving.ID}, k.Draining())
}

// rollToSecondSuccessor has the release replace one instance of three, and launch a successor for the next.
// It returns that successor, which does not join until the test says so.
func (k *takeover) rollToSecondSuccessor() fakeec2.Instance {
	k.runWeb()
	k.HoldSuccessors()
	k.NewVersion()

	first := k.waitForSuccessor(1)
	k.Join(first)
	second := k.waitForSuccessor(2)
	rig.Wait(k.t, "the first old instance to go", func() bool { return !k.Alive(k.OldOf(first)) })
	k.WaitRunning(webJob, k.webCount)
	return second
}

// waitForSuccessor returns the successor with that number, counting from 1.
func (k *takeover) waitForSuccessor(number int) fakeec2.Instance {
	rig.Wait(k.t, "the release to launch a successor", func() bool { return len(k.Successors()) >= number })
	successors := k.Successors()
	require.Len(k.t, successors, number)
	return successors[number-1]
}

// finishRollout waits for the rollout's end, and checks that each old instance had exactly one successor.
func (k *takeover) finishRollout() {
	version := k.Successors()[0].Version
	rig.Wait(k.t, "every instance to have the new version", func() bool {
		return lo.EveryBy(k.liveServices(), func(i fakeec2.Instance) bool { return i.Version == version })
	})
	k.waitForServices(servicesMin)

	k.assertFinished()
	assert.ElementsMatch(k.t, idsOf(k.Successors()), idsOf(k.liveServices()), "the successors should be the pool")
	assert.Len(k.t, lo.Filter(k.EC2.Instances(), isOfServices), 2*servicesMin, "instances that the pool ever had")
	assert.Len(k.t, k.Fleets(), 1, "launches after the upgrade")
}

// waitForServices waits until the services pool has that many instances, and Nomad as many nodes of its class.
func (k *takeover) waitForServices(count int) {
	rig.Wait(k.t, "the services pool to settle", func() bool {
		nodes := lo.CountBy(k.Nodes(), func(n *api.NodeListStub) bool { return n.NodeClass == servicesPool })
		return nodes == count && len(k.liveServices()) == count
	})
}

// assertFinished checks that no work was lost, no node is stranded, and the release's IAM policy allowed each write.
func (k *takeover) assertFinished() {
	k.WaitRunning(webJob, k.webCount)
	time.Sleep(2 * evaluationInterval) // A launch or a drain too many would come in this time.

	assert.Empty(k.t, k.Harmed(), "allocations that lost their node")
	assert.Zero(k.t, k.Queued(), "allocations without a place")

	live := k.EC2.Live()
	assert.Len(k.t, live, servicesMin+len(k.otherPools))
	assert.Len(k.t, k.Nodes(), len(live), "nodes, beside instances")
	for _, instance := range live {
		assert.True(k.t, k.Client(instance.ID).Untouched(), "%s should take work, and never have drained", instance.ID)
		assert.True(k.t, isClaimed(instance), "%s should be claimed", instance.ID)
	}
	assert.Subset(k.t, idsOf(live), idsOf(k.otherPools), "the instances of the other pools")

	for _, write := range k.EC2.Writes() {
		assert.Empty(k.t, write.Code, "EC2's answer to %s", write.Action)
	}
}

func (k *takeover) liveServices() []fakeec2.Instance {
	return lo.Filter(k.EC2.Live(), isOfServices)
}

// webOn returns the allocations of webJob that run on a node, and have not been told to stop.
func (k *takeover) webOn(node *rig.Client) []*api.AllocationListStub {
	return k.Allocs(rig.OfJob(webJob), rig.OnNode(node.ID), rig.Wanted, rig.Running)
}

func onServices(job *api.Job) *api.Job {
	return job.Constrain(api.NewConstraint("${node.class}", "=", servicesPool))
}

func isOfServices(i fakeec2.Instance, _ int) bool { return i.Tags[cloud.TagPool] == servicesPool }

func isClaimed(i fakeec2.Instance) bool { return i.Tags[cloud.TagCluster] != "" }

func idsOf(instances []fakeec2.Instance) []string {
	return lo.Map(instances, func(i fakeec2.Instance, _ int) string { return i.ID })
}
