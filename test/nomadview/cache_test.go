package nomadview

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/scaleutils/cluster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/rig"
)

func TestChangesToNodesAreSeen(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	assert.Empty(t, w.work().Allocs)
	client := w.Play(rig.NodeSpec{})
	other := w.Play(rig.NodeSpec{})
	require.False(t, w.node(client.ID).Protected)
	unchanged := w.node(other.ID)

	client.Meta = map[string]string{nomad.ProtectedMeta: "yes"}
	client.Register()
	assert.True(t, w.node(client.ID).Protected)
	assert.Same(t, unchanged, w.node(other.ID), "a node that has not changed is not read again")

	for range 2 {
		require.NoError(t, w.view.Purge(t.Context(), client.ID))
	}
	shared, err := w.view.Nodes(t.Context(), time.Hour)
	require.NoError(t, err)
	assert.Equal(t, []*nomad.Node{unchanged}, shared, "a reading from before our own change is not shared")
	gone, err := w.view.Node(t.Context(), client.ID)
	require.NoError(t, err)
	assert.Nil(t, gone)
}

func TestChangesToJobsAreSeen(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	w.Play(rig.NodeSpec{})
	web := mainGroup("web")
	memory := func() int { return w.work().Group(web).Tasks[0].MemoryMB }
	w.Run(rig.Service("web", 2, 100, 100))
	first := w.work().Group(web)
	assert.Same(t, first, w.work().Group(web), "a job that has not changed is not read again")

	job := rig.Service("web", 2, 100, 100)
	job.Constrain(api.NewConstraint("${attr.kernel.name}", "=", "linux"))
	w.Submit(job)
	assert.Len(t, w.work().Jobs[web.Job].Constraints, 1, "an update in place")

	w.Submit(rig.Service("web", 2, 100, 200))
	assert.Equal(t, 200, memory(), "a rolling update")
	w.Submit(rig.Service("web", 2, 100, 2*rig.NodeMemoryMB))
	assert.Equal(t, 2*rig.NodeMemoryMB, memory(), "an update that fits nowhere")
	w.Submit(rig.Service("web", 2, 100, 3*rig.NodeMemoryMB))
	assert.Equal(t, 3*rig.NodeMemoryMB, memory(), "and another")

	_, _, err := w.API.Jobs().Deregister("web", true, nil)
	require.NoError(t, err)
	w.WaitRunning("web", 0)
	w.Run(rig.Service("web", 1, 100, 300))
	assert.Equal(t, 300, memory(), "purged and run again, from version 0")

	_, _, err = w.API.Jobs().Deregister("web", false, nil)
	require.NoError(t, err)
	w.WaitRunning("web", 0)
	assert.Empty(t, w.work().Jobs)
}

// assertQueued checks that no other job waits, and that the job's wait has a start time.
func assertQueued(t *testing.T, work *nomad.Work, job string, count int) {
	t.Helper()
	require.Len(t, work.Queued, 1)
	since := work.Queued[0].Since
	began := work.Queued[0].Began
	assert.NotZero(t, since)
	assert.WithinDuration(t, time.Now(), began, rig.Patience)
	assert.Equal(t, nomad.Queued{Group: mainGroup(job), Count: count, Since: since, Began: began}, work.Queued[0])
}

func TestQueuedWorkIsCounted(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	w.Play(rig.NodeSpec{})
	w.Submit(rig.Service("big", 4, 100, rig.NodeMemoryMB))
	assertQueued(t, w.work(), "big", 3)

	w.Play(rig.NodeSpec{})
	w.WaitRunning("big", 2)
	assertQueued(t, w.work(), "big", 2)

	w.PlayAll(make([]rig.NodeSpec, 2))
	w.WaitRunning("big", 4)
	rig.Wait(t, "the queue to empty", func() bool { return len(w.work().Queued) == 0 })
}

func TestAWaitingJobThatCannotBeReadSpoilsNothingElse(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	w.Play(rig.NodeSpec{})
	w.Run(rig.Service("web", 1, 100, 100))
	w.Submit(rig.Service("big", 2, 100, 2*rig.NodeMemoryMB))
	proxy := w.StartProxy()
	proxy.Fail("/v1/job/big")
	view, err := cluster.New(api.Config{Address: proxy.Addr}, nil)
	require.NoError(t, err)

	_, work, err := view.Work(t.Context())
	require.NoError(t, err)
	assert.Contains(t, work.Unread, mainGroup("big").Job)
	assert.NotEmpty(t, work.Queued)
	assert.NotNil(t, work.Group(mainGroup("web")))
}

func TestJobNamesStayText(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	w.Play(rig.NodeSpec{})
	for _, name := range []string{"report/periodic-17", "a?b#c%2F", "naïve", "web/summary", "web/versions"} {
		w.Run(rig.Batch(name, 1, 100, 100))
		assert.NotNil(t, w.work().Group(mainGroup(name)), name)
	}
}
