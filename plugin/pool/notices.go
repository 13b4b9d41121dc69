package pool

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
)

// Reclaims are polled this often, or as often as Status comes if that is sooner.
const minNoticePeriod, maxNoticePeriod = 500 * time.Millisecond, 10 * time.Second

// noticeWatch polls EC2's warnings for all pools together, on a clock of its own.
type noticeWatch struct {
	shared *Shared
	feeds  []*noticeFeed
	start  func()

	mu      sync.Mutex
	watched map[*Pool]*watchedPool
	// denied is true once the lack of a permission has been logged.
	denied bool
}

// noticeFeed is one kind of warning. Each is read apart, so that none waits for another.
type noticeFeed struct {
	read func(Cloud, context.Context, []cloud.Instance) ([]cloud.Notice, error)
	// slowdown is the number of periods between two polls.
	slowdown int
	poke     chan struct{}
	failing  atomic.Bool

	notices []cloud.Notice
	// answered holds the pools for which EC2 has listed them, or said that it will not.
	answered map[*Pool]bool
}

type watchedPool struct {
	// instances is nil until the pool has been listed.
	instances []cloud.Instance
	period    time.Duration
	// until is when the pool's policy is taken to be gone.
	until time.Time
}

func newNoticeWatch(s *Shared) *noticeWatch {
	w := &noticeWatch{shared: s, watched: map[*Pool]*watchedPool{}, feeds: []*noticeFeed{
		{read: Cloud.Reclaims, slowdown: 1},
		{read: Cloud.ScheduledEvents, slowdown: 3},
	}}
	for _, f := range w.feeds {
		f.poke, f.answered = make(chan struct{}, 1), map[*Pool]bool{}
	}
	w.start = sync.OnceFunc(func() {
		for _, f := range w.feeds {
			s.spawn(func() { w.follow(f) })
		}
	})
	return w
}

// watch has a pool's instances watched until a given time. period is how often its Status comes.
func (w *noticeWatch) watch(p *Pool, period time.Duration, until time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	was := lo.ValueOr(w.watched, p, &watchedPool{})
	period = min(max(period, minNoticePeriod), maxNoticePeriod)
	if w.watched[p] = (&watchedPool{was.instances, period, until}); time.Now().After(was.until) || period < was.period/2 {
		for _, f := range w.feeds {
			signal(f.poke)
		}
	}
}

// track says which instances a pool has now.
func (w *noticeWatch) track(p *Pool, instances []cloud.Instance) {
	live := lo.FilterMap(instances, func(i cloud.Instance, _ int) (cloud.Instance, bool) {
		return cloud.Instance{ID: i.ID, Market: i.Market, State: i.State}, !i.State.Gone() && i.State != cloud.Requested
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	was := lo.ValueOr(w.watched, p, &watchedPool{})
	w.watched[p] = &watchedPool{live, was.period, was.until}
}

// of returns the notices, and whether any kind has yet to be read for the pool.
func (w *noticeWatch) of(p *Pool) (notices []cloud.Notice, unread bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.feeds {
		notices, unread = append(notices, f.notices...), unread || !f.answered[p]
	}
	return notices, unread
}

// live returns the pools whose policy is still there.
func (w *noticeWatch) live() map[*Pool]*watchedPool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return lo.PickBy(w.watched, func(_ *Pool, p *watchedPool) bool { return time.Now().Before(p.until) })
}

func (w *noticeWatch) follow(f *noticeFeed) {
	for life := w.shared.life; life.Err() == nil; {
		pools, period := w.live(), maxNoticePeriod
		for _, p := range pools {
			period = min(period, p.period)
		}
		soonest, next := time.After(minNoticePeriod), time.After(time.Duration(f.slowdown)*period)
		_ = w.shared.survive(func() { w.poll(life, f, pools) })
		select {
		case <-next:
		case <-f.poke:
			<-soonest // Pools that start together share a poll.
		case <-life.Done():
		}
	}
}

// poll wakes each pool that has a new notice. A pool scales without notices, so failing
// to read them stops nothing.
func (w *noticeWatch) poll(ctx context.Context, f *noticeFeed, pools map[*Pool]*watchedPool) {
	instances := lo.FlatMap(lo.Values(pools), func(p *watchedPool, _ int) []cloud.Instance { return p.instances })
	if len(instances) == 0 {
		return
	}
	read, err := f.read(w.shared.clients().Cloud, ctx, instances)
	w.mu.Lock()
	defer w.mu.Unlock()
	f.failing.Store(err != nil)
	denied := err != nil && cloud.AsError(err).Class == cloud.Access
	if denied && !w.denied {
		w.denied = true
		w.shared.log.Warn("may not read interruption notices, so such nodes will not be drained first; "+
			"allow ec2:DescribeSpotInstanceRequests and ec2:DescribeInstanceStatus", "error", err)
	} else if err != nil && !denied && ctx.Err() == nil {
		w.shared.log.once(w.shared.log.Warn, "", "cannot read interruption notices just now", "error", err)
	}
	fresh := f.store(read, err == nil)
	f.answered = lo.PickByKeys(f.answered, lo.Keys(pools))
	for p, watched := range pools {
		f.answered[p] = f.answered[p] || watched.instances != nil && (err == nil || denied)
		if slices.ContainsFunc(watched.instances, func(i cloud.Instance) bool { return fresh[i.ID] }) {
			signal(p.noticed)
		}
	}
}

// store keeps what was read, and returns the instances whose notice is new. A reclaim is
// never called off, and is kept as a sign that its spot market is short.
func (f *noticeFeed) store(read []cloud.Notice, whole bool) (fresh map[string]bool) {
	fresh = lo.SliceToMap(read, func(n cloud.Notice) (string, bool) { return n.Instance, true })
	for _, old := range f.notices {
		if _, again := fresh[old.Instance]; !again && (old.Imminent || !whole) && time.Since(old.At) < placement.RefusalLife {
			read = append(read, old)
		}
		fresh[old.Instance] = false
	}
	f.notices = read
	return fresh
}

// signal wakes whoever waits on a channel with room for one, unless it is awake already.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
