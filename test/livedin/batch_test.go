package livedin_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestABatchJobOnAnInstanceThatEC2TakesRunsAgain(t *testing.T) {
	for name, before := range map[string]func(*rig.Pool){
		"in service": func(*rig.Pool) {},
		"draining with a deadline": func(p *rig.Pool) {
			p.Set("node_protect_batch", "false", "node_drain_deadline", "8s")
			p.Scale(0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := newPool(t, plain)
			doomed := p.AddOld(fakeec2.Instance{Template: fakeec2.TemplateName, Market: fakeec2.Spot})
			p.Run(rig.Batch("report", 1, 100, 500))
			p.Play(rig.NodeSpec{})
			before(p)

			p.EC2.Reclaim(doomed.InstanceID, 12*time.Second)
			p.Until("a drain with no deadline", func() bool {
				drain := doomed.Node().DrainStrategy
				return drain != nil && drain.ForceDeadline.IsZero()
			})
			p.UntilGone(doomed)

			rig.Wait(t, "the job to run again", func() bool {
				return len(p.Allocs(rig.OfJob("report"), rig.Wanted, rig.Running)) == 1 && len(hosting(p)) == 0
			})
		})
	}
}

func TestABacklogOfBatchJobsDoesNotBlockAReplacement(t *testing.T) {
	p, nodes := newPool(t, plain, 1, 1)
	nodes[0].Host(rig.Service("web", 1, 100, 500))
	for i := range 23 {
		p.Submit(rig.Batch(fmt.Sprint("etl-", i), 1, 100, 3500))
	}
	require.Equal(t, 19, p.Queued())

	p.Retire(nodes[0])
	p.SteadilyLogs("draining node", nodes[0].InstanceID, "reason=retired")
	p.Finish(rig.OnNode(nodes[0].ID), func(a *api.AllocationListStub) bool { return a.JobType == api.JobTypeBatch })
	p.Replaces(nodes[0])

	p.WaitRunning("web", 1)
	assert.Equal(t, "retired", p.Successors()[0].Tags[cloud.TagCause])
}

func TestAPoolThatIsNeverIdleShrinksUnderFinishBatchAndKillsNoJob(t *testing.T) {
	p, _ := newPool(t, spread, 7, 7, 7)
	p.Churn(42, 5*time.Second)
	rig.Wait(t, "most nodes to be busy", func() bool { return len(hosting(p, rig.Running)) > 15 })
	p.Set("node_finish_batch", "true")

	p.Scale(3)
	p.Until("three instances to be left", func() bool { return len(p.EC2.Live()) == 3 })

	assert.Empty(t, p.Harmed())
	migrated := p.Allocs(func(a *api.AllocationListStub) bool {
		return strings.Contains(a.DesiredDescription, "migrated")
	})
	assert.Empty(t, migrated)
}
