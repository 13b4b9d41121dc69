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
	stubs []wireStub
	// began is when the list was last read or found unchanged, and writes is writer.writes at that time.
	began  time.Time
	writes uint64
}

// detail is a node as it was read in full.
type detail struct {
	// node is nil if the node was gone by then.
	node *nomad.Node
	// index is the node's ModifyIndex.
	index uint64
}

// Nodes returns every node, sorted by ID. It may reuse a reading that began up to maxAge
// ago, so a caller that will act on the answer passes 0. Nomad's list lacks attributes and
// meta, so each node that has changed is read in full. A node that cannot be read is Unread.
func (v *View) Nodes(ctx context.Context, maxAge time.Duration) ([]*nomad.Node, error) {
	return v.nodes(ctx, maxAge, func(ids []string, current func(string, detail) bool) []fetched[detail] {
		return v.details.get(ctx, ids, newSource(v.fetchSlots, current, v.readNode))
	})
}

// NodeList is Nodes from the list alone, which is one request however large the cluster.
func (v *View) NodeList(ctx context.Context, maxAge time.Duration) ([]*nomad.Node, error) {
	return v.nodes(ctx, maxAge, v.details.peek)
}

// detailReader returns the details of nodes. It uses a cached detail if that passes current.
type detailReader func(ids []string, current func(string, detail) bool) []fetched[detail]

func (v *View) nodes(ctx context.Context, maxAge time.Duration, read detailReader) ([]*nomad.Node, error) {
	stubs, err := v.listNodes(ctx, time.Now().Add(-maxAge))
	if err != nil {
		return nil, err
	}
	ids := lo.Map(stubs, func(s wireStub, _ int) string { return s.ID })
	details := read(ids, func(id string, d detail) bool {
		i, _ := slices.BinarySearch(ids, id)
		return d.index >= stubs[i].ModifyIndex
	})
	nodes := lo.FilterMap(details, func(d fetched[detail], i int) (*nomad.Node, bool) {
		if d.err != nil {
			return stubs[i].node(d.value.node, d.err), true
		}
		return d.value.node, d.value.node != nil
	})
	return nodes, ctx.Err()
}

// listNodes returns the list of nodes, sorted by ID. It reuses a reading that began after oldest,
// unless the plugin has changed a node since.
func (v *View) listNodes(ctx context.Context, oldest time.Time) ([]wireStub, error) {
	if err := takeTurn(ctx, v.nodesTurn, "nodes"); err != nil {
		return nil, err
	}
	defer v.nodesTurn.Release(1)
	list := &v.nodeList
	began := time.Now()
	writes := v.writes.Load()
	if list.began.After(oldest) && list.writes == writes {
		return list.stubs, nil
	}
	unchanged, err := list.unchanged(ctx, v.connection, "/v1/nodes")
	if err != nil {
		return nil, err
	}
	if !unchanged {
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
	list.began = began
	list.writes = writes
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
