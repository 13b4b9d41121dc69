package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sync/semaphore"
)

const (
	// maxRequests bounds the open connections. An agent allows 100 from one
	// address, and the autoscaler's other plugins draw on the same allowance.
	maxRequests = 8
	// requestTimeout is there because the api client has none of its own.
	requestTimeout = 45 * time.Second
)

// connection makes single requests, and remembers nothing.
type connection struct {
	client *api.Client
	// slots bounds the requests that are under way.
	slots *semaphore.Weighted
}

// request runs one call to Nomad inside the limits on number and time.
func (c *connection) request(ctx context.Context, what string, call func(context.Context) error) error {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("nomad: %s: %w", what, err)
	}
	defer c.slots.Release(1)
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := call(ctx); err != nil {
		return fmt.Errorf("nomad: %s: %w", what, err)
	}
	return nil
}

// get decodes one endpoint, and returns it with its table's index. It always
// asks the leader: a stale read could hide work from a decision to terminate.
func get[T any](ctx context.Context, c *connection, path string, q api.QueryOptions) (out T, index uint64, err error) {
	err = c.request(ctx, "read "+path, func(ctx context.Context) error {
		meta, err := c.client.Raw().Query(path, &out, q.WithContext(ctx))
		if err == nil {
			index = meta.LastIndex
		}
		return err
	})
	return out, index, err
}

// tableIndex returns the index of the last change to a list, by reading one row.
func (c *connection) tableIndex(ctx context.Context, path string) (uint64, error) {
	_, index, err := get[[]struct{}](ctx, c, path, api.QueryOptions{Namespace: api.AllNamespacesNamespace, PerPage: 1})
	return index, err
}

// table is how a list stood when it was last read.
type table struct {
	index uint64
	// changed is true if the last look at the list found a change.
	changed bool
	// busy is true if the last two looks both found a change. Such a list has probably changed again,
	// so asking for its index first would waste a request.
	busy bool
}

// unchanged reports whether the last reading of the list still holds.
func (t *table) unchanged(ctx context.Context, c *connection, path string) (bool, error) {
	if t.index == 0 || t.busy {
		return false, nil
	}
	index, err := c.tableIndex(ctx, path)
	if err != nil || index != t.index {
		return false, err
	}
	t.changed = false
	return true, nil
}

// listedAt records that the list has been read in full.
func (t *table) listedAt(index uint64) {
	changed := t.index != 0 && index != t.index
	t.index = index
	t.busy = changed && t.changed
	t.changed = changed
}
