package data_test

import (
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/rig"
)

const databaseRecord = "static-volume:data:default/db"

func TestAScaleInTakesAnotherNodeThanTheOneWithData(t *testing.T) {
	inBothModes(t, 3, func(t *testing.T, p *pool) {
		p.nodes[0].Host(database())
		p.nodes[1].Host(rig.Service("web", 1, 100, 1000))
		p.nodes[2].Host(rig.Service("api", 1, 100, 2000))

		p.Scale(2)
		p.UntilGone(p.nodes[1])
		p.Scale(0)
		p.UntilGone(p.nodes[2])
		assert.Contains(t, p.HeldBack(0), `host-volume: it holds the host volume "data" of job db`)
		p.AssertUntouched(p.nodes[0])
	})
}

func TestDataKeepsANodeFromDriftAndAge(t *testing.T) {
	for name, makeDue := range map[string]func(*pool){
		"drifted": func(p *pool) { p.RollOut() },
		"max-age": func(p *pool) {
			p.Set("node_max_age", "1h")
			p.Age(2 * time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, false, 2)
			p.nodes[0].Host(database())
			makeDue(p)

			p.Replaces(p.nodes[1])
			p.SteadilyLogs("keeping instance", p.nodes[0].InstanceID, "reason=host-volume", "due="+name)
			p.AssertUntouched(p.nodes[0])
		})
	}
}

func TestTheRecordOutlastsTheAllocationAndEndsWithTheJob(t *testing.T) {
	inBothModes(t, 2, func(t *testing.T, p *pool) {
		p.nodes[0].Host(database())
		p.untilRecorded(p.nodes[0], databaseRecord)

		// The job moves on, and Nomad forgets that it ever ran on the first node.
		p.nodes[0].SetEligible(false)
		_, err := p.API.Allocations().Stop(&api.Allocation{ID: p.Allocs(rig.OfJob("db"))[0].ID}, nil)
		require.NoError(t, err)
		p.untilCollected(p.nodes[0])
		p.nodes[0].SetEligible(true)
		p.Plugin.Restart()
		assert.Contains(t, p.HeldBack(0), p.nodes[0].InstanceID+" host-volume")

		p.stopDatabase(false)
		p.WaitRunning("db", 0)
		assert.Contains(t, p.HeldBack(0), p.nodes[0].InstanceID+" host-volume")

		p.stopDatabase(true)
		p.Scale(0)
		p.UntilGone(p.nodes...)
	})
}

func TestAJobThatWasStoppedBeforeThePluginLookedKeepsItsNode(t *testing.T) {
	inBothModes(t, 1, func(t *testing.T, p *pool) {
		p.Run(database())
		p.stopDatabase(false)
		p.WaitRunning("db", 0)

		assert.Contains(t, p.HeldBack(0), `the host volume "data" of job db`)
	})
}

func TestWhatIsNoDataKeepsNoNode(t *testing.T) {
	inBothModes(t, 1, func(_ *testing.T, p *pool) {
		p.Play(rig.NodeSpec{Edit: offerVolumes})
		reader := mounting(rig.Service("reader", 1, 100, 100), "logs")
		reader.TaskGroups[0].Tasks[0].VolumeMounts = []*api.VolumeMount{
			{Volume: new("v"), Destination: new("/logs"), ReadOnly: new(true)},
		}
		p.nodes[0].Host(reader)
		p.nodes[0].Host(mounting(rig.Service("proxy", 1, 100, 100), "docker"))
		p.nodes[0].Host(database())
		p.Run(mounting(rig.System("shipper", 100, 100), "logs"))
		p.Set("node_disposable_volumes", "data")

		p.Scale(0)
		p.UntilGone(p.nodes[0])
		p.AssertWhole()
	})
}

func TestADynamicHostVolumeGoesOnlyByForce(t *testing.T) {
	inBothModes(t, 2, func(t *testing.T, p *pool) {
		if !p.AtLeast("1.10") {
			t.Skip("this Nomad has no dynamic host volumes")
		}
		giveDynamicVolume(p.nodes[0])
		p.Scale(0)
		p.UntilGone(p.nodes[1])
		assert.Contains(t, p.HeldBack(0), `host-volume: it holds the dynamic host volume "ledger"`)
		p.Old = p.nodes[:1]

		if p.inGroup {
			// A group's member has no tag that the plugin could read, so the policy gives the volume up.
			p.Set("node_disposable_volumes", "ledger")
			p.Scale(0)
			p.UntilGone(p.nodes[0])
			return
		}
		p.retire(p.nodes[0], "")
		p.SteadilyLogs("keeping instance", "reason=host-volume", "ledger", "due=retired")
		p.StopsAt(0)

		p.retire(p.nodes[0], "force")
		p.Replaces(p.nodes[0])
		p.UntilLogged("terminated instance", "ledger", "is lost with "+p.nodes[0].InstanceID)
	})
}

func TestANodeWithDataIsNotRepaired(t *testing.T) {
	p := newPool(t, false, 2)
	p.nodes[0].Host(database())
	p.untilRecorded(p.nodes[0], databaseRecord)
	p.nodes[0].Down()
	p.stopDatabase(true)
	p.untilCollected(p.nodes[0])
	p.Plugin.Restart()
	p.Set("node_join_timeout", "1s")

	p.SteadilyLogs("keeping instance", p.nodes[0].InstanceID, "reason=host-volume", "due=repair")
	p.StopsAt(1)
	require.True(t, p.Alive(p.nodes[0]))
}

func TestTheDiskOfAFailedAllocationIsFetchedBeforeItsNodeGoes(t *testing.T) {
	p := newPool(t, false, 1)
	job := rig.Service("cache", 1, 100, 100)
	group := job.TaskGroups[0]
	group.EphemeralDisk = &api.EphemeralDisk{Migrate: new(true), Sticky: new(true)}
	group.ReschedulePolicy = &api.ReschedulePolicy{
		Delay:         new(8 * time.Second),
		DelayFunction: new("constant"),
		Unlimited:     new(true),
	}
	p.Run(job)
	p.WaitDeployment(job, api.DeploymentStatusSuccessful)
	other := p.Play(rig.NodeSpec{})
	start := p.Misbehave(rig.StaysPending, rig.OnNode(other.ID))
	p.Fail(rig.OfJob("cache"))
	p.WaitIdle()

	p.Scale(0)
	p.UntilLogged("removal is waiting", "reason=disk-migrating")
	p.Until("the replacement", func() bool { return len(p.Allocs(rig.OnNode(other.ID))) > 0 })
	p.Look()
	require.True(t, p.Alive(p.nodes[0]))

	start()
	p.UntilGone(p.nodes[0])
}
