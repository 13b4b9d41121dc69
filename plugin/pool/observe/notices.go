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

// Spot reclaims are polled as often as Status comes, within these bounds.
const (
	minNoticePeriod = 500 * time.Millisecond
	maxNoticePeriod = 10 * time.Second
)

// watcher stands for a pool. It is signalled when the pool has a new notice.
type watcher chan<- struct{}

// noticeWatch polls EC2's notices for all pools together, on a clock of its own.
type noticeWatch struct {
	clients func() client.Readers
	tasks   *background.Tasks
	log     *journal.Log
	feeds   []*noticeFeed
	// start begins the polling. Only its first call has an effect.
	start func()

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

// noticeFeed is one kind of notice. Each kind is read apart, so that none waits for another.
type noticeFeed struct {
	read func(client.CloudReader, context.Context, []cloud.Instance) ([]cloud.Notice, error)
	// slowdown is the number of periods between two polls.
	slowdown int
	// poke asks for a poll before the next is due.
	poke  chan struct{}
	cache cache[polled]
}

// polled is what a feed has read so far.
type polled struct {
	notices []cloud.Notice
	// answered holds the pools for which EC2 has listed the notices, or has denied the call.
	answered map[watcher]bool
	// err is the error of the last poll.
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
	w.pools[o.Noticed] = watchedPool{instances: was.instances, period: period, until: until}
	// A pool that was not being watched, or that wants much more frequent polls, does not wait for the next one.
	if time.Now().After(was.until) || period < was.period/2 {
		for _, f := range w.feeds {
			background.Signal(f.poke)
		}
	}
}

// TrackInstances tells the watch for notices which instances the pool has now.
func (o *Observer) TrackInstances(s spec.Spec, instances []cloud.Instance) {
	if o.onlooker {
		return
	}
	w := o.shared.notices
	live := watchable(s, instances)
	w.mu.Lock()
	defer w.mu.Unlock()
	pool := w.pools[o.Noticed]
	pool.instances = live
	w.pools[o.Noticed] = pool
}

// ReadNotices polls once, for a command.
func (o *Observer) ReadNotices(ctx context.Context, s spec.Spec, instances []cloud.Instance) {
	w := o.shared.notices
	pools := map[watcher]watchedPool{o.Noticed: {instances: watchable(s, instances)}}
	iter.ForEach(w.feeds, func(f **noticeFeed) { w.poll(ctx, *f, pools) })
}

// watchable returns the instances that can get a notice, with only the fields that a poll needs. It never returns nil.
func watchable(s spec.Spec, instances []cloud.Instance) []cloud.Instance {
	if !roster.AbilitiesOf(s).AsksEC2 {
		return []cloud.Instance{}
	}
	return lo.FilterMap(instances, func(i cloud.Instance, _ int) (cloud.Instance, bool) {
		exists := !i.State.Gone() && i.State != cloud.Requested
		return cloud.Instance{ID: i.ID, Market: i.Market, State: i.State}, exists
	})
}

// of returns the notices of all pools, and whether any kind has yet to be read for this pool.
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

// follow polls one feed until the tasks are closed.
func (w *noticeWatch) follow(f *noticeFeed) {
	life := w.tasks.Life
	for life.Err() == nil {
		pools := w.live()
		period := maxNoticePeriod
		for _, p := range pools {
			period = min(period, p.period)
		}
		soonest := time.After(minNoticePeriod)
		next := time.After(time.Duration(f.slowdown) * period)
		w.poll(life, f, pools)
		select {
		case <-next:
		case <-f.poke:
			<-soonest // Pools that start together share a poll.
		case <-life.Done():
		}
	}
}

// poll reads a feed, and wakes each pool that has a new notice.
// A pool can scale without notices, so a failure to read them stops nothing.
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

// after returns the feed after one more poll. An old notice that the poll lacks is kept for a while in two cases:
// if the poll failed, or if it is a spot reclaim. EC2 never calls a reclaim off, and it shows that a market is short.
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
		answeredNow := watched.instances != nil && (err == nil || isDenied(err))
		next.answered[pool] = p.answered[pool] || answeredNow
	}
	return next
}
