package oracle

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/plugin/plan/reason"
)

// judgedFrom is the number of seeds from which the rates must meet their targets. The scheduler is random, so a
// run of fewer seeds is judged by counts instead: see likelyMost.
const judgedFrom = 200

// The targets, as shares of the drains that had work to move, and of the kept nodes that were tried.
const (
	mostUndone         = 0.02
	mostKeptNeedlessly = 0.10
)

// outcome is what happened in one seed.
type outcome struct {
	features      []string
	nodes, allocs int
	// drains counts the drains that had work to move, and idleDrains the others.
	drains, idleDrains, undone int
	// kept is why the plugin kept the node that was then drained regardless.
	kept    reason.Note
	emptied bool
}

func (o *outcome) addDrain(hadWork, undone bool) {
	if hadWork {
		o.drains++
	} else {
		o.idleDrains++
	}
	if undone {
		o.undone++
	}
}

func report(t *testing.T, outcomes []outcome) {
	t.Helper()
	var sum outcome
	var seeds, kept, emptied int
	keptBy := map[reason.Reason]int{}
	emptiedBy := map[reason.Reason]int{}
	used := map[string]bool{}
	for _, o := range outcomes {
		if o.nodes == 0 {
			continue // Left out by -run.
		}
		seeds++
		sum.nodes += o.nodes
		sum.allocs += o.allocs
		sum.drains += o.drains
		sum.idleDrains += o.idleDrains
		sum.undone += o.undone
		for _, name := range o.features {
			used[name] = true
		}
		if o.kept.Set() {
			kept++
			keptBy[o.kept.Reason]++
		}
		if o.emptied {
			emptied++
			emptiedBy[o.kept.Reason]++
		}
	}
	t.Logf("%d seeds, %d nodes, %d allocations, %d of %d features",
		seeds, sum.nodes, sum.allocs, len(used), len(features))
	t.Logf("undone: %d of %d drains that had work to move (%.1f%%); %d more had none",
		sum.undone, sum.drains, percent(sum.undone, sum.drains), sum.idleDrains)
	t.Logf("kept needlessly: %d of %d nodes tried (%.1f%%)", emptied, kept, percent(emptied, kept))
	for _, kind := range slices.Sorted(maps.Keys(keptBy)) {
		t.Logf("  %s: %d of %d", kind, emptiedBy[kind], keptBy[kind])
	}

	assert.Positive(t, sum.drains, "no work was moved")
	if seeds >= judgedFrom {
		assert.Less(t, percent(sum.undone, sum.drains), 100*mostUndone, "drains undone")
		assert.Less(t, percent(emptied, kept), 100*mostKeptNeedlessly, "nodes kept needlessly")
	} else {
		assert.LessOrEqual(t, sum.undone, likelyMost(sum.drains, mostUndone), "drains undone")
		assert.LessOrEqual(t, emptied, likelyMost(kept, mostKeptNeedlessly), "nodes kept needlessly")
	}
}

// likelyMost returns the most failures to allow in that many tries. A plugin that just meets its target share
// exceeds this count in under one run of 200.
func likelyMost(tries int, share float64) (most int) {
	exactly := math.Pow(1-share, float64(tries))
	for atMost := exactly; atMost < 0.995; atMost += exactly {
		exactly *= float64(tries-most) / float64(most+1) * share / (1 - share)
		most++
	}
	return most
}

func percent(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }
