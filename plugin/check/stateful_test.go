package check

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/report"
	"aws-ec2/test/scene"
)

func TestAJobThatAnotherStatefulPoolCouldTakeIsAFaultWhileNoMemberIsDue(t *testing.T) {
	faults := func(story string, planHasWork bool) []string {
		stage := scene.Stage(t, "policy aws_data_volume_size=10\nmember a0\n"+story)
		stage.Goal = plan.Goal{Upkeep: true}
		s, e := setUp()
		s.Spec = stage.Spec()
		e.Work = known(stage.Snapshot.Work)
		if !planHasWork {
			stage.Snapshot.Work = nil
		}
		e.Upkeep = known(stage.Decide())
		e.Snapshot = &stage.Snapshot
		return messages(t, s, e, report.Fault, topicVolumes)
	}
	for _, planHasWork := range []bool{false, true} {
		assert.Empty(t, faults("node b7 untagged", planHasWork))
		found := faults("node b7 untagged offers=data[0]", planHasWork)
		require.Len(t, found, 1)
		assert.Contains(t, found[0], `job db may also run on b7, which is outside the pool and offers "data[0]"`)
	}
}
