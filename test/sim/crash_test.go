package sim

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// shrinksAfter is when the pool's count is lowered. The job's count follows later.
const shrinksAfter = 52 * time.Minute

// liveThroughChanges grows a stateful pool from nothing to two members. A rollout follows, then a larger volume size,
// a scale-in, and a return to two members. The scenario's crash and its second copy are the only faults.
func liveThroughChanges(t *testing.T, s scenario, tamper tampering) (w *world) {
	s.stateful = true
	s.storm = 70 * time.Minute
	s.interval = 30 * time.Second
	s.policy = basePolicy()
	s.policy[keyVolumeSize] = "100"
	s.policy["replace_drifted"] = "true"

	synctest.Test(t, func(t *testing.T) {
		w = emptyWorld(s)
		w.asked = 2
		j := w.submitDataJob(w.dice("job"))
		j.maxParallel = 2 // Nomad itself would let both members stop at once.
		j.stopTime = 5 * time.Second
		w.followMembers()
		w.after(8*time.Minute, func() { w.version++ })
		w.after(45*time.Minute, func() { w.editPolicy(keyVolumeSize, "150") })
		w.after(shrinksAfter, func() { w.asked = 1 })
		w.after(shrinksAfter+3*time.Minute, func() { w.resize(j, 1) })
		w.after(65*time.Minute, func() {
			w.asked = 2
			w.resize(j, 2)
		})
		w.after(s.storm, func() {
			w.calm = true
			w.lastWrite = w.now
		})
		w.play(t.Context(), tamper)
	})
	return w
}

func requireUnharmed(t *testing.T, w *world) {
	if w.breach != nil {
		require.Fail(t, string(w.breach.rule), w.narrate("", math.MaxInt))
	}
	assert.Len(t, w.disks, 2)
	assert.Len(t, w.members(), 2)
	for ordinal := range 2 {
		require.True(t, w.shownUp(ordinal), "ordinal %d is down", ordinal)
		assert.EqualValues(t, 2, w.nodeOf(ordinal).Source.Version)
		assert.Equal(t, 150, w.dataOf[ordinal].SizeGiB)
	}
}

func TestAStatefulPoolOutlivesACrashAtEachWrite(t *testing.T) {
	for name, secondCopyFor := range map[string]time.Duration{"one copy": 0, "two copies": maxCalm} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			smooth := liveThroughChanges(t, scenario{seed: 1, secondCopyFor: secondCopyFor}, tampering{})
			requireUnharmed(t, smooth)
			_, soaking := setting(t, "SIM_SEEDS")
			if secondCopyFor > 0 && !soaking {
				return // Two copies take twice as long, so their crashes are left to make soak.
			}
			for write := 1; write <= smooth.writes; write++ {
				t.Run(fmt.Sprint("before ", write), func(t *testing.T) {
					s := scenario{seed: 1, secondCopyFor: secondCopyFor, crashBefore: write}
					requireUnharmed(t, liveThroughChanges(t, s, tampering{}))
				})
				t.Run(fmt.Sprint("after ", write), func(t *testing.T) {
					s := scenario{seed: 1, secondCopyFor: secondCopyFor, crashAfter: write}
					requireUnharmed(t, liveThroughChanges(t, s, tampering{}))
				})
			}
		})
	}
}
