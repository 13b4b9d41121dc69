package pool

import "time"

const (
	// largeCluster is the number of allocations from which a read of them all is worth sparing.
	largeCluster = 500
	// After this many such reads that led to nothing, the next waits for a time in
	// proportion to the cluster.
	idleReads                  = 3
	waitPerAlloc, maxReadPause = 10 * time.Millisecond, time.Minute
)

// readBackoff spares a large cluster the read of all its work on every evaluation, while
// a scale-in or a replacement stays held back. Nothing is ever done on an old reading.
type readBackoff struct {
	idle  int
	until time.Time
	// held is the pass of the last Scale, if that was held back.
	held *pass
}

func (b *readBackoff) over() bool { return !time.Now().Before(b.until) }

func (b *readBackoff) note(o outcome) {
	switch {
	case o.wrote:
		*b = readBackoff{}
	case o.allocsRead >= largeCluster:
		b.idle++
		if b.idle >= idleReads {
			b.until = time.Now().Add(min(time.Duration(o.allocsRead)*waitPerAlloc, maxReadPause))
		}
	}
}

// reply ends a call, and remembers it if it was held back.
func (b *readBackoff) reply(call *scaleCall, err error) {
	o := call.pass.outcome
	call.reply(o, err)
	b.held = nil
	if err == nil && !o.wrote && o.verdict != nil && o.verdict.HeldBack && call.pass.goal.Count < o.from {
		b.held = call.pass
	}
}

// answers ends a call that only repeats the one that was held back, and reports whether it did.
func (b *readBackoff) answers(call *scaleCall) bool {
	p := call.pass
	if b.over() || b.held == nil || p.answer != nil || p.goal != b.held.goal || !same(p.spec, b.held.spec) {
		return false
	}
	call.reply(b.held.outcome, nil)
	return true
}
