package plan

import "time"

// within reports whether less than span has passed since start.
func (d *decider) within(start time.Time, span time.Duration) bool {
	return d.snap.Now.Before(start.Add(span))
}

// soonerThanJoin shortens a wait for a pool whose join timeout is shorter still.
func (d *decider) soonerThanJoin(wait time.Duration) time.Duration {
	if d.spec.JoinTimeout == 0 {
		return wait
	}
	return min(wait, d.spec.JoinTimeout)
}

// doubled returns the pause after the nth failure in a row.
func doubled(first time.Duration, n int, limit time.Duration) time.Duration {
	for ; n > 1 && first < limit; n-- {
		first *= 2
	}
	return min(first, limit)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
