package pool

import (
	"context"
	"slices"
	"sync"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/roster"
)

// noticeCache holds EC2's warnings about the pool's instances.
type noticeCache struct {
	mu      sync.Mutex
	notices []cloud.Notice
	// answered is true once EC2 has listed them, or said that it will not.
	answered bool
	// denied is true once the lack of a permission has been logged.
	denied bool
}

func (b *noticeCache) all() (notices []cloud.Notice, unread bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.notices, !b.answered
}

// pollNotices reports whether EC2 has a notice that is new. Only one call runs at
// a time. The pool scales without notices, so failing to read them stops nothing.
func (p *Pool) pollNotices(ctx context.Context, snap *roster.Snapshot) bool {
	b := &p.notices
	live := slices.DeleteFunc(slices.Clone(snap.Instances), func(i cloud.Instance) bool { return i.State.Gone() || snap.Unlisted[i.ID] })
	if len(live) == 0 {
		return false
	}
	read, err := p.shared.clients().Cloud.Notices(ctx, live)
	switch {
	case err == nil:
		b.denied = false
	case cloud.AsError(err).Class != cloud.Access:
		p.log.once(p.log.Warn, "", "cannot read interruption notices just now", "error", err)
	case !b.denied:
		b.denied = true
		p.log.Warn("may not read interruption notices, so such nodes will not be drained first; "+
			"allow ec2:DescribeSpotInstanceRequests and ec2:DescribeInstanceStatus", "error", err)
	}
	return b.store(read, err == nil, snap.Now)
}

// store keeps what was read, and reports whether any of it is new. A reclaim is
// never called off, and is kept as a sign that its spot market is short.
func (b *noticeCache) store(read []cloud.Notice, whole bool, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	among := func(notices []cloud.Notice, n cloud.Notice) bool {
		return slices.ContainsFunc(notices, func(o cloud.Notice) bool { return o.Instance == n.Instance && o.Imminent == n.Imminent })
	}
	fresh := slices.ContainsFunc(read, func(n cloud.Notice) bool { return !among(b.notices, n) })
	for _, old := range b.notices {
		if !among(read, old) && (old.Imminent || !whole) && now.Sub(old.At) < placement.RefusalLife {
			read = append(read, old)
		}
	}
	b.notices, b.answered = read, b.answered || whole || b.denied
	return fresh
}
