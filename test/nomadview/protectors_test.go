package nomadview

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/scaleutils/cluster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/rig"
)

func TestProtectorsAreFoundByTheirOwnJobs(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	node := w.Play(rig.NodeSpec{Edit: func(node rig.Body) {
		for _, name := range []string{"data", "data[0]"} {
			node.At("HostVolumes")[name] = rig.Body{"Name": name, "Path": "/srv"}
		}
	}})
	run := func(job *api.Job, edit func(*api.Job, *api.TaskGroup)) {
		edit(job, job.TaskGroups[0])
		w.Run(job)
	}
	meta := func(value string) map[string]string { return map[string]string{nomad.ProtectedMeta: value} }
	mounts := func(request api.VolumeRequest) func(*api.Job, *api.TaskGroup) {
		request.Type = "host"
		request.Source = "data"
		return func(_ *api.Job, g *api.TaskGroup) { g.Volumes = map[string]*api.VolumeRequest{"v": &request} }
	}
	run(rig.Service("plain", 1, 10, 10), func(*api.Job, *api.TaskGroup) {})
	run(rig.Service("job-meta", 1, 10, 10), func(j *api.Job, _ *api.TaskGroup) { j.Meta = meta("YES") })
	run(rig.Service("declined", 1, 10, 10), func(j *api.Job, _ *api.TaskGroup) { j.Meta = meta(" Off ") })
	run(rig.Batch("second-group", 1, 10, 10), func(j *api.Job, _ *api.TaskGroup) {
		second := rig.Batch("", 1, 10, 10).TaskGroups[0]
		second.Name = new("second")
		second.Meta = meta("true")
		j.TaskGroups = append(j.TaskGroups, second)
	})
	run(rig.Service("writer", 1, 10, 10), mounts(api.VolumeRequest{}))
	run(rig.Service("member", 1, 10, 10), mounts(api.VolumeRequest{PerAlloc: true}))
	run(rig.Service("reader", 1, 10, 10), mounts(api.VolumeRequest{ReadOnly: true}))
	run(rig.Batch("etl", 1, 10, 10), mounts(api.VolumeRequest{}))
	run(rig.System("shipper", 10, 10), mounts(api.VolumeRequest{}))

	protectors, err := w.view.Protectors(t.Context(), 0)
	require.NoError(t, err)
	assert.Empty(t, protectors.Unread)
	described := lo.Map(protectors.OnNode[node.ID], func(a *nomad.Alloc, _ int) string {
		return fmt.Sprint(a.Name, " ", a.Protected, " ", a.Writes)
	})
	assert.ElementsMatch(t, []string{
		"job-meta.main[0] true []",
		"second-group.second[0] true []",
		"writer.main[0] false [data]",
		"member.main[0] false [data[0]]",
	}, described)

	_, _, err = w.API.Jobs().Deregister("second-group", false, nil)
	require.NoError(t, err)
	want := map[nomad.JobID]nomad.JobStanding{
		mainGroup("job-meta").Job:     nomad.JobProtected,
		mainGroup("writer").Job:       nomad.JobUnprotected,
		mainGroup("second-group").Job: nomad.JobUnprotected,
		mainGroup("never-was").Job:    nomad.JobGone,
		mainGroup("never/was").Job:    nomad.JobGone,
	}
	assert.Equal(t, want, w.view.JobStandings(t.Context(), lo.Keys(want), 0))
}

func TestWhatAContainerMountsOfItsHostIsData(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	node := w.Play(rig.NodeSpec{})
	type config = map[string]any
	cases := []struct {
		config config
		writes []string
	}{
		{
			config{"volumes": []string{"/srv/pg:/var/lib/postgresql", "${meta.disk}/wal:/wal:z"}},
			[]string{"/srv/pg", "${meta.disk}/wal"},
		},
		{
			config{
				"volumes": []string{
					"local/conf:/conf",
					"/srv/www:/www:ro,z",
					"/var/run/docker.sock:/s",
					"/etc/hosts:/etc/hosts",
				},
			},
			nil,
		},
		{config{"volumes": []string{"pgdata:/data"}, "volume_driver": "local"}, []string{"pgdata"}},
		{config{"volumes": []string{"shared:/data"}, "volume_driver": "pxd"}, nil},
		{
			config{
				"mount": []config{
					{"type": "bind", "source": "/srv/a"},
					{"type": "bind", "source": "/srv/b", "readonly": true},
				},
			},
			[]string{"/srv/a"},
		},
		{config{"mounts": []config{{"source": "named"}, {"type": "tmpfs"}, {"type": "volume"}}}, []string{"named"}},
		{
			config{
				"mount": config{
					"source":         "nfs",
					"volume_options": []config{{"driver_config": []config{{"name": "rexray"}}}},
				},
			},
			nil,
		},
		{config{"volumes": 7, "mount": "yes"}, nil},
		{nil, nil},
	}
	want := map[string][]string{}
	for i, c := range cases {
		job := rig.Service(fmt.Sprint("case-", i), 1, 10, 10)
		job.TaskGroups[0].Tasks[0].Config = c.config
		w.Run(job)
		if c.writes != nil {
			want[*job.ID] = c.writes
		}
	}

	protectors, err := w.view.Protectors(t.Context(), 0)
	require.NoError(t, err)
	assert.Empty(t, protectors.Unread)
	got := lo.SliceToMap(protectors.OnNode[node.ID], func(a *nomad.Alloc) (string, []string) {
		return a.Group.Job.Name, a.Writes
	})
	assert.Equal(t, want, got)
}

