package rollout_test

import (
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestOneCanaryGoesFirstAndThenMaxSurgeAtOnce(t *testing.T) {
	p := newPool(t, 2, 2, 2)
	p.Fill()
	p.HoldSuccessors()
	release := p.Misbehave(rig.StaysPending)
	p.RollOut("max_surge", "40%")

	canary := p.Launches(1)[0]
	p.StopsAt(1)
	p.AssertUntouched(p.Old...)

	p.Join(canary)
	p.SteadilyLogs("removal is waiting", "reason=move-pending")
	p.StopsAt(1)
	require.True(t, p.Alive(p.OldOf(canary)), "the old node stays until its work is healthy elsewhere")

	release()
	wave := p.Launches(4)[1:]
	p.StopsAt(4)
	p.HoldBack(nil)
	p.Join(wave...)
	p.Replaces(p.Old...)
	p.WaitTally(2, 2, 2)
	p.WaitRunning("web", 6)
	p.StopsAt(6)
	p.AssertNoHarm(3)
}

func TestARestartAtEachStepResumesFromTheTags(t *testing.T) {
	p := newPool(t, 1, 1, 0)
	p.Fill()
	p.HoldSuccessors()
	release := p.Misbehave(rig.SlowToStop)
	p.RollOut()

	canary := p.Launches(1)[0]
	p.Plugin.Restart()
	p.StopsAt(1)

	p.HoldBack(nil)
	p.Join(canary)
	p.SteadilyLogs("removal is waiting", "reason=tasks-stopping")
	p.Plugin.Restart()
	p.StopsAt(1)

	release()
	p.Launches(2)
	p.Plugin.Restart()
	p.Replaces(p.Old...)
	p.StopsAt(2)
	p.AssertNoHarm(1)
}

func TestAVersionThatNeverJoinsCostsNoOldNode(t *testing.T) {
	p := newPool(t, 2, 1, 1)
	p.Fill()
	p.HoldBack(func(i fakeec2.Instance) bool { return i.Version == 2 })
	p.RollOut("max_surge", "1", "node_join_timeout", "2s")

	p.SteadilyLogs("terminated instance", "reason=successor-failed", "version 2")
	p.SteadilyLogs("keeping instance", "reason=backing-off", "version 2")
	tries := p.Launches(2)
	gap := tries[1].Launched.Sub(tries[0].Launched)
	assert.GreaterOrEqual(t, gap, 3*time.Second, "the join timeout, and then a back-off")
	p.AssertUntouched(p.Old...)

	p.Set("node_join_timeout", "")
	p.NewVersion()
	p.Replaces(p.Old...)
	p.WaitTally(2, 1, 1)
	p.AssertNoHarm(1)
}

func TestACanaryThatHasNotJoinedGoesOnceThePolicyMovesOn(t *testing.T) {
	t.Parallel()
	for name, mend := range map[string]func(p *rig.Pool){
		"to a later version": func(p *rig.Pool) {
			p.EC2.SetDefaultVersion("next", p.EC2.AddVersion("next", fakeec2.DefaultTemplateData()))
		},
		"back to the old template": func(p *rig.Pool) { p.Set("aws_launch_template", fakeec2.TemplateName) },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, 1)
			p.EC2.AddTemplate("next", fakeec2.DefaultTemplateData())
			p.HoldSuccessors()
			p.Set("replace_drifted", "true", "aws_launch_template", "next")
			canary := p.Launches(1)[0]

			mend(p)
			p.Look()
			assert.False(t, p.EC2.Instance(canary.ID).Live())
			p.AssertUntouched(p.Old...)
		})
	}
}

