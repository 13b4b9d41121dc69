package nomadview

import (
	"net/http"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/scaleutils/cluster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/rig"
)

var marker = nomad.Marker{
	Pool: "web", Instance: "i-1", Template: "lt-1", Reason: "surplus", Attempt: 1, ProtectBatch: true, Purge: true,
	Started: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), Deadline: time.Date(2030, 1, 2, 4, 4, 5, 0, time.UTC),
}

// leaving is a node under the plugin's drain. One batch allocation keeps the drain open.
type leaving struct {
	*watched
	client *rig.Client
}

func (w *watched) beginRemoval(t *testing.T) leaving {
	t.Helper()
	l := leaving{w.as(t, ""), w.Play(rig.NodeSpec{})}
	w.Run(rig.Batch(l.client.ID, 1, 100, 100).Constrain(api.NewConstraint("${node.unique.id}", "=", l.client.ID)))
	require.NoError(t, l.view.Drain(t.Context(), l.client.ID, time.Hour, marker))
	return l
}

func (l leaving) read() *nomad.Node { return l.node(l.client.ID) }

func (l leaving) ours() bool {
	_, ours := l.read().Removal()
	return ours
}

func (l leaving) waitForCompletion() {
	rig.Wait(l.t, "the drain to complete", func() bool { return l.read().Drain.Status == nomad.DrainComplete })
}

func (l leaving) complete() {
	l.Finish(rig.OnNode(l.client.ID))
	l.waitForCompletion()
}

func (l leaving) operatorCancels(eligible bool) {
	_, err := l.API.Nodes().UpdateDrain(l.client.ID, nil, eligible, nil)
	require.NoError(l.t, err)
}

func (l leaving) operatorSets(eligible bool) {
	_, err := l.API.Nodes().ToggleEligibility(l.client.ID, eligible, nil)
	require.NoError(l.t, err)
}

func (l leaving) operatorDrains() {
	_, err := l.API.Nodes().UpdateDrain(l.client.ID, &api.DrainSpec{Deadline: time.Hour}, false, nil)
	require.NoError(l.t, err)
}

func TestWhoseRemovalItIs(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	for _, c := range []struct {
		name string
		then func(leaving)
		ours bool
	}{
		{"draining", func(leaving) {}, true},
		{"complete", leaving.complete, true},
		{"client restarted", func(l leaving) {
			l.complete()
			l.client.Register()
		}, true},
		{"node down", func(l leaving) {
			l.complete()
			l.client.Down()
		}, true},
		{"node down while draining", func(l leaving) { l.client.Down() }, true},
		{"cancelled", func(l leaving) { l.operatorCancels(true) }, false},
		{"cancelled and kept ineligible", func(l leaving) { l.operatorCancels(false) }, false},
		{"cancelled after completion", func(l leaving) {
			l.complete()
			l.operatorCancels(true)
		}, false},
		{"cancelled after completion, then cordoned", func(l leaving) {
			l.complete()
			l.operatorCancels(true)
			l.operatorSets(false)
		}, false},
		{"restored", func(l leaving) {
			l.complete()
			l.operatorSets(true)
		}, false},
		{"restored, then cordoned", func(l leaving) {
			l.complete()
			l.operatorSets(true)
			l.operatorSets(false)
		}, false},
		{"restored, then drained", func(l leaving) {
			l.complete()
			l.operatorSets(true)
			l.operatorDrains()
		}, false},
		{"drained again after completion", func(l leaving) {
			l.complete()
			l.operatorDrains()
		}, false},
		{"deadline changed by an operator", leaving.operatorDrains, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := w.beginRemoval(t)
			c.then(l)
			got, ours := l.read().Removal()
			require.Equal(t, c.ours, ours, "%+v", l.read().Drain)
			if ours {
				assert.Equal(t, marker, got)
			}
		})
	}
}

func TestUndoCanBeResumedAtEveryStep(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	undone := marker
	undone.Undone = "unplaced"
	undone.Strikes = 2
	for name, before := range map[string]func(leaving){
		"draining": func(leaving) {},
		"complete": leaving.complete,
		"down":     func(l leaving) { l.client.Down() },
		"complete and down": func(l leaving) {
			l.complete()
			l.client.Down()
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := w.beginRemoval(t)
			ctx := t.Context()
			before(l)
			require.NoError(t, l.view.Drain(ctx, l.client.ID, time.Hour, undone))
			got, ours := l.read().Removal()
			assert.True(t, ours)
			assert.Equal(t, undone, got)

			require.NoError(t, l.view.CancelDrain(ctx, l.client.ID, undone))
			assert.True(t, l.ours())
			assert.False(t, l.read().Draining())

			require.NoError(t, l.view.MarkEligible(ctx, l.client.ID))
			assert.False(t, l.ours())
			assert.True(t, l.read().Eligible)
			assert.Equal(t, undone, l.read().Drain.Marker, "the node remembers why")

			l.operatorSets(false)
			assert.False(t, l.ours(), "a later cordon is the operator's")
		})
	}
}

