package observe

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool/background"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/plugin/pool/journal"
	"aws-ec2/plugin/spec"
)

// Reclaims are polled this often, or as often as Status comes if that is sooner.
const minNoticePeriod, maxNoticePeriod = 500 * time.Millisecond, 10 * time.Second

// watcher stands for a pool. It is signalled when the pool has a new notice.
type watcher chan<- struct{}

// noticeWatch polls EC2's warnings for all pools together, on a clock of its own.
type noticeWatch struct {
	clients func() client.Readers
	tasks   *background.Tasks
	log     *journal.Log
	feeds   []*noticeFeed
	start   func()

	mu    sync.Mutex
	pools map[watcher]watchedPool
}

type watchedPool struct {
	// instances is nil until the pool has been listed.
	instances []cloud.Instance
	period    time.Duration
	// until is when the pool's policy is taken to be gone.
	until time.Time
}

// noticeFeed is one kind of warning. Each is read apart, so that none waits for another.
type noticeFeed struct {
	read func(client.CloudReader, context.Context, []cloud.Instance) ([]cloud.Notice, error)
	// slowdown is the number of periods between two polls.
	slowdown int
	poke     chan struct{}
	cache    cache[polled]
}

// polled is what a feed has read so far.
type polled struct {
	notices []cloud.Notice
	// answered holds the pools for which EC2 has listed them, or said that it will not.
	answered map[watcher]bool
	// err is that of the last poll.
	err error
}

func newNoticeWatch(clients func() client.Readers, tasks *background.Tasks, log *journal.Log) *noticeWatch {
	w := &noticeWatch{clients: clients, tasks: tasks, log: log, pools: map[watcher]watchedPool{}}
	w.feeds = []*noticeFeed{
		{read: client.CloudReader.Reclaims, slowdown: 1, poke: make(chan struct{}, 1)},
		{read: client.CloudReader.ScheduledEvents, slowdown: 3, poke: make(chan struct{}, 1)},
		{read: client.CloudReader.Impairments, slowdown: 6, poke: make(chan struct{}, 1)},
	}
	w.start = sync.OnceFunc(func() {
		for _, f := range w.feeds {
			tasks.Go(func() { w.follow(f) })
		}
	})
	return w
}

// WatchNotices has the pool's instances watched until a given time. period is how often its Status comes.
func (o *Observer) WatchNotices(period time.Duration, until time.Time) {
	w := o.shared.notices
	defer w.start()
	w.mu.Lock()
	defer w.mu.Unlock()
	was := w.pools[o.Noticed]
	period = min(max(period, minNoticePeriod), maxNoticePeriod)
	w.pools[o.Noticed] = watchedPool{was.instances, period, until}
	if time.Now().After(was.until) || period < was.period/2 {
		for _, f := range w.feeds {
			background.Signal(f.poke)
		}
	}
}

// TrackInstances says which instances the pool has now.
func (o *Observer) TrackInstances(s spec.Spec, instances []cloud.Instance) {
	if o.onlooker {
		return
	}
	w, live := o.shared.notices, watchable(s, instances)
	w.mu.Lock()
	defer w.mu.Unlock()
	pool := w.pools[o.Noticed]
	pool.instances = live
	w.pools[o.Noticed] = pool
}

// ReadNotices polls once, for a command.
func (o *Observer) ReadNotices(ctx context.Context, s spec.Spec, instances []cloud.Instance) {
	w, pools := o.shared.notices, map[watcher]watchedPool{o.Noticed: {instances: watchable(s, instances)}}
	iter.ForEach(w.feeds, func(f **noticeFeed) { w.poll(ctx, *f, pools) })
}

// watchable returns as much of the instances as a poll needs.
func watchable(s spec.Spec, instances []cloud.Instance) []cloud.Instance {
	if !roster.AbilitiesOf(s).AsksEC2 {
		return []cloud.Instance{}
	}
	return lo.FilterMap(instances, func(i cloud.Instance, _ int) (cloud.Instance, bool) {
		return cloud.Instance{ID: i.ID, Market: i.Market, State: i.State}, !i.State.Gone() && i.State != cloud.Requested
	})
}

