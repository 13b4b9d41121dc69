package memory_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/op"
)

func TestAReleasedInstanceIsGoneBeforeTheListingShowsIt(t *testing.T) {
	m := observe(memory.Pool{}, listing(0, launched("i-1")))
	m = m.Record(memory.Terminated{Ops: []op.Terminate{{Instance: launched("i-1"), LeavesRunning: true}}}, start)

	assert.Empty(t, m.View(listing(time.Second, launched("i-1")), at(time.Second)).Instances)
	assert.Empty(t, m.View(listing(time.Second), at(time.Second)).Instances)
}

func TestTheCopyOfAPauseDoesNotHideALaterResume(t *testing.T) {
	paused := cloud.Orders{}.Pause(start, 0)
	resumed := paused.Resume(at(time.Second))
	copied := memory.Tagged{Instances: []op.Subject{{Instance: "i-1"}}, Tags: cloud.Tags{paused.Tag()}}
	m := observe(memory.Pool{}, listing(0, launched("i-1"))).Record(copied, start)

	listed := launched("i-1")
	assert.Equal(t, paused, m.View(listing(time.Second, listed), at(time.Second)).Instances[0].Tags.Orders())

	listed.Tags = listed.Tags.With(resumed.Tag())
	assert.Equal(t, resumed, m.View(listing(time.Second, listed), at(time.Second)).Instances[0].Tags.Orders())
}
