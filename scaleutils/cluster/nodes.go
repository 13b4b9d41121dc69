package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/scaleutils/nomad"
)

// nodeList is the last reading of the nodes.
type nodeList struct {
	index     uint64
	revisions []revision

	nodes  []*nomad.Node
	began  time.Time
	writes uint64
}

// Nodes returns every node, sorted by ID. It may share a reading that began up
// to maxAge ago, so a caller that will act on the answer passes 0.
func (v *View) Nodes(ctx context.Context, maxAge time.Duration) ([]*nomad.Node, error) {
	oldest := time.Now().Add(-maxAge)
	if err := v.nodesTurn.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("nomad: wait for another read of the nodes: %w", err)
	}
	defer v.nodesTurn.Release(1)

	list := &v.nodeList
	began, writes := time.Now(), v.writes.Load()
	if list.began.After(oldest) && list.writes == writes {
		return list.nodes, nil
	}
	if err := v.listNodes(ctx); err != nil {
		return nil, err
	}
	// The list lacks attributes and meta, so each changed node is read whole.
	nodes, err := v.details.all(ctx, list.revisions, func(ctx context.Context, r revision) (*nomad.Node, error) {
		return v.Node(ctx, r.ID)
	})
	if err != nil {
		return nil, err
	}
	list.nodes = slices.DeleteFunc(nodes, func(n *nomad.Node) bool { return n == nil })
	list.began, list.writes = began, writes
	return list.nodes, nil
}

func (v *View) listNodes(ctx context.Context) error {
	index, err := v.tableIndex(ctx, "/v1/nodes")
	if err != nil || index != 0 && index == v.nodeList.index {
		return err
	}
	revisions, _, err := get[[]revision](ctx, v, "/v1/nodes", api.QueryOptions{})
	if err != nil {
		return err
	}
	slices.SortFunc(revisions, func(a, b revision) int { return cmp.Compare(a.ID, b.ID) })
	v.nodeList.index, v.nodeList.revisions = index, revisions
	return nil
}

// Node reads one node afresh. It returns nil if Nomad has no such node.
func (v *View) Node(ctx context.Context, id string) (*nomad.Node, error) {
	wire, _, err := get[wireNode](ctx, v, "/v1/node/"+url.PathEscape(id), api.QueryOptions{})
	switch {
	case notFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case wire.ID != id || wire.Status == "":
		return nil, fmt.Errorf("nomad: the reply for node %s lacks its ID or status", id)
	}
	return wire.node(), nil
}
