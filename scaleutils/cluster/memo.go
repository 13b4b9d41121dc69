package cluster

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/panics"
	"github.com/sourcegraph/conc/pool"
	"golang.org/x/sync/semaphore"
)

const (
	// maxFetches is the share of maxRequests that reads of single objects get, so that
	// such reads never keep a list waiting when they hang.
	maxFetches = maxRequests - 2
	// fetchTimeout bounds the read of one object.
	fetchTimeout = 15 * time.Second
	// patience bounds a caller's wait for that read, which then goes on in the background.
	patience = 2 * time.Second
)

var errSlow = errors.New("nomad: no answer yet")

// revision names one state of an object: it changes whenever the object does.
type revision struct {
	ID          string
	ModifyIndex uint64
}

// memo remembers objects that have to be fetched one by one. Each fetch fails alone,
// and runs on when its caller stops waiting.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
	// progress is when a fetch last ended.
	progress time.Time
}

// entry is what a memo knows of one object.
type entry[V any] struct {
	// value is the last that was read, and asOf is when that fetch began.
	value V
	asOf  time.Time
	// err is from the last fetch.
	err error
	// done is nil unless a fetch is queued or running.
	done chan struct{}
	// began is when the latest fetch began. It is zero while the fetch is queued.
	began time.Time
}

// fetched is an object, or why it is not known. Beside an error, the value is an
// outdated one or none.
type fetched[V any] struct {
	value V
	err   error
}

// source says how to get objects.
type source[K comparable, V any] struct {
	// slots bounds the fetches that are under way, across all memos.
	slots *semaphore.Weighted
	// current reports whether a value that was read earlier still holds.
	current func(K, V) bool
	fetch   func(context.Context, K) (V, error)
}

func newSource[K comparable, V any](
	slots *semaphore.Weighted, current func(K, V) bool, fetch func(context.Context, K) (V, error),
) source[K, V] {
	return source[K, V]{slots: slots, current: current, fetch: fetch}
}

// always is the source.current of objects that never change.
func always[K, V any](K, V) bool { return true }

// never is the source.current of objects that must be read afresh each time.
func never[K, V any](K, V) bool { return false }

// byKey maps each key to the result at the same position.
func byKey[K comparable, V any](keys []K, results []fetched[V]) map[K]fetched[V] {
	mapped := make(map[K]fetched[V], len(keys))
	for i, key := range keys {
		mapped[key] = results[i]
	}
	return mapped
}

// get returns the object of each key, and fetches those that are missing or outdated.
func (m *memo[K, V]) get(ctx context.Context, keys []K, from source[K, V]) []fetched[V] {
	asked := time.Now()
	entries := m.lookUp(keys, true)
	current := func(key K, e *entry[V]) bool {
		fetchedSinceAsked := !e.asOf.Before(asked)
		return fetchedSinceAsked || !e.asOf.IsZero() && from.current(key, e.value)
	}
	outdated := func(key K, e *entry[V]) bool { return !current(key, e) }
	m.await(ctx, m.start(ctx, keys, entries, from, outdated), asked)

	// A fetch that was already running may have brought an object from before the change, so there is
	// a second round. A fetch that failed is not tried again.
	stillOutdated := func(key K, e *entry[V]) bool { return outdated(key, e) && e.err == nil }
	m.await(ctx, m.start(ctx, keys, entries, from, stillOutdated), asked)
	return m.read(keys, entries, current)
}

// peek is get without a fetch.
func (m *memo[K, V]) peek(keys []K, current func(K, V) bool) []fetched[V] {
	entries := m.lookUp(keys, false)
	return m.read(keys, entries, func(key K, e *entry[V]) bool { return !e.asOf.IsZero() && current(key, e.value) })
}

// lookUp returns the keys' entries. The caller can go on using them even if keep forgets the keys.
// Without create, the entry of an unknown key is nil.
func (m *memo[K, V]) lookUp(keys []K, create bool) []*entry[V] {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[K]*entry[V]{}
	}
	return lo.Map(keys, func(key K, _ int) *entry[V] {
		if create && m.entries[key] == nil {
			m.entries[key] = &entry[V]{}
		}
		return m.entries[key]
	})
}

// read returns what the entries hold now. An entry that is not current comes with an error.
func (m *memo[K, V]) read(keys []K, entries []*entry[V], current func(K, *entry[V]) bool) []fetched[V] {
	m.mu.Lock()
	defer m.mu.Unlock()
	return lo.Map(keys, func(key K, i int) fetched[V] {
		e := entries[i]
		switch {
		case e == nil:
			return fetched[V]{err: errSlow}
		case current(key, e):
			return fetched[V]{value: e.value}
		}
		return fetched[V]{value: e.value, err: lo.CoalesceOrEmpty(e.err, errSlow)}
	})
}

// start has the wanted keys fetched in the background, and returns their entries.
func (m *memo[K, V]) start(
	ctx context.Context, keys []K, entries []*entry[V], from source[K, V], wanted func(K, *entry[V]) bool,
) (pending []*entry[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var fetches []func()
	for i, key := range keys {
		e := entries[i]
		if !wanted(key, e) {
			continue
		}
		pending = append(pending, e)
		if e.done == nil {
			e.done = make(chan struct{})
			e.began = time.Time{}
			fetches = append(fetches, func() { m.fetch(context.WithoutCancel(ctx), key, e, from) })
		}
	}
	if len(fetches) > 0 {
		go func() {
			workers := pool.New().WithMaxGoroutines(maxFetches)
			for _, fetch := range fetches {
				workers.Go(fetch)
			}
			workers.Wait()
		}()
	}
	return pending
}

// fetch reads one object into its entry. A panic becomes the entry's error.
func (m *memo[K, V]) fetch(ctx context.Context, key K, e *entry[V], from source[K, V]) {
	_ = from.slots.Acquire(ctx, 1) // This context never ends.
	defer from.slots.Release(1)
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	m.mu.Lock()
	e.began = time.Now()
	m.mu.Unlock()

	var got fetched[V]
	caught := panics.Try(func() { got.value, got.err = from.fetch(ctx, key) })
	if caught != nil {
		got.err = caught.AsError()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	e.err = got.err
	if got.err == nil {
		e.value = got.value
		e.asOf = e.began
	}
	close(e.done)
	e.done = nil
	m.progress = time.Now()
}

// await waits for the fetches. It gives up on a fetch that has run for longer than patience,
// and on a queued fetch if no fetch has ended for that long.
func (m *memo[K, V]) await(ctx context.Context, pending []*entry[V], asked time.Time) {
	for len(pending) > 0 && ctx.Err() == nil {
		m.mu.Lock()
		done := pending[0].done
		since := lo.CoalesceOrEmpty(pending[0].began, lo.Latest(asked, m.progress))
		m.mu.Unlock()
		if done == nil || time.Since(since) >= patience {
			pending = pending[1:]
			continue
		}
		select {
		case <-done:
		case <-time.After(patience - time.Since(since)):
		case <-ctx.Done():
		}
	}
}

// where returns the keys whose last value passes a test.
func (m *memo[K, V]) where(test func(V) bool) []K {
	m.mu.Lock()
	defer m.mu.Unlock()
	return lo.Keys(lo.PickBy(m.entries, func(_ K, e *entry[V]) bool { return test(e.value) }))
}

// keep forgets every other key.
func (m *memo[K, V]) keep(keys []K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	kept := lo.Keyify(keys)
	maps.DeleteFunc(m.entries, func(key K, _ *entry[V]) bool { return !lo.HasKey(kept, key) })
}
