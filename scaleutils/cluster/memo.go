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
	// maxFetches is the share of maxRequests that single objects get, so that those
	// which hang never keep a list waiting.
	maxFetches = maxRequests - 2
	// fetchTimeout bounds the read of one object, and patience a caller's wait for it.
	fetchTimeout = 15 * time.Second
	patience     = 2 * time.Second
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

type entry[V any] struct {
	// value is the last that was read, and asOf is when its fetch was asked for.
	value V
	asOf  time.Time
	err   error
	// done is nil unless a fetch is queued or running. began is zero while it is queued.
	done  chan struct{}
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
	slots *semaphore.Weighted
	// current reports whether a value that was read earlier still holds.
	current func(K, V) bool
	fetch   func(context.Context, K) (V, error)
}

func always[K, V any](K, V) bool { return true }
func never[K, V any](K, V) bool  { return false }

// get returns the object of each key, and fetches those that it lacks.
func (m *memo[K, V]) get(ctx context.Context, keys []K, from source[K, V]) []fetched[V] {
	asked, entries := time.Now(), m.lookUp(keys, true)
	current := func(key K, e *entry[V]) bool {
		return !e.asOf.Before(asked) || !e.asOf.IsZero() && from.current(key, e.value)
	}
	// A fetch that was already running may bring an object from before the change.
	for _, retry := range []bool{true, false} {
		m.await(ctx, m.start(ctx, keys, entries, from, func(key K, e *entry[V]) bool { return !current(key, e) && (retry || e.err == nil) }), asked)
	}
	return m.read(keys, entries, current)
}

// peek is get without a fetch.
func (m *memo[K, V]) peek(keys []K, current func(K, V) bool) []fetched[V] {
	return m.read(keys, m.lookUp(keys, false), func(key K, e *entry[V]) bool { return !e.asOf.IsZero() && current(key, e.value) })
}

// lookUp returns the keys' entries, which stay the caller's even if keep forgets them.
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
func (m *memo[K, V]) start(ctx context.Context, keys []K, entries []*entry[V], from source[K, V], wanted func(K, *entry[V]) bool) (pending []*entry[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var fetches []func()
	for i, key := range keys {
		e := entries[i]
		if !wanted(key, e) {
			continue
		}
		if pending = append(pending, e); e.done == nil {
			e.done, e.began = make(chan struct{}), time.Time{}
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

func (m *memo[K, V]) fetch(ctx context.Context, key K, e *entry[V], from source[K, V]) {
	_ = from.slots.Acquire(ctx, 1) // This context never ends.
	defer from.slots.Release(1)
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	m.mu.Lock()
	e.began = time.Now()
	m.mu.Unlock()

	var got fetched[V]
	if caught := panics.Try(func() { got.value, got.err = from.fetch(ctx, key) }); caught != nil {
		got.err = caught.AsError()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if e.err = got.err; got.err == nil {
		e.value, e.asOf = got.value, e.began
	}
	close(e.done)
	e.done, m.progress = nil, time.Now()
}

// await waits for the fetches, but not for one that is slow, nor for a queue that stands still.
func (m *memo[K, V]) await(ctx context.Context, pending []*entry[V], asked time.Time) {
	for len(pending) > 0 && ctx.Err() == nil {
		m.mu.Lock()
		done, since := pending[0].done, lo.CoalesceOrEmpty(pending[0].began, lo.Latest(asked, m.progress))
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
