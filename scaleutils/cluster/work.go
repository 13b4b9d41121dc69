package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/sourcegraph/conc/pool"

	"aws-ec2/scaleutils/nomad"
)

// reading is what the lists say, before any job is read.
type reading struct {
	nodes []*nomad.Node
	rows  []allocRow
	evals evaluations
	work  nomad.Work
	// protectors are nil unless they were asked for.
	protectors *nomad.Protectors
}

// Work reads the nodes and all that runs on them, afresh.
func (v *View) Work(ctx context.Context) ([]*nomad.Node, *nomad.Work, error) {
	r, err := v.readWhole(ctx, v.listSideBySide)
	if err != nil {
		return nil, nil, err
	}
	return r.nodes, &r.work, nil
}

// WorkAndProtectors is Work and Protectors, for less than the two cost. The nodes are read after the protectors.
func (v *View) WorkAndProtectors(ctx context.Context) ([]*nomad.Node, *nomad.Work, *nomad.Protectors, error) {
	r, err := v.readWhole(ctx, v.listWithProtectors)
	if err != nil {
		return nil, nil, nil, err
	}
	return r.nodes, &r.work, r.protectors, nil
}

// readWhole has list read the nodes and the allocations, and then reads the rest.
func (v *View) readWhole(ctx context.Context, list func(context.Context, *reading) error) (*reading, error) {
	if err := v.workTurn.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("nomad: wait for another read of the allocations: %w", err)
	}
	defer v.workTurn.Release(1)

	r := &reading{}
	err := v.withAccess(ctx, r, func(ctx context.Context) error {
		if err := list(ctx, r); err != nil {
			return err
		}
		return v.readRest(ctx, r)
	})
	err = lo.CoalesceOrEmpty(err, ctx.Err())
	if err != nil || r.work.Hidden != "" {
		// A token can gain rights without any allocation changing.
		v.allocs, v.verdicts = allocList{}, nil
	}
	if err != nil {
		return nil, err
	}
	v.lastScheduler = r.work.Scheduler
	return r, nil
}