func TestDrainDeadline(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	l := w.beginRemoval(t)
	assert.WithinDuration(t, time.Now().Add(time.Hour), l.read().Drain.Deadline, rig.Patience)
	assert.WithinDuration(t, time.Now(), l.read().Drain.Updated, rig.Patience)

	require.NoError(t, l.view.Drain(t.Context(), l.client.ID, 0, marker))
	assert.True(t, l.read().Drain.Deadline.IsZero())
	require.Error(t, l.view.MarkEligible(t.Context(), l.client.ID), "not during a drain")

	require.NoError(t, l.view.Drain(t.Context(), l.client.ID, -time.Second, marker))
	l.waitForCompletion()
	assert.True(t, l.ours())
}

func TestMovingWorkIsFollowed(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	old := w.Play(rig.NodeSpec{})
	job := rig.Service("web", 1, 100, 100)
	job.TaskGroups[0].ShutdownDelay = new(2 * time.Second)
	job.TaskGroups[0].Tasks[0].KillTimeout = new(20 * time.Second)
	job.TaskGroups[0].Tasks[0].ShutdownDelay = 3 * time.Second
	w.Run(job)
	w.Play(rig.NodeSpec{})
	id := w.Allocs()[0].ID
	find := func(id string) *nomad.Alloc {
		for _, a := range w.allocs("web") {
			if a.ID == id {
				return a
			}
		}
		return &nomad.Alloc{}
	}
	stop := w.Misbehave(rig.SlowToStop)
	start := w.Misbehave(rig.StaysPending)
	require.NoError(t, w.view.Drain(t.Context(), old.ID, time.Hour, marker))

	rig.Wait(t, "a replacement", func() bool { return find(id).Next != "" })
	moved := find(id)
	assert.True(t, moved.Migrating && moved.Stopping && moved.TasksRunning && !moved.Finished(), "%+v", moved)
	assert.Equal(t, 25*time.Second, moved.StopTime)
	assert.Equal(t, nomad.AllocPending, find(moved.Next).Status)

	stop()
	rig.Wait(t, "the old allocation to be listed as finished", func() bool { return find(id).Finished() })
	assert.False(t, find(id).TasksRunning)

	start()
	w.WaitRunning("web", 1)
	w.Fail(rig.OfJob("web"))
	assert.Equal(t, nomad.AllocFailed, find(moved.Next).Status, "a replacement that fails stays in view")
}

func TestStrandedWorkIsQueued(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	only := w.Play(rig.NodeSpec{})
	w.Run(rig.Service("web", 1, 100, 100))
	require.NoError(t, w.view.Drain(t.Context(), only.ID, time.Hour, marker))

	var work *nomad.Work
	rig.Wait(t, "the allocation to be stopped", func() bool {
		work = w.work()
		return work.Allocs[0].Stopping
	})
	assert.True(t, work.Allocs[0].Migrating)
	assert.Empty(t, work.Allocs[0].Next)
	assertQueued(t, work, "web", 1)

	require.NoError(t, w.view.CancelDrain(t.Context(), only.ID, marker))
	require.NoError(t, w.view.MarkEligible(t.Context(), only.ID))
	w.WaitRunning("web", 1)
}

func TestNoRequestGrowsWithTheWorkThatMoves(t *testing.T) {
	const copies = 750
	w := watch(t, rig.NomadOptions{})
	large := rig.NodeSpec{CPU: 100_000, MemoryMB: 100_000, DiskMB: 1_000_000}
	leaving := w.Play(large)
	job := rig.Service("web", copies, 10, 10)
	job.TaskGroups[0].Migrate = &api.MigrateStrategy{MaxParallel: new(copies)}
	w.Run(job)
	w.Play(large)
	require.NoError(t, w.view.Drain(t.Context(), leaving.ID, 0, nomad.Marker{Pool: "web", Instance: "i-1"}))
	rig.Wait(t, "the work to move", func() bool {
		return len(w.Allocs(func(a *api.AllocationListStub) bool { return a.NextAllocation != "" })) == copies
	})

	proxy := w.StartProxy()
	proxy.Intercept("/v1/", func(reply http.ResponseWriter, r *http.Request, next http.Handler) {
		if len(r.RequestURI) > 8000 {
			http.Error(reply, "URI too long", http.StatusRequestURITooLong)
			return
		}
		next.ServeHTTP(reply, r)
	})
	view, err := cluster.New(api.Config{Address: proxy.Addr}, nil)
	require.NoError(t, err)

	work, err := view.WorkOn(t.Context(), []*nomad.Node{w.node(leaving.ID)})
	require.NoError(t, err)
	assert.Len(t, work.Allocs, 2*copies)
}