func TestMovedWorkThatFailsStopsTheRollout(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(p *rig.Pool){
		"it is unhealthy": func(p *rig.Pool) {
			p.Misbehave(rig.Unhealthy)
			p.RollOut("max_surge", "3")
		},
		"it crashes": func(p *rig.Pool) {
			p.Misbehave(rig.StaysPending)
			p.RollOut("max_surge", "3")
			p.SteadilyLogs("removal is waiting", "reason=move-pending")
			p.Crash(rig.OnNode(p.Client(p.Successors()[0].ID).ID))
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, 1, 1, 1)
			job := rig.Service("web", 3, 100, 5000)
			job.TaskGroups[0].ReschedulePolicy = &api.ReschedulePolicy{Delay: new(5 * time.Second)}
			p.Run(job)
			spoil(p)

			p.SteadilyLogs("returned node to service", "reason=unhealthy")
			p.SteadilyLogs("keeping instance", "the pool rests")
			p.Plugin.Restart()
			p.StopsAt(1)
			for _, node := range p.Old {
				assert.True(t, p.Alive(node) && node.TakesWork(), node.Name)
			}
			// The successor is of no use now, and its work goes back.
			p.Replaces()
			p.StopsAt(1)
			p.AssertNoHarm(1)
		})
	}
}

func TestANodeThatCouldNotBeDrainedGetsNoSuccessor(t *testing.T) {
	p := newPool(t, 3)
	protected, tied, free := p.Old[0], p.Old[1], p.Old[2]
	protected.Meta = map[string]string{"scale_in_protected": "true"}
	protected.Register()
	p.Run(rig.Service("db", 1, 100, 500).Constrain(api.NewConstraint("${node.unique.id}", "=", tied.ID)))
	p.RollOut("max_surge", "3")

	p.Replaces(free)
	p.SteadilyLogs("keeping instance", protected.InstanceID, "reason=protected")
	p.SteadilyLogs("keeping instance", tied.InstanceID, "reason=no-match")
	p.StopsAt(1)
	p.AssertUntouched(protected, tied)
}

func TestNoSuccessorIsLaunchedWhileEC2WouldNotTerminate(t *testing.T) {
	p := newPool(t, 1, 1, 1)
	p.EC2.Deny("TerminateInstances")
	p.RollOut()
	p.SteadilyLogs("keeping instance", "reason=terminate-denied")
	p.StopsAt(0)
}

func TestAPairThatCannotFinishIsUndone(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(p *rig.Pool, old *rig.Client){
		"the old node is now protected": func(_ *rig.Pool, old *rig.Client) {
			old.Meta = map[string]string{"scale_in_protected": "true"}
			old.Register()
		},
		"its work no longer fits": func(p *rig.Pool, old *rig.Client) {
			p.Run(rig.Service("db", 1, 100, 500).Constrain(api.NewConstraint("${node.unique.id}", "=", old.ID)))
			p.EC2.Backdate(p.Successors()[0].ID, 11*time.Minute) // The successor has had time to settle.
		},
		"the template's default moved back": func(p *rig.Pool, _ *rig.Client) {
			p.EC2.SetDefaultVersion(fakeec2.TemplateName, 1)
		},
		"the key was removed": func(p *rig.Pool, _ *rig.Client) { p.Set("replace_drifted", "") },
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, 1)
			p.Fill()
			p.HoldSuccessors()
			p.RollOut()
			successor := p.Launches(1)[0]

			p.Plugin.Kill()
			p.Join(successor)
			change(p, p.Old[0])
			p.Plugin.Restart()
			p.Replaces(p.Client(successor.ID))
			p.SteadilyLogs("reason=pair-undone")
			p.StopsAt(1)
			p.AssertUntouched(p.Old...)
			p.AssertNoHarm(1)
		})
	}
}

func TestAnOperatorsCancelEndsAReplacement(t *testing.T) {
	p := newPool(t, 1)
	old := p.Old[0]
	p.Run(rig.Batch("report", 1, 100, 500))
	p.RollOut()
	p.SteadilyLogs("removal is waiting")

	old.CancelDrain(true)
	p.Replaces(p.Client(p.Successors()[0].ID))
	p.StopsAt(1)
	assert.True(t, old.TakesWork())
	p.AssertNoHarm(1)
}