// of returns the notices, and whether any kind has yet to be read for the pool.
func (w *noticeWatch) of(pool watcher) (notices []cloud.Notice, unread bool) {
	for _, f := range w.feeds {
		last := f.cache.last().value
		notices = append(notices, last.notices...)
		unread = unread || !last.answered[pool]
	}
	return notices, unread
}

func (w *noticeWatch) failing() bool {
	return slices.ContainsFunc(w.feeds, func(f *noticeFeed) bool { return f.cache.last().value.err != nil })
}

// live returns the pools whose policy is still there.
func (w *noticeWatch) live() map[watcher]watchedPool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return lo.PickBy(w.pools, func(_ watcher, p watchedPool) bool { return time.Now().Before(p.until) })
}

func (w *noticeWatch) follow(f *noticeFeed) {
	for life := w.tasks.Life; life.Err() == nil; {
		pools, period := w.live(), maxNoticePeriod
		for _, p := range pools {
			period = min(period, p.period)
		}
		soonest, next := time.After(minNoticePeriod), time.After(time.Duration(f.slowdown)*period)
		w.poll(life, f, pools)
		select {
		case <-next:
		case <-f.poke:
			<-soonest // Pools that start together share a poll.
		case <-life.Done():
		}
	}
}

// poll wakes each pool that has a new notice. A pool scales without notices, so failing to read them stops nothing.
func (w *noticeWatch) poll(ctx context.Context, f *noticeFeed, pools map[watcher]watchedPool) {
	instances := lo.FlatMap(lo.Values(pools), func(p watchedPool, _ int) []cloud.Instance { return p.instances })
	if len(instances) == 0 {
		return
	}
	before := f.cache.last().value
	after := f.cache.get(ctx, w.tasks, time.Now(), func(ctx context.Context) (polled, error) {
		read, err := f.read(w.clients().Cloud, ctx, instances)
		if ctx.Err() == nil {
			w.warnOf(err)
		}
		return before.after(read, err, pools), nil
	}).value

	known := lo.KeyBy(before.notices, noticeInstance)
	fresh := lo.OmitByKeys(lo.KeyBy(after.notices, noticeInstance), lo.Keys(known))
	for pool, watched := range pools {
		if slices.ContainsFunc(watched.instances, func(i cloud.Instance) bool { return lo.HasKey(fresh, i.ID) }) {
			background.Signal(pool)
		}
	}
}

func noticeInstance(n cloud.Notice) string { return n.Instance }

func isDenied(err error) bool { return err != nil && cloud.AsError(err).Denies() }

func (w *noticeWatch) warnOf(err error) {
	switch {
	case isDenied(err):
		w.log.WarnOnce("", "may not read interruption notices, so such nodes will not be drained first; "+
			"allow ec2:DescribeSpotInstanceRequests and ec2:DescribeInstanceStatus", "error", err)
	case err != nil:
		w.log.WarnOnce("", "cannot read interruption notices just now", "error", err)
	}
}

// after returns the feed after one more poll. A reclaim is never called off, and is kept as a sign that its spot market is short.
func (p polled) after(read []cloud.Notice, err error, pools map[watcher]watchedPool) polled {
	next := polled{notices: read, answered: map[watcher]bool{}, err: err}
	again := lo.KeyBy(read, noticeInstance)
	for _, old := range p.notices {
		stands := (old.Imminent || err != nil) && time.Since(old.At) < placement.RefusalLife
		if stands && !lo.HasKey(again, old.Instance) {
			next.notices = append(next.notices, old)
		}
	}
	for pool, watched := range pools {
		next.answered[pool] = p.answered[pool] || watched.instances != nil && (err == nil || isDenied(err))
	}
	return next
}
