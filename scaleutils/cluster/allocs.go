package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/scaleutils/nomad"
)

// notEnded includes what was lost, which may run on where Nomad cannot see it.
const notEnded = `ClientStatus not matches "^(complete|failed)$"`

// allocList is the last reading of the allocations.
type allocList struct {
	index uint64
	// leaving are the nodes whose finished allocations were read too.
	leaving []string
	rows    []allocRow
}

// allocRow is an allocation, and what tells whether its job must be read again.
type allocRow struct {
	*nomad.Alloc
	createIndex uint64
	onLeaving   bool
}

// listAllocs brings v.allocs up to date. It makes a fixed number of requests,
// however many nodes are leaving.
func (v *View) listAllocs(ctx context.Context, nodes []*nomad.Node) error {
	var leaving []string
	for _, n := range nodes {
		if _, ours := n.Removal(); ours {
			leaving = append(leaving, n.ID)
		}
	}
	index, err := v.tableIndex(ctx, "/v1/allocations")
	if err != nil || index != 0 && index == v.allocs.index && slices.Equal(leaving, v.allocs.leaving) {
		return err
	}

	// Leaving nodes come first, so that any replacement they name already exists.
	rows, err := v.allocsWhere(ctx, oneOf("NodeID", leaving), true)
	if err != nil {
		return err
	}
	live, err := v.allocsWhere(ctx, notEnded, false)
	if err != nil {
		return err
	}
	rows = merge(rows, live)
	ended, err := v.allocsWhere(ctx, oneOf("ID", unseenReplacements(rows)), false)
	if err != nil {
		return err
	}
	rows = merge(rows, ended)
	for i, row := range rows {
		_, rows[i].onLeaving = slices.BinarySearch(leaving, row.Node)
	}
	v.allocs = allocList{index: index, leaving: leaving, rows: rows}
	return nil
}

func (v *View) allocsWhere(ctx context.Context, filter string, taskStates bool) ([]allocRow, error) {
	if filter == "" {
		return nil, nil
	}
	q := api.QueryOptions{
		Namespace: api.AllNamespacesNamespace,
		Filter:    filter,
		Params:    map[string]string{"resources": "true", "task_states": strconv.FormatBool(taskStates)},
	}
	return getRows(ctx, v, "/v1/allocations", q, func(w *wireAlloc) (allocRow, error) {
		if w.ID == "" || w.NodeID == "" {
			return allocRow{}, fmt.Errorf("an allocation of job %q lacks its ID or node", w.JobID)
		}
		return allocRow{Alloc: w.alloc(), createIndex: w.CreateIndex}, nil
	})
}

// oneOf returns a filter for the given UUIDs, or "" for none. It matches short
// prefixes to keep the URL small; a chance match only adds a row.
func oneOf(field string, ids []string) string {
	if len(ids) == 0 {
		return ""
	}
	prefixes := make([]string, len(ids))
	for i, id := range ids {
		prefixes[i], _, _ = strings.Cut(id, "-")
	}
	return fmt.Sprintf(`%s matches "^(%s)"`, field, strings.Join(prefixes, "|"))
}

// merge returns the rows of both, sorted by ID. A row in first wins.
func merge(first, second []allocRow) []allocRow {
	rows := slices.Concat(first, second)
	slices.SortStableFunc(rows, func(a, b allocRow) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(rows, func(a, b allocRow) bool { return a.ID == b.ID })
}

// unseenReplacements lists the allocations that took over from drained ones and
// have finished already, which is how moved work is seen to fail.
func unseenReplacements(rows []allocRow) []string {
	var ids []string
	for _, row := range rows {
		if !row.Migrating || row.Next == "" {
			continue
		}
		if _, seen := slices.BinarySearchFunc(rows, row.Next, func(r allocRow, id string) int { return cmp.Compare(r.ID, id) }); !seen {
			ids = append(ids, row.Next)
		}
	}
	return ids
}
