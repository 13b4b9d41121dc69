package removal_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/test/scene"
)

// first returns the first instance of a story, and its setting before any step.
func first(t *testing.T, story string) (removal.Setting, *roster.Member) {
	r := scene.Stage(t, story).Roster()
	s := removal.Setting{Pool: r, Backoffs: r.Backoffs, Upkeep: true}
	if len(r.Departed) > 0 {
		return s, r.Departed[0]
	}
	s.Holder = r.Members[0].Slot.Holder((*roster.Member).Fate)
	return s, r.Members[0]
}

func propose(t *testing.T, story string, why reason.Reason) removal.Removal {
	s, m := first(t, story)
	return removal.Propose(s, m, why)
}

func next(t *testing.T, story string) string {
	step := removal.Resume(first(t, story)).Next()
	return fmt.Sprint(step.Action, " ", step.Reason)
}

func TestEachBlockerPreventsAndSomeAlsoUndo(t *testing.T) {
	for rest, want := range map[string]struct {
		blocker reason.Reason
		undoes  bool
	}{
		"":                             {},
		"unlisted":                     {reason.NotListed, false},
		"\ndenied a1 access":           {reason.TerminateDenied, true},
		"\ndenied a1 protected":        {reason.TerminationProtected, true},
		"\ndry-run a2 throttle":        {reason.TerminateUnconfirmed, false},
		"\nhidden":                     {reason.HiddenWork, false},
		"protected":                    {reason.Protected, true},
		"allocs=db:100:protected":      {reason.Protected, true},
		"allocs=scaler:100:agent":      {reason.HostsAgent, true},
		"allocs=etl:100:type=batch":    {reason.BatchWork, true},
		"allocs=etl:100:type=sysbatch": {reason.BatchWork, true},
	} {
		assert.Equal(t, want.blocker, propose(t, "node a1 "+rest, reason.Surplus).Blocker().Reason, rest)
		step := next(t, "node a1 draining=1m for=surplus "+rest)
		assert.Equal(t, want.undoes, step == "restore "+string(want.blocker), "%s: %s", rest, step)
		reclaimed := next(t, "node a1 draining=1m for=surplus reclaim=30m "+rest)
		assert.NotContains(t, reclaimed, "restore", "a node that EC2 is reclaiming is never taken back")
	}
}

func TestTheCauseSaysWhatBecomesOfBatchWork(t *testing.T) {
	const busy = "node a1 allocs=etl:100:type=batch"

	assert.Equal(t, reason.BatchWork, propose(t, busy, reason.Surplus).Blocker().Reason)

	replaced := propose(t, busy, reason.Drifted)
	assert.Zero(t, replaced.Blocker())
	assert.True(t, replaced.FitTerms().LetBatchFinish)
	assert.Empty(t, replaced.StoppedBatch())

	unprotected := propose(t, "policy node_protect_batch=false\n"+busy, reason.Surplus)
	assert.Zero(t, unprotected.Blocker())
	assert.Len(t, unprotected.StoppedBatch(), 1)
}

func TestARemovalGoesThroughItsPhasesInOrder(t *testing.T) {
	for _, phase := range [][2]string{
		{"draining=1m allocs=web:100", "wait draining"},
		{"draining=1m allocs=web:100:stopping=1s:next=healthy", "wait tasks-stopping"},
		{"draining=1m allocs=web:100:stopped=1s:next=healthy", "redrain draining"},
		{"complete=1s allocs=web:100:stopped=1s:next=healthy", "terminate surplus"},
		{"complete=1m state=shutting-down", "wait shutting-down"},
		{"complete=1m state=terminated", "purge surplus"},
	} {
		assert.Equal(t, phase[1], next(t, "node a1 for=surplus purge "+phase[0]), phase[0])
	}
}

func TestAStepSaysWhatIsLeftOfTheSlot(t *testing.T) {
	assert.Equal(t, roster.Leaves, propose(t, "node a1", reason.Surplus).Begin(reason.Note{}).Fate())
	assert.Equal(t, roster.Yields, propose(t, "node a1", reason.Repair).Begin(reason.Note{}).Fate())
	assert.Equal(t, roster.Leaves, propose(t, "node a1 unjoined", reason.Repair).Begin(reason.Note{}).Fate())
	draining := removal.Resume(first(t, "node a1 draining=1m for=surplus"))
	assert.Equal(t, roster.Stays, draining.Undo(reason.TakenBack.Note("")).Fate())
}
