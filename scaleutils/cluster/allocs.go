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
	// ended is a filter for the allocations that a client has reported as over.
	ended = `ClientStatus matches "^(complete|failed)$"`
	// notEnded is a filter for the rest. It includes lost allocations, which may run on where Nomad cannot see them.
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

// allocRow is an allocation, with the facts about it that only this package needs.
type allocRow struct {
	*nomad.Alloc
	createIndex uint64
	// onLeaving is true if the allocation is on a node that is being removed.
	onLeaving bool
	// rescheduled is true if the allocation has failed, and has or will get a replacement.
	rescheduled bool
}

// listAllocs brings v.allocs up to date.
func (v *View) listAllocs(ctx context.Context) error {
	index, err := v.tableIndex(ctx, "/v1/allocations")
	if nomad.Forbidden(err) {
		return errNoNamespace
	}
	if err != nil {
		return err
	}
	if index != 0 && index == v.allocs.index {
		return nil
	}
	v.allocs = allocList{} // The old rows need not stay in memory beside the new.
	rows, err := v.allocsWhere(ctx, notEnded, parts{resources: true})
	if err != nil {
		return err
	}
	v.allocs = allocList{index, merge(rows)}
	return nil
}

// allocsOn returns every allocation of the nodes, the replacements of those that were drained or rescheduled,
// and the other allocations of each service that has yet to move or to land. It makes up to three requests,
// and one more for every 400 nodes or moves.
//
// Allocations on other nodes come with their resources only on request, as only the fit check needs those.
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
		recentlyRescheduled := a.rescheduled && time.Since(a.Modified) < rescheduleLife
		return a.Next, a.Next != "" && (a.Migrating || recentlyRescheduled)
	})
	next, err := c.allocsAmong(ctx, "ID", nextIDs, parts{resources: resources})
	if err != nil {
		return nil, err
	}
	running := lo.SliceToMap(next, func(a allocRow) (string, bool) { return a.ID, a.Status == nomad.AllocRunning })
	movingServices := lo.FilterMap(own, func(a allocRow, _ int) (string, bool) {
		notLanded := a.Migrating && !running[a.Next]
		return a.Group.Job.Name, a.JobType == nomad.Service && (a.Wanted() || notLanded)
	})
	peers, err := c.allocsWhere(ctx, ofJobs(lo.Uniq(movingServices)), parts{resources: resources})
	return merge(own, next, peers), err
}

// parts are the parts of an allocation that Nomad lists only on request.
type parts struct{ resources, taskStates bool }

// allocsWhere lists the allocations that pass a filter, in all namespaces. An empty filter selects none.
func (c *connection) allocsWhere(ctx context.Context, filter string, with parts) ([]allocRow, error) {
	if filter == "" {
		return nil, nil
	}
	q := api.QueryOptions{
		Namespace: api.AllNamespacesNamespace,
		Filter:    filter,
		Params: map[string]string{
			"resources":   strconv.FormatBool(with.resources),
			"task_states": strconv.FormatBool(with.taskStates),
		},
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
func (c *connection) allocsAmong(ctx context.Context, field string, ids []string, with parts) ([]allocRow, error) {
	var rows []allocRow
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

// special matches each character that could mean something to a filter.
var special = regexp.MustCompile(`[^\w-]`)

// ofJobs returns a filter for the jobs' allocations that have not ended, or "" if there are no jobs.
// The filter may select more: a special character becomes a wildcard, and too long a list selects every job.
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
