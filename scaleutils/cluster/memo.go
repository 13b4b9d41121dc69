package cluster

import (
	"context"
	"sync"

	"github.com/sourcegraph/conc/pool"
)

// revision names one state of an object: it changes whenever the object does.
type revision struct {
	ID          string
	ModifyIndex uint64
}

// memo remembers objects that have to be fetched one by one.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]V
}

// all returns the value of each key, fetching those that it lacks, and forgets
// every other key. What was fetched before a failure is kept, so that a cluster
// too large to read inside one deadline is read over several.
func (m *memo[K, V]) all(ctx context.Context, keys []K, fetch func(context.Context, K) (V, error)) ([]V, error) {
	values := make([]V, len(keys))
	kept := make(map[K]V, len(keys))
	var missing []int

	m.mu.Lock()
	for i, key := range keys {
		if value, ok := m.entries[key]; ok {
			values[i], kept[key] = value, value
		} else {
			missing = append(missing, i)
		}
	}
	m.entries = kept
	m.mu.Unlock()

	return values, each(ctx, missing, func(ctx context.Context, i int) error {
		value, err := fetch(ctx, keys[i])
		if err != nil {
			return err
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		values[i], m.entries[keys[i]] = value, value
		return nil
	})
}

// together returns a group of reads that ends at its first failure. A panic in
// one of them surfaces in the caller of Wait, where it can be recovered.
func together(ctx context.Context) *pool.ContextPool {
	return pool.New().WithMaxGoroutines(maxRequests).WithContext(ctx).WithCancelOnError().WithFirstError()
}

// each runs read on every item, several at a time.
func each[T any](ctx context.Context, items []T, read func(context.Context, T) error) error {
	reads := together(ctx)
	for _, item := range items {
		reads.Go(func(ctx context.Context) error { return read(ctx, item) })
	}
	return reads.Wait()
}
