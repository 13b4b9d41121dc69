// Package cluster is the plugin's connection to Nomad: a cached view that all
// pools share, and the calls that drain, restore and purge a node.
//
// No cache is trusted for its age. Each read asks Nomad for a list, or for its index,
// and fetches only the objects that have changed. An object that cannot be fetched is
// marked as unread, and fails nothing else.
package cluster

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sync/semaphore"

	"aws-ec2/scaleutils/nomad"
)

const (
	// maxRequests bounds the open connections. An agent allows 100 from one
	// address, and the autoscaler's other plugins draw on the same allowance.
	maxRequests = 8
	// requestTimeout is there because the api client has none of its own.
	requestTimeout = 45 * time.Second
)

// View reads and changes one Nomad cluster. It is safe for concurrent use.
type View struct {
	*connection
	*writer
	*fetcher
	// origin tells whether another view's objects are of the same cluster.
	origin origin

	// nodesIndex is that of the last list of nodes.
	nodesIndex atomic.Uint64
	nodesTurn  *semaphore.Weighted
	nodeList   nodeList
	workTurn   *semaphore.Weighted
	allocs     allocList
	// These belong to workTurn too.
	lastScheduler  nomad.Scheduler
	delaysHideWork bool
	outlined       outlineStamp
	// verdicts are by allocation ID.
	verdicts map[string]verdict

	protectorsTurn *semaphore.Weighted
	protectors     protectorList

	denyTurn *semaphore.Weighted
	deny     denyProbe
}

type origin struct{ address, region string }

// connection makes single requests, and remembers nothing.
type connection struct {
	client *api.Client
	slots  *semaphore.Weighted
}

// writer changes nodes.
type writer struct {
	*connection
	// writes counts our changes, so that no reading from before one is shared.
	writes atomic.Uint64
}

// fetcher reads single objects, and keeps each for as long as it is current.
type fetcher struct {
	*connection
	// fetches bounds the reads that are under way.
	fetches *semaphore.Weighted
	*objects
}

// objects are what has been read one by one.
type objects struct {
	details   memo[string, detail]
	jobs      memo[nomad.JobID, cachedJob]
	summaries memo[nomad.JobID, summary]
	// own are the jobs that leaving allocations were started from, and promoted the
	// versions that jobs run beside their canaries.
	own      memo[jobVersion, map[string]*ownGroup]
	promoted memo[promotedVersion, *nomad.Job]
	// protecting are the jobs that protectors were started from.
	protecting memo[allocVersion, map[string]*ownGroup]
	standings  memo[nomad.JobID, jobStanding]
	csi        memo[volumeID, *nomad.CSIVolume]
	dynamic    memo[volumeRevision, *nomad.DynamicVolume]
}

// New returns a view of the cluster at cfg, and makes no request. If previous is a
// view of the same cluster, the objects that it has read need not be read again.
func New(cfg api.Config, previous *View) (*View, error) {
	client, err := api.NewClient(&cfg)
	if err != nil {
		return nil, err
	}
	c := &connection{client: client, slots: semaphore.NewWeighted(maxRequests)}
	v := &View{
		connection:     c,
		writer:         &writer{connection: c},
		fetcher:        &fetcher{connection: c, fetches: semaphore.NewWeighted(maxFetches), objects: &objects{}},
		origin:         origin{cfg.Address, cfg.Region},
		nodesTurn:      semaphore.NewWeighted(1),
		workTurn:       semaphore.NewWeighted(1),
		denyTurn:       semaphore.NewWeighted(1),
		protectorsTurn: semaphore.NewWeighted(1),
	}
	if previous != nil {
		if previous.client.Close(); previous.origin == v.origin {
			v.objects = previous.objects
		}
	}
	return v, nil
}

// request runs one call to Nomad inside the limits on number and time.
func (c *connection) request(ctx context.Context, what string, call func(context.Context) error) error {
	err := c.slots.Acquire(ctx, 1)
	if err == nil {
		defer c.slots.Release(1)
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		err = call(ctx)
	}
	if err != nil {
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
	// busy is true if it had changed by the time before, too. Asking for the index of
	// such a list is a request wasted.
	busy, changed bool
}

// unchanged reports whether the last reading of the list still holds.
func (t *table) unchanged(ctx context.Context, v *View, path string) (bool, error) {
	if t.index == 0 || t.busy {
		return false, nil
	}
	index, err := v.tableIndex(ctx, path)
	if err == nil && index == t.index {
		t.changed = false
	}
	return err == nil && index == t.index, err
}

func (t *table) listedAt(index uint64) {
	changed := t.index != 0 && index != t.index
	t.index, t.busy, t.changed = index, changed && t.changed, changed
}
