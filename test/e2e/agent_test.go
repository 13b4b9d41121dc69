package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestThePolicyOutlivesAnOutageAtStartAndAReload(t *testing.T) {
	w, _ := newWorld(t, 0, 0, 0)
	// The agent drops a policy whose first Status fails, and it stops every policy on an EOF.
	lift := w.EC2.Inject(fakeec2.Fault{LoseReply: true})
	agent := startAgent(w, rig.FixedPolicy(1, w.Policy()))
	rig.Wait(t, "the outage to be noticed", func() bool { return agent.Log.Has("cannot read the pool") })
	lift()
	w.WaitTally(1, 0, 0)

	agent.Reload()
	w.EC2.Terminate(w.EC2.Live()[0].ID)
	w.WaitTally(1, 0, 0)
	assert.Len(t, w.EC2.Instances(), 2)
}

func TestAFixedValueOfZeroTearsThePoolDown(t *testing.T) {
	w, _ := newWorld(t, 1, 1, 0)

	startAgent(w, rig.FixedPolicy(0, w.Policy()))

	w.WaitTally(0, 0, 0)
}
