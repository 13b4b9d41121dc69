package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// nodeList is the last reading of the list of nodes.
type nodeList struct {
	table
	stubs  []wireStub
	began  time.Time
	writes uint64
}

// detail is a node as it was read at a revision. It is nil if it was gone by then.
type detail struct {
	node  *nomad.Node
	index uint64
}

// Nodes returns every node, sorted by ID. It may share a reading that began up to maxAge
// ago, so a caller that will act on the answer passes 0. The list lacks attributes and
// meta, so each node that has changed is read whole; one that cannot be is Unread.
func (v *View) Nodes(ctx context.Context, maxAge time.Duration) ([]*nomad.Node, error) {
	return v.nodes(ctx, maxAge, func(ids []string, current func(string, detail) bool) []fetched[detail] {
		return v.details.get(ctx, ids, source[string, detail]{v.fetches, current, v.readNode})
	})
}

// NodeList is Nodes from the list alone, which is one request however large the cluster.
func (v *View) NodeList(ctx context.Context, maxAge time.Duration) ([]*nomad.Node, error) {
	return v.nodes(ctx, maxAge, v.details.peek)
}

func (v *View) nodes(ctx context.Context, maxAge time.Duration, read func([]string, func(string, detail) bool) []fetched[detail]) ([]*nomad.Node, error) {
	stubs, err := v.listNodes(ctx, time.Now().Add(-maxAge))
	if err != nil {
		return nil, err
	}
	ids := lo.Map(stubs, func(s wireStub, _ int) string { return s.ID })
	details := read(ids, func(id string, d detail) bool {
		i, _ := slices.BinarySearch(ids, id)
		return d.index >= stubs[i].ModifyIndex
	})
	return lo.FilterMap(details, func(d fetched[detail], i int) (*nomad.Node, bool) {
		if d.err != nil {
			return stubs[i].node(d.value.node, d.err), true
		}
		return d.value.node, d.value.node != nil
	}), ctx.Err()
}

func (v *View) listNodes(ctx context.Context, oldest time.Time) ([]wireStub, error) {
	if err := v.nodesTurn.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("nomad: wait for another read of the nodes: %w", err)
	}
	defer v.nodesTurn.Release(1)
	list, began, writes := &v.nodeList, time.Now(), v.writes.Load()
	if list.began.After(oldest) && list.writes == writes {
		return list.stubs, nil
	}
	if unchanged, err := list.unchanged(ctx, v, "/v1/nodes"); err != nil {
		return nil, err
	} else if !unchanged {
		stubs, index, err := get[[]wireStub](ctx, v.connection, "/v1/nodes", api.QueryOptions{})
		if err != nil {
			return nil, err
		}
		slices.SortFunc(stubs, func(a, b wireStub) int { return cmp.Compare(a.ID, b.ID) })
		v.details.keep(lo.Map(stubs, func(s wireStub, _ int) string { return s.ID }))
		list.stubs = stubs
		list.listedAt(index)
		v.nodesIndex.Store(index)
	}
	list.began, list.writes = began, writes
	return list.stubs, nil
}

// Node reads one node afresh. It returns nil if Nomad has no such node.
func (c *connection) Node(ctx context.Context, id string) (*nomad.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	d, err := c.readNode(ctx, id)
	return d.node, err
}

func (c *connection) readNode(ctx context.Context, id string) (detail, error) {
	wire, _, err := get[wireNode](ctx, c, "/v1/node/"+url.PathEscape(id), api.QueryOptions{})
	switch {
	case nomad.NotFound(err):
		return detail{}, nil
	case err != nil:
		return detail{}, err
	case wire.ID != id || wire.Status == "":
		return detail{}, fmt.Errorf("nomad: the reply for node %s lacks its ID or status", id)
	}
	return detail{wire.node(), wire.ModifyIndex}, nil
}