func TestAFailedAllocationIsAProtectorUntilItsDiskIsFetched(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	node := w.Play(rig.NodeSpec{})
	for name, migrates := range map[string]bool{"cache": false, "db": true} {
		job := rig.Service(name, 1, 10, 10)
		job.TaskGroups[0].EphemeralDisk = &api.EphemeralDisk{Migrate: &migrates}
		job.TaskGroups[0].ReschedulePolicy = &api.ReschedulePolicy{
			Unlimited:     new(true),
			Delay:         new(time.Hour),
			DelayFunction: new("constant"),
		}
		w.Run(job)
		// Nomad reschedules nothing while a deployment runs.
		w.WaitDeployment(job, api.DeploymentStatusSuccessful)
	}
	w.Fail(rig.Running)
	rig.Wait(t, "Nomad to plan the rescheduling", func() bool {
		return len(w.Allocs(func(a *api.AllocationListStub) bool { return a.FollowupEvalID != "" })) == 2
	})

	protectors, err := w.view.Protectors(t.Context(), 0)
	require.NoError(t, err)
	require.Len(t, protectors.OnNode[node.ID], 1)
	assert.Equal(t, "db.main[0]", protectors.OnNode[node.ID][0].Name)
	assert.True(t, protectors.OnNode[node.ID][0].DiskAwaited)
}

func TestProtectorsThatAreReadWithTheWorkFollowEveryChange(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	node := w.Play(rig.NodeSpec{})
	protectors := func() []string {
		_, _, found, err := w.view.WorkAndProtectors(t.Context())
		require.NoError(t, err)
		return lo.UniqMap(found.OnNode[node.ID], func(a *nomad.Alloc, _ int) string { return a.Group.Job.Name })
	}
	protect := func(job *api.Job) *api.Job {
		job.Meta = map[string]string{nomad.ProtectedMeta: "true"}
		return job
	}
	w.Run(rig.Service("plain", 1, 10, 10))
	w.Run(protect(rig.Batch("first", 1, 10, 10)))
	assert.ElementsMatch(t, []string{"first"}, protectors())
	assert.ElementsMatch(t, []string{"first"}, protectors(), "with nothing to test")

	w.Run(protect(rig.Service("second", 1, 10, 10)))
	w.Finish(rig.OfJob("first"))
	assert.ElementsMatch(t, []string{"second"}, protectors(), "one has come, and one has ended")

	w.Submit(protect(rig.Service("plain", 1, 10, 10)))
	rig.Wait(t, "the update", func() bool { return len(w.Allocs(rig.OfJob("plain"), rig.OfVersion(1))) == 1 })
	assert.ElementsMatch(t, []string{"second", "plain"}, protectors(), "one has been updated")

	brief := rig.Service("brief", 1, 10, 10)
	brief.TaskGroups[0].Tasks[0].Config = map[string]any{"volumes": []string{"/srv/pg:/data"}}
	w.Run(brief)
	_, _, err := w.API.Jobs().Deregister("brief", false, nil)
	require.NoError(t, err)
	rig.Wait(t, "the service to stop", func() bool { return len(w.Allocs(rig.OfJob("brief"), rig.Running)) == 0 })
	assert.ElementsMatch(t,
		[]string{"second", "plain", "brief"},
		protectors(),
		"one has written and ended between two readings",
	)
}

func TestProtectedChildrenCostOneRead(t *testing.T) {
	w := watch(t, rig.NomadOptions{})
	node := w.Play(rig.NodeSpec{})
	parent := rig.Batch("render", 1, 10, 10)
	parent.ParameterizedJob = &api.ParameterizedJobConfig{}
	parent.Meta = map[string]string{nomad.ProtectedMeta: "true"}
	w.Submit(parent)
	for range 20 {
		_, _, err := w.API.Jobs().Dispatch("render", nil, nil, "", nil)
		require.NoError(t, err)
	}
	rig.Wait(t, "the children", func() bool { return len(w.Allocs(rig.Running)) == 20 })
	proxy := w.StartProxy()
	view, err := cluster.New(api.Config{Address: proxy.Addr}, nil)
	require.NoError(t, err)

	protectors, err := view.Protectors(t.Context(), 0)
	require.NoError(t, err)
	assert.Len(t, protectors.OnNode[node.ID], 20)
	assert.Equal(t, 1, proxy.Traffic().Count("/v1/allocation/"))
}

func TestARealClientStoresTheRecordInItsMeta(t *testing.T) {
	w := watch(t, rig.NomadOptions{ACL: true})
	id := w.StartClient(rig.NodeSpec{}).ID
	policy, err := os.ReadFile(filepath.Join(rig.Root(t), "examples", "nomad-acl-policy.hcl"))
	require.NoError(t, err)
	w = w.as(t, w.NewToken("autoscaler", string(policy)))

	require.NoError(t, w.view.SetMeta(t.Context(), id, nomad.ProtectedByMeta, "default/vault"))
	rig.Wait(t, "the servers to show the meta", func() bool {
		return w.node(id).Meta[nomad.ProtectedByMeta] == "default/vault"
	})
}
