package pool

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
)

// listingLife is how old a listing may be for a look that ends in no write. It outlasts
// the agent's default interval, so that such looks share the listings of Status.
const listingLife = 15 * time.Second

// pressedWait outlasts the time after which one slow job is given up on, so that the others are known.
const pressedWait = 3 * time.Second

// observation is what a pass has read, and how much it is to read.
type observation struct {
	seen *roster.Snapshot
	// fresh is true once the pass has read EC2 itself. It does that once, so that every
	// zone gets one template version.
	fresh bool
	// listed is when its own last listing came.
	listed time.Time
	// allWork has it read the whole cluster's work, and noAllWork forbids that.
	allWork, noAllWork bool
	// triedWorkOn is true once it has asked for the work of single nodes.
	triedWorkOn bool
	triedTypes  bool
	holdsRoom   bool
	// allocsRead counts those of the whole cluster, and allocsWatched those that removals needed.
	allocsRead, allocsWatched int
}

// observe reads Nomad afresh, and beside it EC2 as far as that is needed.
func (a *pass) observe(ctx context.Context, fresh bool) error {
	seen := new(lo.FromPtr(a.seen))
	seen.Work, seen.WorkFault, a.triedWorkOn = nil, "", false
	seen.Protectors, seen.Jobs = nil, nil
	var backendErr error
	var reads conc.WaitGroup
	reads.Go(func() { backendErr = a.observeBackend(ctx, fresh, seen) })
	// A notice makes do with any earlier read of a load balancer.
	reads.Go(func() {
		seen.TargetGroups = a.observeTargetGroups(ctx, a.spec.TargetGroups, lo.Ternary(a.goal.NoticesOnly, time.Time{}, time.Now().Add(-statusSharing)))
	})
	protectors, nomadErr := a.observeNomad(ctx, seen)
	reads.Wait()
	if seen.Work != nil && backendErr == nil {
		protectors = a.finishProtectors(ctx, protectors, seen, 0)
		seen.Protectors, seen.Jobs = protectors.protectors, protectors.jobs
	}
	if a.seen = seen; backendErr == nil && nomadErr == nil && !a.spec.DryRun {
		a.memory.changeGroup(func(w *groupWrites) { w.inherit(seen.Nodes, time.Now()) })
	}
	return cmp.Or(backendErr, nomadErr)
}

func (a *pass) observeBackend(ctx context.Context, fresh bool, seen *roster.Snapshot) error {
	now := time.Now()
	switch {
	case a.fresh:
		return nil
	case a.goal.NoticesOnly:
		// A notice waits for no listing. What the pool has done since the last is in its memory.
		seen.Instances = a.instances.last()
		a.observeSettings(ctx, a.spec, freshness{settings: now.Add(-settingsLife)}, seen)
		a.observeVersions(ctx, a.spec, seen)
		return nil
	case !fresh:
		return a.backend(a.spec).observe(ctx, freshness{listing: now.Add(-listingLife)}, seen)
	}
	// Only what may launch needs the template and the subnets anew.
	f := freshness{listing: now, settings: lo.Ternary(a.goal == plan.Goal{}, time.Time{}, now), launching: a.goal.Count > a.memory.lastCount()}
	err := a.backend(a.spec).observe(ctx, f, seen)
	a.fresh, a.listed = err == nil, time.Now()
	return err
}

// relist replaces a listing that has aged while something else was slow.
func (a *pass) relist(ctx context.Context) error {
	err := a.backend(a.spec).relist(ctx, a.seen)
	a.listed = time.Now()
	return err
}

// observeNomad fails only if the nodes cannot be read.
func (a *pass) observeNomad(ctx context.Context, seen *roster.Snapshot) (protectors protectorsReading, err error) {
	if a.allWork {
		if err = a.acquireRoom(ctx); err == nil {
			protectors, err = a.readProtectors(ctx, 0)
		}
		if err == nil {
			seen.Nodes, seen.Work, err = a.shared.clients().Cluster.Work(ctx)
		}
		if err == nil {
			a.allocsRead = len(seen.Work.Allocs)
			return protectors, nil
		}
		seen.WorkFault = err.Error()
	}
	seen.Nodes, err = a.shared.clients().Cluster.Nodes(ctx, 0)
	return protectors, err
}

// observeWorkOn reads the work of the nodes that a plan asks for. If a launch or a doomed
// node waits behind that, it gets only a moment.
func (a *pass) observeWorkOn(ctx context.Context, decided *plan.Plan) {
	pressed := len(decided.Launches) > 0 || slices.ContainsFunc(decided.Steps, func(s *plan.Step) bool { return s.Doomed && s.State != roster.Leaving })
	ctx, cancel := context.WithTimeout(ctx, lo.Ternary(pressed, pressedWait, passTimeout))
	defer cancel()
	var err error
	a.triedWorkOn = true
	if a.seen.Work, err = a.shared.clients().Cluster.WorkOn(ctx, decided.NeedsWorkOn); err != nil {
		a.seen.WorkFault = err.Error()
	} else {
		a.allocsWatched = len(a.seen.Work.Allocs)
	}
	if !pressed {
		// Status keeps them up to date. This waits for its first reading.
		a.followProtectors(ctx, new(*a.seen), time.Now().Add(-protectorsLife))
	}
}

// acquireRoom keeps other pools from the cluster's room. A dry run spends none.
func (a *pass) acquireRoom(ctx context.Context) error {
	if a.holdsRoom || a.spec.DryRun {
		return nil
	}
	err := a.shared.room.Acquire(ctx, 1)
	a.holdsRoom = err == nil
	return err
}

func (a *pass) releaseRoom() {
	if a.holdsRoom {
		a.holdsRoom = false
		a.shared.room.Release(1)
	}
}
