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
	// held is the last Scale, if it was held back.
	held *scaleCall
}

func (b *readBackoff) over() bool { return !time.Now().Before(b.until) }

func (b *readBackoff) note(p *pass) {
	switch {
	case p.wrote:
		*b = readBackoff{}
	case p.allocsRead >= largeCluster:
		if b.idle++; b.idle >= idleReads {
			b.until = time.Now().Add(min(time.Duration(p.allocsRead)*waitPerAlloc, maxReadPause))
		}
	}
}

// reply ends a call, and remembers it if it was held back.
func (b *readBackoff) reply(call *scaleCall, err error) {
	p := call.pass
	if b.held = nil; err == nil && !p.wrote && p.verdict != nil && p.verdict.HeldBack && p.goal.Count < p.from {
		b.held = call
	}
	call.done <- scaleReply{p.outcome, err}
}

// answers ends a call that only repeats the one that was held back, and reports whether it did.
func (b *readBackoff) answers(call *scaleCall) bool {
	if b.over() || b.held == nil || call.pass.answer != nil || b.held.pass.goal != call.pass.goal || !same(b.held.pass.spec, call.pass.spec) {
		return false
	}
	call.done <- scaleReply{outcome: b.held.pass.outcome}
	return true
}