// WorkOn reads what the removal of some nodes depends on: their allocations, and the
// rest of any service that has yet to leave them. Its cost does not grow with the cluster.
// The nodes must have been read first: one that was seen draining can gain no allocation
// that this reading misses. Jobs that there was no time for are Unread.
func (v *View) WorkOn(ctx context.Context, nodes []*nomad.Node) (*nomad.Work, error) {
	r := reading{nodes: nodes, work: nomad.Work{Only: lo.SliceToMap(nodes, func(n *nomad.Node) (string, bool) { return n.ID, true })}}
	err := v.withAccess(ctx, &r, func(ctx context.Context) (err error) {
		if r.rows, err = v.allocsOn(ctx, nodes, false); err != nil {
			return err
		}
		if slices.ContainsFunc(r.rows, func(a allocRow) bool { return a.Migrating && a.Next == "" && a.JobType == nomad.Batch }) {
			r.evals, err = v.readEvals(ctx, false)
		}
		if err == nil {
			v.readDetails(ctx, &r)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &r.work, nil
}

// withAccess runs a read beside the probes that tell whether it showed everything.
func (v *View) withAccess(ctx context.Context, r *reading, read func(context.Context) error) error {
	var hidden string
	reads := pool.New().WithContext(ctx).WithCancelOnError().WithFirstError()
	reads.Go(func(ctx context.Context) (err error) {
		hidden, err = v.hidden(ctx)
		return err
	})
	reads.Go(func(ctx context.Context) error {
		err := read(ctx)
		if errors.Is(err, errNoNamespace) {
			r.work.Hidden, err = noWildcard, nil
		}
		return err
	})
	err := reads.Wait()
	r.work.Hidden = lo.CoalesceOrEmpty(r.work.Hidden, hidden)
	return err
}

func (v *View) listSideBySide(ctx context.Context, r *reading) error {
	var allocsErr error
	reads := pool.New().WithContext(ctx).WithCancelOnError().WithFirstError()
	reads.Go(func(ctx context.Context) (err error) {
		r.nodes, err = v.Nodes(ctx, 0)
		return err
	})
	reads.Go(func(ctx context.Context) error {
		r.work.Scheduler = v.scheduler(ctx)
		allocsErr = v.listAllocs(ctx)
		return nil
	})
	err := reads.Wait()
	return lo.CoalesceOrEmpty(err, allocsErr)
}

// listWithProtectors reads the nodes last. A node that is up after its protected work
// was seen to be over has then not merely lost that work.
func (v *View) listWithProtectors(ctx context.Context, r *reading) (err error) {
	r.work.Scheduler = v.scheduler(ctx)
	allocsErr := v.listAllocs(ctx)
	if allocsErr == nil {
		r.protectors, allocsErr = v.protectorsAmong(ctx, v.allocs.rows)
	}
	switch {
	case errors.Is(allocsErr, errNoNamespace):
		r.protectors = &nomad.Protectors{}
	case allocsErr != nil:
		return allocsErr
	}
	r.nodes, err = v.Nodes(ctx, 0)
	return lo.CoalesceOrEmpty(err, allocsErr)
}

func (v *View) readRest(ctx context.Context, r *reading) error {
	// The nodes that are leaving are read again, now that they are known to be.
	leaving, err := v.allocsOn(ctx, lo.Filter(r.nodes, func(n *nomad.Node, _ int) bool {
		_, ours := n.Removal()
		return ours && n.Status != nomad.NodeDown
	}), true)
	if err != nil {
		return err
	}
	// Nomad records that work is blocked before it stops the allocation that has
	// no place, so a stranded allocation above has its evaluation below.
	v.delaysHideWork = delaysHideWork(r.nodes)
	if r.evals, err = v.readEvals(ctx, v.delaysHideWork); err == nil {
		r.rows, r.work.Index = merge(leaving, v.allocs.rows), v.allocs.index
		v.readDetails(ctx, r)
	}
	return err
}

// readDetails adds the jobs, deployments and volumes. What it cannot read marks the
// jobs that depend on it as Unread.
func (f *fetcher) readDetails(ctx context.Context, r *reading) {
	r.work.Unread = map[nomad.JobID]string{}
	f.readJobs(ctx, r)
	f.readDeployments(ctx, r)
	own := f.readOwnGroups(ctx, r)
	r.work.Allocs = lo.Map(r.rows, func(row allocRow, _ int) *nomad.Alloc {
		if group := own[row.ID]; group != nil {
			return group.describe(row)
		}
		return row.Alloc
	})
	f.readQueue(ctx, r)
	f.readVolumes(ctx, r, own)
}

// whole reports whether the reading is of the whole cluster.
func (r *reading) whole() bool { return r.work.Only == nil }

// scheduler returns how that is set up. This only steers estimates, so without an answer it is Nomad's default.
func (c *connection) scheduler(ctx context.Context) nomad.Scheduler {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	reply, _, _ := get[api.SchedulerConfigurationResponse](ctx, c, "/v1/operator/scheduler/configuration", api.QueryOptions{})
	config := lo.FromPtr(reply.SchedulerConfig)
	return nomad.Scheduler{
		Spread:          config.SchedulerAlgorithm == api.SchedulerAlgorithmSpread,
		ServicesPreempt: config.PreemptionConfig.ServiceSchedulerEnabled,
		BatchPreempts:   config.PreemptionConfig.BatchSchedulerEnabled,
	}
}

// RanOn returns, for each of the nodes, the last batch allocation that began after the node's
// index and has ended, as it was while it ran. A short job can come and go between two readings.
func (v *View) RanOn(ctx context.Context, since map[string]uint64) (*nomad.Work, error) {
	r := reading{work: nomad.Work{Only: map[string]bool{}, Unread: map[nomad.JobID]string{}}}
	if len(since) == 0 {
		return &r.work, nil
	}
	// Beyond that many, the IDs would make a URL that a proxy may refuse.
	filter := `ClientStatus matches "^(complete|failed)$" and Job.Type == "batch"`
	if len(since) <= maxIDs {
		filter = oneOf("NodeID", slices.Sorted(slices.Values(lo.Keys(since)))) + " and " + filter
	}
	rows, err := v.allocsWhere(ctx, filter, parts{resources: true})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(rows, func(a, b allocRow) int {
		return cmp.Or(cmp.Compare(b.createIndex, a.createIndex), cmp.Compare(a.ID, b.ID))
	})
	for _, row := range lo.UniqBy(rows, func(row allocRow) string { return row.Node }) {
		if index, asked := since[row.Node]; asked && row.createIndex > index {
			row.Status, row.Stopping, row.Next = nomad.AllocRunning, false, ""
			r.rows, r.work.Allocs = append(r.rows, row), append(r.work.Allocs, row.Alloc)
		}
	}
	v.readJobs(ctx, &r)
	return &r.work, nil
}
