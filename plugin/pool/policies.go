package pool

import (
	"slices"
	"sync"
	"time"

	"aws-ec2/plugin/spec"
)

const (
	// maxAlternation is the most calls in a row that one of two alternating policies gets.
	maxAlternation = 2
	// flipMemory is the longest evaluation interval at which a clash is noticed.
	flipMemory = time.Hour
	// maxEarlier is how many earlier policies are remembered.
	maxEarlier = 4
)

// policyWatch tells a policy that was edited from two policies that are live on one pool.
// The upkeep of two such policies would undo each other's work. The agent gives no policy ID to go by.
type policyWatch struct {
	mu sync.Mutex

	// current is the policy of the last call, which came at lastCall.
	current  *spec.Spec
	lastCall time.Time
	// run counts the calls in a row that brought the current policy.
	run     int
	earlier []spec.Spec

	// lastFlip is when a policy last came back after a brief run of another.
	lastFlip time.Time
	// clash lists the keys in which two alternating policies differ. It holds until clashUntil.
	clash      []string
	clashUntil time.Time
}

// policyVerdict is what one call shows about the pool's policy.
type policyVerdict struct {
	// changed is true for the first call after a change. Its upkeep is skipped,
	// since only the next call shows whether the change is meant to last.
	changed bool
	// clash lists the keys in which alternating policies differ.
	clash []string
	// sinceLast is the time since the call before.
	sinceLast time.Duration
}

// note records the policy that a call of Status brought.
func (w *policyWatch) note(s spec.Spec, now time.Time) policyVerdict {
	w.mu.Lock()
	defer w.mu.Unlock()
	verdict := policyVerdict{sinceLast: min(now.Sub(w.lastCall), flipMemory)}
	w.lastCall = now
	if w.current != nil && !samePolicy(*w.current, s) {
		verdict.changed = true
		w.noteChange(s, now)
	}
	w.current = &s
	w.run++
	if now.Before(w.clashUntil) {
		verdict.clash = w.clash
	}
	return verdict
}

// noteChange records that s replaces the current policy. The second flip within flipMemory is a clash.
// The caller holds mu.
func (w *policyWatch) noteChange(s spec.Spec, now time.Time) {
	cameBack := slices.ContainsFunc(w.earlier, func(earlier spec.Spec) bool { return samePolicy(earlier, s) })
	if cameBack && w.run <= maxAlternation {
		period := now.Sub(w.lastFlip)
		if period < flipMemory {
			w.clash = w.current.Diff(s)
			w.clashUntil = now.Add(2*period + time.Second)
		}
		w.lastFlip = now
	}
	forgotten := max(0, len(w.earlier)+1-maxEarlier)
	w.earlier = append(w.earlier[forgotten:], *w.current)
	w.run = 0
}

// settled reports whether s is the policy that upkeep follows.
func (w *policyWatch) settled(s spec.Spec, now time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.current == nil {
		return true
	}
	justChanged := len(w.earlier) > 0 && w.run == 1
	clashing := now.Before(w.clashUntil)
	return samePolicy(*w.current, s) && !justChanged && !clashing
}

// clashing reports whether two policies alternate on the pool.
func (w *policyWatch) clashing(now time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return now.Before(w.clashUntil)
}

func samePolicy(a, b spec.Spec) bool { return len(a.Diff(b)) == 0 }
