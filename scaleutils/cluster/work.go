package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/sourcegraph/conc/pool"

	"aws-ec2/scaleutils/nomad"
)

// reading is one read of the cluster in progress. The lists come first, and work is then built from them.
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

// WorkAndProtectors returns what Work and Protectors do, at less cost than two calls.
// The nodes are read after the protectors.
func (v *View) WorkAndProtectors(ctx context.Context) ([]*nomad.Node, *nomad.Work, *nomad.Protectors, error) {
	r, err := v.readWhole(ctx, v.listWithProtectors)
	if err != nil {
		return nil, nil, nil, err
	}
	return r.nodes, &r.work, r.protectors, nil
}

// readWhole reads the whole cluster. It calls list for the nodes and the allocations, and then reads the rest.
func (v *View) readWhole(ctx context.Context, list func(context.Context, *reading) error) (*reading, error) {
	if err := takeTurn(ctx, v.workTurn, "allocations"); err != nil {
		return nil, err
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
		// A token can gain rights without any allocation changing, so the next reading must not reuse this one.
		v.allocs = allocList{}
		v.verdicts = nil
	}
	if err != nil {
		return nil, err
	}
	v.lastScheduler = r.work.Scheduler
	return r, nil
}

// WorkOn reads what the removal of some nodes depends on: their allocations, and the
// rest of any service that has yet to leave them. Its cost does not grow with the cluster.
// The nodes must have been read first: a node that was seen draining can gain no allocation
// that this reading misses. Jobs that there was no time for are Unread.
func (v *View) WorkOn(ctx context.Context, nodes []*nomad.Node) (*nomad.Work, error) {
	only := lo.SliceToMap(nodes, func(n *nomad.Node) (string, bool) { return n.ID, true })
	r := reading{nodes: nodes, work: nomad.Work{Only: only}}
	err := v.withAccess(ctx, &r, func(ctx context.Context) (err error) {
		r.rows, err = v.allocsOn(ctx, nodes, false)
		if err != nil {
			return err
		}
		// Only the evaluations show whether drained batch work waits for a place.
		unreplacedBatch := func(a allocRow) bool { return a.Migrating && a.Next == "" && a.JobType == nomad.Batch }
		if slices.ContainsFunc(r.rows, unreplacedBatch) {
			r.evals, err = v.readEvals(ctx, false)
			if err != nil {
				return err
			}
		}
		v.readDetails(ctx, &r)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &r.work, nil
}

// withAccess runs a read, and at the same time probes whether the token can see all work. It sets Work.Hidden.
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
			r.work.Hidden = noWildcard
			return nil
		}
		return err
	})
	err := reads.Wait()
	r.work.Hidden = lo.CoalesceOrEmpty(r.work.Hidden, hidden)
	return err
}

// listSideBySide reads the nodes and the allocations at the same time. A failure to list the allocations
// does not cancel the read of the nodes, which a token that may read no namespace still needs.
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

// listWithProtectors reads the nodes last. If a node is up after its protected work was seen
// to be over, then that work has really ended, and was not just lost with the node.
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

// readRest reads all that follows from the lists of nodes and allocations.
func (v *View) readRest(ctx context.Context, r *reading) error {
	// The list of allocations lacks the finished ones and the task states, which a removal needs.
	// So the allocations of the leaving nodes are read again.
	leavingNodes := lo.Filter(r.nodes, func(n *nomad.Node, _ int) bool {
		_, ours := n.Removal()
		return ours && n.Status != nomad.NodeDown
	})
	leaving, err := v.allocsOn(ctx, leavingNodes, true)
	if err != nil {
		return err
	}
	// The evaluations are read after the allocations. Nomad records that work is blocked before it stops
	// the allocation that has no place, so each such allocation that was read has its evaluation by now.
	v.delaysHideWork = delaysHideWork(r.nodes)
	r.evals, err = v.readEvals(ctx, v.delaysHideWork)
	if err != nil {
		return err
	}
	r.rows = merge(leaving, v.allocs.rows)
	r.work.Index = v.allocs.index
	v.readDetails(ctx, r)
	return nil
}

// readDetails adds the jobs, deployments, queue and volumes. If something cannot be read,
// the jobs that depend on it are marked as Unread.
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

// scheduler returns how Nomad's scheduler is set up. The answer only steers estimates,
// so if Nomad gives none, its defaults are assumed.
func (c *connection) scheduler(ctx context.Context) nomad.Scheduler {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	const path = "/v1/operator/scheduler/configuration"
	reply, _, _ := get[api.SchedulerConfigurationResponse](ctx, c, path, api.QueryOptions{})
	config := lo.FromPtr(reply.SchedulerConfig)
	return nomad.Scheduler{
		Spread:          config.SchedulerAlgorithm == api.SchedulerAlgorithmSpread,
		ServicesPreempt: config.PreemptionConfig.ServiceSchedulerEnabled,
		BatchPreempts:   config.PreemptionConfig.BatchSchedulerEnabled,
	}
}

// RanOn returns, for each node in since, the last batch allocation that began after the given index and has
// ended. It shows the allocation as if it still ran. A short job can come and go between two calls of Work.
func (v *View) RanOn(ctx context.Context, since map[string]uint64) (*nomad.Work, error) {
	r := reading{work: nomad.Work{Only: map[string]bool{}, Unread: map[nomad.JobID]string{}}}
	if len(since) == 0 {
		return &r.work, nil
	}
	filter := ended + ` and Job.Type == "batch"`
	// More IDs than maxIDs would make a URL that a proxy may refuse.
	if len(since) <= maxIDs {
		filter = oneOf("NodeID", sortedKeys(since)) + " and " + filter
	}
	rows, err := v.allocsWhere(ctx, filter, parts{resources: true})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(rows, func(a, b allocRow) int {
		return cmp.Or(cmp.Compare(b.createIndex, a.createIndex), cmp.Compare(a.ID, b.ID))
	})
	for _, row := range lo.UniqBy(rows, func(row allocRow) string { return row.Node }) {
		index, asked := since[row.Node]
		if asked && row.createIndex > index {
			row.Status = nomad.AllocRunning
			row.Stopping = false
			row.Next = ""
			r.rows = append(r.rows, row)
			r.work.Allocs = append(r.work.Allocs, row.Alloc)
		}
	}
	v.readJobs(ctx, &r)
	return &r.work, nil
}
