package pool

import (
	"slices"
	"sync"
	"time"

	"aws-ec2/plugin/spec"
)

const (
	// maxAlternation is the most calls in a row that a policy gets between another's.
	maxAlternation = 2
	// flipMemory is the longest evaluation interval at which a clash is noticed.
	flipMemory = time.Hour
	// maxEarlier is how many earlier policies are remembered.
	maxEarlier = 4
)

// policyWatch tells an edited policy from two that are live on one pool, whose
// upkeep would undo each other's. The agent gives no policy ID to go by.
type policyWatch struct {
	mu sync.Mutex

	current *spec.Spec
	// lastCall is when current was last brought.
	lastCall time.Time
	// run counts the calls in a row that brought current.
	run     int
	earlier []spec.Spec

	// lastFlip is when a policy last came back after a brief run of another.
	lastFlip   time.Time
	clash      []string
	clashUntil time.Time
}

type policyVerdict struct {
	// changed is true for the first call after a change. Its upkeep is skipped,
	// since only the next call shows whether the change is meant to last.
	changed bool
	// clash lists the keys in which alternating policies differ.
	clash []string
	// sinceLast is the time since the call before.
	sinceLast time.Duration
}

func (w *policyWatch) note(s spec.Spec, now time.Time) policyVerdict {
	w.mu.Lock()
	defer w.mu.Unlock()
	verdict := policyVerdict{sinceLast: min(now.Sub(w.lastCall), flipMemory)}
	w.lastCall = now
	if w.current != nil && !same(*w.current, s) {
		verdict.changed = true
		if w.run <= maxAlternation && slices.ContainsFunc(w.earlier, func(e spec.Spec) bool { return same(e, s) }) {
			if period := now.Sub(w.lastFlip); period < flipMemory {
				w.clash, w.clashUntil = w.current.Diff(s), now.Add(2*period+time.Second)
			}
			w.lastFlip = now
		}
		w.earlier = append(w.earlier[max(0, len(w.earlier)+1-maxEarlier):], *w.current)
		w.run = 0
	}
	w.current = &s
	w.run++
	if now.Before(w.clashUntil) {
		verdict.clash = w.clash
	}
	return verdict
}

// settled reports whether s is the policy that upkeep follows.
func (w *policyWatch) settled(s spec.Spec, now time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	fresh := len(w.earlier) > 0 && w.run == 1
	return w.current == nil || same(*w.current, s) && !fresh && !now.Before(w.clashUntil)
}

// clashing reports whether two policies alternate on the pool.
func (w *policyWatch) clashing(now time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return now.Before(w.clashUntil)
}

func same(a, b spec.Spec) bool { return len(a.Diff(b)) == 0 }
