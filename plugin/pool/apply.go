package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
)

// nodeWriters is how many nodes are changed at once. Drains should begin close
// together, or work moves onto a node that is about to be drained.
const nodeWriters = 8

var errChanged = errors.New("its node has changed since the plan was made")

// steps returns those of the plan that have any of the given actions.
func (a *pass) steps(actions ...removal.Action) []*plan.Step {
	return slices.DeleteFunc(slices.Clone(a.last.Steps), func(s *plan.Step) bool { return !slices.Contains(actions, s.Action) })
}

// changeNodes makes the plan's writes to Nomad. No failure stops the others.
func (a *pass) changeNodes(ctx context.Context) {
	steps := a.steps(removal.Deregister, removal.Drain, removal.Redrain, removal.Restore, removal.Purge)
	clear(a.unwritten)
	iter.Iterator[*plan.Step]{MaxGoroutines: nodeWriters}.ForEach(steps, func(s **plan.Step) {
		a.record(*s, a.changeNode(ctx, *s))
	})
	for _, s := range a.steps(removal.Keep, removal.Replace) {
		if err := a.writeRecord(ctx, s); err != nil {
			a.log.once(a.log.Warn, cloud.AsError(err).Code, "cannot tag instances", "error", err)
		}
	}
}

func (a *pass) changeNode(ctx context.Context, s *plan.Step) error {
	if err := a.unchanged(ctx, s); err != nil {
		return err
	}
	switch s.Action {
	case removal.Deregister:
		return a.cordon(ctx, s)
	case removal.Restore:
		var err error
		if !s.Deregistering {
			err = a.restore(ctx, s.Node, s.Marker)
		} else if !s.Marker.Cordoned {
			err = a.shared.clients().Cluster.MarkEligible(ctx, s.Node.ID)
		}
		// The tag comes last, as it owns the cordon.
		if err != nil {
			return err
		}
		return a.writeRecord(ctx, s)
	case removal.Purge:
		return a.shared.clients().Cluster.Purge(ctx, s.Node.ID)
	default:
		return a.shared.clients().Cluster.Drain(ctx, s.Node.ID, s.Timeout, s.Marker)
	}
}

// cordon begins a removal that has no drain yet to carry its marker. The tag comes first, so
// that a crash leaves no cordon without an owner.
func (a *pass) cordon(ctx context.Context, s *plan.Step) error {
	if err := a.writeRecord(ctx, s); err != nil || s.Marker.Cordoned {
		return err
	}
	if err := a.unchanged(ctx, s); err != nil {
		return err
	}
	return a.shared.clients().Cluster.Cordon(ctx, s.Node.ID)
}

// unchanged reads the step's node afresh. An operator, or another copy of the
// plugin, may have got to it since the snapshot.
func (a *pass) unchanged(ctx context.Context, s *plan.Step) error {
	now, err := a.shared.clients().Cluster.Node(ctx, s.Node.ID)
	if err == nil && (now == nil || !now.SameStanding(s.Node)) {
		return errChanged
	}
	return err
}

// restore undoes a drain. Its first write records that in the marker, so that a
// crash before the last is seen for what it is, and not as an operator's cordon.
func (a *pass) restore(ctx context.Context, node *nomad.Node, marker nomad.Marker) error {
	// The meta of a drain that has ended is frozen, so it takes a new drain.
	reopen := !node.Draining() && node.Drain.Marker.Undone == ""
	if reopen {
		if err := a.shared.clients().Cluster.Drain(ctx, node.ID, 0, marker); err != nil {
			return err
		}
	}
	if reopen || node.Draining() {
		if err := a.shared.clients().Cluster.CancelDrain(ctx, node.ID, marker); err != nil {
			return err
		}
		// A drain that completed just before the cancel may be terminated by
		// another copy of the plugin, so its node must take no work.
		now, err := a.shared.clients().Cluster.Node(ctx, node.ID)
		if err != nil {
			return err
		}
		if now == nil || now.Drain.Marker.Undone == "" || now.Drain.Superseded {
			return errChanged
		}
	}
	if marker.Cordoned {
		return nil
	}
	return a.shared.clients().Cluster.MarkEligible(ctx, node.ID)
}

// terminate ends the plan's instances, and reports whether EC2 denied any.
func (a *pass) terminate(ctx context.Context) (denied bool) {
	steps := a.steps(removal.Terminate)
	errs := a.recheck(ctx, steps)
	if cleared := lo.Filter(steps, func(s *plan.Step, _ int) bool { return errs[s.ID()] == nil }); len(cleared) > 0 {
		failures := a.backend(a.spec).terminate(ctx, cleared)
		for _, failure := range failures {
			errs[failure.Instance] = &failure.Cause
			denied = a.noteDenial(failure) || denied
		}
		a.memory.noteTerminating(slices.ContainsFunc(failures, func(f cloud.Failure) bool { return !f.Cause.Denies() }))
	}
	for _, s := range steps {
		a.record(s, errs[s.ID()])
	}
	return denied
}

// recheck says which of the steps may no longer be terminated. One fresh list
// of the nodes serves them all, and shows an instance that has joined after all.
func (a *pass) recheck(ctx context.Context, steps []*plan.Step) map[string]error {
	errs := map[string]error{}
	if len(steps) == 0 {
		return errs
	}
	nodes, err := a.shared.clients().Cluster.Nodes(ctx, 0)
	nodeOf := scaleutils.NodesByInstance(nodes, a.seen.Instances)
	for _, s := range steps {
		now := nodeOf[s.ID()]
		switch {
		case err != nil:
			errs[s.ID()] = err
		case (now == nil) != (s.Node == nil), now != nil && (now.ID != s.Node.ID || now.Unread != "" || !now.SameStanding(s.Node)):
			errs[s.ID()] = errChanged
		}
	}
	return errs
}

func (a *pass) record(s *plan.Step, err error) {
	if !errors.Is(err, errChanged) {
		a.vitals.count(string(s.Action), s.Reason, 1, err != nil)
	}
	if a.log.step(s, err); err != nil {
		err = fmt.Errorf("%s %s: %w", s.Action, s.ID(), err)
	}
	a.note(s.Effect, err)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unwritten[s] = err != nil
}
