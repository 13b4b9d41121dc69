// Package cluster is the plugin's connection to Nomad: a cached view that all
// pools share, and the calls that drain, restore and purge a node.
//
// No cache is trusted for its age. Each read asks Nomad for a list, or for its index,
// and fetches only the objects that have changed. An object that cannot be fetched is
// marked as unread, and fails nothing else.
//
// The wire_*.go files hold Nomad's JSON, and turn it into the types of scaleutils/nomad. That is the
// only package of this module that cluster may import: it knows nothing of pools, policies or AWS.
package cluster

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/hashicorp/nomad/api"
	"golang.org/x/sync/semaphore"

	"aws-ec2/scaleutils/nomad"
)

// View reads and changes one Nomad cluster. It is safe for concurrent use.
//
// Each turn is a lock that a caller can stop waiting for. It guards the fields that follow it.
type View struct {
	*connection
	*writer
	*fetcher
	// origin tells whether another view's objects are of the same cluster.
	origin origin
	// nodesIndex is the index of the last list of nodes.
	nodesIndex atomic.Uint64

	nodesTurn *semaphore.Weighted
	nodeList  nodeList

	workTurn *semaphore.Weighted
	allocs   allocList
	// lastScheduler and delaysHideWork are from the last reading of the whole cluster, for Outline.
	lastScheduler  nomad.Scheduler
	delaysHideWork bool
	// outlined is the stamp at which Outline last listed the allocations.
	outlined outlineStamp
	// verdicts are by allocation ID.
	verdicts map[string]verdict

	protectorsTurn *semaphore.Weighted
	protectors     protectorList

	denyTurn *semaphore.Weighted
	deny     denyProbe
}

type origin struct{ address, region string }

// fetcher reads single objects, and keeps each for as long as it is current.
type fetcher struct {
	*connection
	// fetchSlots bounds the reads that are under way.
	fetchSlots *semaphore.Weighted
	*objects
}

// objects are what has been read one by one.
type objects struct {
	// details are the nodes, by ID.
	details   memo[string, detail]
	jobs      memo[nomad.JobID, cachedJob]
	summaries memo[nomad.JobID, summary]
	// own are the jobs that the allocations on leaving nodes were started from.
	own memo[jobVersion, ownGroups]
	// promoted are the versions that jobs run beside their canaries.
	promoted memo[promotedVersion, *nomad.Job]
	// protecting are the jobs that protectors were started from.
	protecting memo[allocVersion, ownGroups]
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
		fetcher:        &fetcher{connection: c, fetchSlots: semaphore.NewWeighted(maxFetches), objects: &objects{}},
		origin:         origin{cfg.Address, cfg.Region},
		nodesTurn:      semaphore.NewWeighted(1),
		workTurn:       semaphore.NewWeighted(1),
		denyTurn:       semaphore.NewWeighted(1),
		protectorsTurn: semaphore.NewWeighted(1),
	}
	if previous != nil {
		previous.client.Close()
		if previous.origin == v.origin {
			v.objects = previous.objects
		}
	}
	return v, nil
}

// takeTurn waits until no other caller is reading the named list. The caller must release the turn.
func takeTurn(ctx context.Context, turn *semaphore.Weighted, list string) error {
	if err := turn.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("nomad: wait for another read of the %s: %w", list, err)
	}
	return nil
}
