package apply_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/pool/apply"
	"aws-ec2/plugin/pool/backend"
	"aws-ec2/plugin/pool/background"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/plugin/spec"
	"aws-ec2/test/sim"
)

// willing is an EC2 that accepts every tag and termination.
type willing struct{ client.Cloud }

func (willing) Tag(context.Context, []string, cloud.Tags) error     { return nil }
func (willing) Terminate(context.Context, []string) []cloud.Failure { return nil }

func TestAStepThatTagsAVolumeAndThenTerminatesEndsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clients := sim.NewWorld().Connect()
		clients.Cloud = willing{clients.Cloud}
		tasks := background.New(hclog.NewNullLogger())
		defer tasks.Close()
		ended := 0
		applier := apply.New(func() client.Set { return clients }, tasks, func(event memory.Event) {
			if _, ok := event.(memory.StepEnded); ok {
				ended++
			}
		})
		step := op.Step{Subject: op.Subject{Instance: "i-1"}, Action: "terminate", Effect: -1}
		step.Ops = []op.Op{op.TagNow{Resource: "vol-1"}, op.Terminate{Instance: cloud.Instance{ID: "i-1"}}}

		result := applier.Run(t.Context(), backend.Of(spec.Spec{}), []op.Step{step}, func() {})

		change := 0
		for _, effect := range result.Effects {
			assert.NoError(t, effect.Err)
			change += effect.Change
		}
		assert.Equal(t, 1, ended)
		assert.Equal(t, -1, change)
	})
}
