package pool

import "time"

const (
	// largeCluster is the number of allocations from which a read of the whole cluster's work is costly.
	largeCluster = 500
	// idleReads is how many costly reads may lead to no write before the back-off begins.
	idleReads = 3
	// The back-off lasts waitPerAlloc for each allocation in the cluster, and at most maxReadPause.
	waitPerAlloc = 10 * time.Millisecond
	maxReadPause = time.Minute
)

// readBackoff spares a large cluster the read of all its work on every evaluation, while
// a scale-in or a replacement stays held back. Nothing is ever done on an old reading.
type readBackoff struct {
	// idle counts the costly reads since the last write.
	idle  int
	until time.Time
	// held is the pass of the last Scale, if that was held back.
	held *pass
}

func (b *readBackoff) over() bool { return !time.Now().Before(b.until) }

// note ends the back-off after a pass that wrote, and counts a costly read after any other.
func (b *readBackoff) note(o outcome) {
	switch {
	case o.wrote:
		*b = readBackoff{}
	case o.allocsRead >= largeCluster:
		b.idle++
		if b.idle >= idleReads {
			pause := min(time.Duration(o.allocsRead)*waitPerAlloc, maxReadPause)
			b.until = time.Now().Add(pause)
		}
	}
}

// reply ends a call of Scale, and remembers its pass if that was a scale-in which was held back.
func (b *readBackoff) reply(call *scaleCall, err error) {
	o := call.pass.outcome
	call.reply(o, err)
	b.held = nil
	heldBack := o.verdict != nil && o.verdict.HeldBack
	scaleIn := call.pass.goal.Count < o.from
	if err == nil && !o.wrote && heldBack && scaleIn {
		b.held = call.pass
	}
}

// replyIfRepeat gives the last outcome again to a call that only repeats the Scale that was held back.
// It does so only during the back-off, and reports whether it has replied.
func (b *readBackoff) replyIfRepeat(call *scaleCall) bool {
	if b.over() || b.held == nil {
		return false
	}
	p := call.pass
	repeats := p.answer == nil && p.goal == b.held.goal && samePolicy(p.spec, b.held.spec)
	if !repeats {
		return false
	}
	call.reply(b.held.outcome, nil)
	return true
}