func TestTheOldNodeReturnsWhenItsSuccessorIsLost(t *testing.T) {
	p := newPool(t, 1)
	p.Run(rig.Batch("report", 1, 100, 500))
	p.RollOut()
	p.SteadilyLogs("removal is waiting")

	p.EC2.Terminate(p.Successors()[0].ID)
	p.SteadilyLogs("returned node to service", "reason=successor-lost")
	assert.True(t, p.Old[0].TakesWork())
	assert.Empty(t, p.Harmed())
}

func TestBatchWorkFinishesInItsOwnTime(t *testing.T) {
	p := newPool(t, 1)
	old := p.Old[0]
	p.Fill()
	p.Run(rig.Batch("report", 1, 100, 500))
	p.RollOut("node_drain_deadline", "1s")

	p.Steadily("the service to move", func() bool { return len(p.Allocs(rig.OnNode(old.ID), rig.Running)) == 1 })
	p.Look()
	assert.Zero(t, old.Node().DrainStrategy.ForceDeadline)
	require.Len(t, p.Allocs(rig.OfJob("report"), rig.Running, rig.Wanted), 1)

	p.Finish(rig.OfJob("report"))
	p.Replaces(old)
	p.AssertNoHarm(1)
}

func TestADrainThatNomadForgetsToCloseIsFinished(t *testing.T) {
	p := newPool(t, 1)
	old := p.Old[0]
	p.Run(rig.System("logs", 100, 64))
	// Nomad's drainer does not look again when work of this type ends.
	patch := rig.Batch("patch", 1, 100, 64)
	patch.Type = new(api.JobTypeSysbatch)
	p.Run(patch)
	p.Retire(old)
	p.SteadilyLogs("removal is waiting", "no deadline")

	p.Finish(rig.OfJob("patch"))
	p.Replaces(old)
	p.AssertNoHarm(1)
}

func TestMaxSurgeOfZeroPausesARollout(t *testing.T) {
	p := newPool(t, 1, 1, 0)
	p.HoldSuccessors()
	p.RollOut()
	canary := p.Launches(1)[0]

	p.Set("max_surge", "0")
	p.Look()
	p.HoldBack(nil)
	p.Join(canary)
	p.StopsAt(1)
	p.AssertUntouched(p.Old...)

	p.Set("max_surge", "1")
	p.Replaces(p.Old...)
	p.AssertNoHarm(1)
}

func TestScaleInTakesDueNodesFirstWithinTheZoneOrder(t *testing.T) {
	p := newPool(t, 3, 1, 0)
	due, dueInSmallZone := p.Old[1], p.Old[3]
	due.Host(rig.Service("web", 1, 100, 5000)) // The selector would take it last.
	p.Set("max_surge", "0")
	p.Retire(due)
	p.Retire(dueInSmallZone)

	p.Scale(3)
	p.UntilGone(due)
	p.Scale(2)
	p.WaitTally(1, 1, 0)
	p.AssertUntouched(dueInSmallZone)
}

func TestScaleInTakesBothOfAPair(t *testing.T) {
	p := newPool(t, 3)
	p.HoldSuccessors()
	p.Set("aws_subnet_ids", fakeec2.SubnetA)
	p.RollOut()
	old := p.OldOf(p.Launches(1)[0])

	p.Set("max_surge", "0")
	p.Scale(2)
	assert.Equal(t, 2, p.Count())
	p.UntilGone(old)
	p.WaitTally(2, 0, 0)
}

func TestScaleOutDoesNotWaitForARollout(t *testing.T) {
	p := newPool(t, 1, 1, 1)
	p.Fill()
	p.Misbehave(rig.SlowToStop)
	p.RollOut()
	p.SteadilyLogs("removal is waiting", "reason=tasks-stopping")
	leaving := p.Draining()

	p.Scale(6)
	assert.Equal(t, 6, p.Count())
	assert.Equal(t, []int{2, 2, 2}, p.ReadyTally())
	assert.Equal(t, leaving, p.Draining(), "a replacement is not taken back")
	added := slices.DeleteFunc(p.EC2.Live()[3:], func(i fakeec2.Instance) bool {
		return i.Tags[cloud.TagReplaces] != ""
	})
	require.Len(t, added, 3)
	assert.EqualValues(t, 2, added[0].Version)
}
