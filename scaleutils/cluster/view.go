// Package cluster is the plugin's connection to Nomad: a cached view that all
// pools share, and the calls that drain, restore and purge a node.
//
// No cache is trusted for its age. Each read first asks Nomad for the index of
// the table concerned, which costs one row, and downloads only what changed.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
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
	client *api.Client
	slots  *semaphore.Weighted
	// writes counts our changes, so that no reading from before one is shared.
	writes atomic.Uint64

	nodesTurn *semaphore.Weighted
	nodeList  nodeList
	details   *memo[revision, *nomad.Node]

	workTurn *semaphore.Weighted
	allocs   allocList
	jobs     jobCache
	deny     denyProbe
	volumes  memo[volumeRevision, *nomad.DynamicVolume]
}

// New returns a view of the cluster at cfg, and makes no request. If previous
// is not nil, the nodes that it has read need not be read again.
func New(cfg api.Config, previous *View) (*View, error) {
	client, err := api.NewClient(&cfg)
	if err != nil {
		return nil, err
	}
	v := &View{
		client:    client,
		slots:     semaphore.NewWeighted(maxRequests),
		nodesTurn: semaphore.NewWeighted(1),
		workTurn:  semaphore.NewWeighted(1),
		details:   &memo[revision, *nomad.Node]{},
	}
	if previous != nil {
		v.details = previous.details
		previous.client.Close()
	}
	return v, nil
}

// request runs one call to Nomad inside the limits on number and time.
func (v *View) request(ctx context.Context, what string, call func(context.Context) error) error {
	err := v.slots.Acquire(ctx, 1)
	if err == nil {
		defer v.slots.Release(1)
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
func get[T any](ctx context.Context, v *View, path string, q api.QueryOptions) (out T, index uint64, err error) {
	err = v.request(ctx, "read "+path, func(ctx context.Context) error {
		meta, err := v.client.Raw().Query(path, &out, q.WithContext(ctx))
		if err == nil {
			index = meta.LastIndex
		}
		return err
	})
	return out, index, err
}

// tableIndex returns the index of the last change to a list, by reading one row.
func (v *View) tableIndex(ctx context.Context, path string) (uint64, error) {
	_, index, err := get[[]struct{}](ctx, v, path, api.QueryOptions{Namespace: api.AllNamespacesNamespace, PerPage: 1})
	return index, err
}

func hasStatus(err error, status int) bool {
	reply, ok := errors.AsType[api.UnexpectedResponseError](err)
	return ok && reply.StatusCode() == status
}

func notFound(err error) bool  { return hasStatus(err, http.StatusNotFound) }
func forbidden(err error) bool { return hasStatus(err, http.StatusForbidden) }
