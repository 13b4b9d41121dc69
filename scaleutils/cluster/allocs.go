package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

const (
	// notEnded includes what was lost, which may run on where Nomad cannot see it.
	notEnded = `ClientStatus not matches "^(complete|failed)$"`
	// Proxies refuse a URL of 8 kB. maxIDs and maxFilter keep a filter to about half of that.
	maxIDs    = 400
	maxFilter = 4000
	// rescheduleLife is how long after a failure its replacement may still be fetching a disk.
	rescheduleLife = 2 * time.Hour
)

// errNoNamespace is Nomad's answer to a token that may read no namespace at all.
var errNoNamespace = errors.New("the token may list no allocation")

// allocList is the last reading of the allocations that have not ended.
type allocList struct {
	index uint64
	rows  []allocRow
}

// allocRow is an allocation, and what tells whether its job must be read again.
type allocRow struct {
	*nomad.Alloc
	createIndex uint64
	onLeaving   bool
	// rescheduled is true for one that has failed, and has or will get a replacement.
	rescheduled bool
}

// listAllocs brings v.allocs up to date.
func (v *View) listAllocs(ctx context.Context) error {
	index, err := v.tableIndex(ctx, "/v1/allocations")
	if nomad.Forbidden(err) {
		return errNoNamespace
	} else if err != nil || index != 0 && index == v.allocs.index {
		return err
	}
	v.allocs = allocList{} // The old rows need not stay in memory beside the new.
	rows, err := v.allocsWhere(ctx, notEnded, parts{resources: true})
	if err == nil {
		v.allocs = allocList{index, merge(rows)}
	}
	return err
}

// allocsOn returns every allocation of the nodes, what replaced those that were drained,
// and the rest of each service that has yet to move or to land. It makes three requests,
// and one more for every 400 nodes or moves. Only the fit check needs the resources of those elsewhere.
func (c *connection) allocsOn(ctx context.Context, nodes []*nomad.Node, resources bool) ([]allocRow, error) {
	ids := lo.Map(nodes, func(n *nomad.Node, _ int) string { return n.ID })
	own, err := c.allocsAmong(ctx, "NodeID", ids, parts{resources: true, taskStates: true})
	if err != nil {
		return nil, err
	}
	for i := range own {
		own[i].onLeaving = slices.Contains(ids, own[i].Node)
	}
	nextIDs := lo.FilterMap(own, func(a allocRow, _ int) (string, bool) {
		return a.Next, a.Next != "" && (a.Migrating || a.rescheduled && time.Since(a.Modified) < rescheduleLife)
	})
	next, err := c.allocsAmong(ctx, "ID", nextIDs, parts{resources: resources})
	if err != nil {
		return nil, err
	}
	running := lo.SliceToMap(next, func(a allocRow) (string, bool) { return a.ID, a.Status == nomad.AllocRunning })
	unsettled := lo.FilterMap(own, func(a allocRow, _ int) (string, bool) {
		return a.Group.Job.Name, a.JobType == nomad.Service && (a.Wanted() || a.Migrating && !running[a.Next])
	})
	peers, err := c.allocsWhere(ctx, ofJobs(lo.Uniq(unsettled)), parts{resources: resources})
	return merge(own, next, peers), err
}

// parts are those of an allocation that Nomad lists only on request.
type parts struct{ resources, taskStates bool }

func (c *connection) allocsWhere(ctx context.Context, filter string, with parts) ([]allocRow, error) {
	if filter == "" {
		return nil, nil
	}
	q := api.QueryOptions{
		Namespace: api.AllNamespacesNamespace,
		Filter:    filter,
		Params:    map[string]string{"resources": strconv.FormatBool(with.resources), "task_states": strconv.FormatBool(with.taskStates)},
	}
	rows, err := getRows(ctx, c, "/v1/allocations", q, func(w *wireAlloc) (allocRow, error) {
		if w.ID == "" || w.NodeID == "" {
			return allocRow{}, fmt.Errorf("an allocation of job %q lacks its ID or node", w.JobID)
		}
		return allocRow{Alloc: w.alloc(), createIndex: w.CreateIndex, rescheduled: w.rescheduled()}, nil
	})
	if nomad.Forbidden(err) {
		return nil, errNoNamespace
	}
	return rows, err
}

// allocsAmong returns the allocations in which a field has one of the UUIDs.
func (c *connection) allocsAmong(ctx context.Context, field string, ids []string, with parts) (rows []allocRow, err error) {
	for some := range slices.Chunk(ids, maxIDs) {
		found, err := c.allocsWhere(ctx, oneOf(field, some), with)
		if err != nil {
			return nil, err
		}
		rows = append(rows, found...)
	}
	return rows, nil
}

// oneOf returns a filter for the given UUIDs. It matches short
// prefixes to keep the URL small; a chance match only adds a row.
func oneOf(field string, ids []string) string {
	prefixes := lo.Map(ids, func(id string, _ int) string { return strings.Split(id, "-")[0] })
	return fmt.Sprintf(`%s matches "^(%s)"`, field, strings.Join(prefixes, "|"))
}

var special = regexp.MustCompile(`[^\w-]`)

// ofJobs returns a filter for the jobs' allocations that have not ended, or "" for none.
// Any character that could mean something to the filter becomes a wildcard.
func ofJobs(names []string) string {
	if len(names) == 0 {
		return ""
	}
	patterns := lo.Map(names, func(name string, _ int) string { return special.ReplaceAllString(name, ".") })
	filter := fmt.Sprintf(`JobID matches "^(%s)$" and %s`, strings.Join(patterns, "|"), notEnded)
	if len(url.QueryEscape(filter)) > maxFilter {
		return notEnded
	}
	return filter
}

// merge returns the rows of all lists, sorted by ID. A row of an earlier list wins.
func merge(lists ...[]allocRow) []allocRow {
	rows := slices.Concat(lists...)
	slices.SortStableFunc(rows, func(a, b allocRow) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(rows, func(a, b allocRow) bool { return a.ID == b.ID })
}
