package pool

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sourcegraph/conc/iter"

	"aws-ec2/plugin/plan"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
)

// nodeWriters is how many nodes are changed at once. Drains should begin close
// together, or work moves onto a node that is about to be drained.
const nodeWriters = 8

var errChanged = errors.New("its node has changed since the plan was made")

// members returns the members for which the plan has any of the given actions.
func (a *action) members(wanted func(plan.Action) bool) []*plan.Member {
	var members []*plan.Member
	for _, m := range a.last.Members {
		if wanted(m.Action) {
			members = append(members, m)
		}
	}
	return members
}

// changeNodes makes the plan's writes to Nomad. No failure stops the others.
func (a *action) changeNodes(ctx context.Context) {
	members := a.members(func(action plan.Action) bool { return action.Changes() && action != plan.Terminate })
	iter.Iterator[*plan.Member]{MaxGoroutines: nodeWriters}.ForEach(members, func(m **plan.Member) {
		a.record(*m, a.changeNode(ctx, *m))
	})
}

func (a *action) changeNode(ctx context.Context, m *plan.Member) error {
	if err := a.checked[m.Instance.ID]; err != nil && m.Action == plan.Drain {
		return fmt.Errorf("EC2 did not confirm that it may be terminated: %w", err)
	}
	if err := a.unchanged(ctx, m); err != nil {
		return err
	}
	switch m.Action {
	case plan.Restore:
		return a.restore(ctx, m.Node, m.Marker)
	case plan.Purge:
		return a.Cluster.Purge(ctx, m.Node.ID)
	default:
		return a.Cluster.Drain(ctx, m.Node.ID, m.Timeout, m.Marker)
	}
}

// unchanged reads a member's node afresh. An operator, or another copy of the
// plugin, may have got to it since the snapshot.
func (a *action) unchanged(ctx context.Context, m *plan.Member) error {
	now, err := a.Cluster.Node(ctx, m.Node.ID)
	if err == nil && (now == nil || !now.SameStanding(m.Node)) {
		return errChanged
	}
	return err
}

// restore undoes a drain. Its first write records that in the marker, so that a
// crash before the last is seen for what it is, and not as an operator's cordon.
func (a *action) restore(ctx context.Context, node *nomad.Node, marker nomad.Marker) error {
	// The meta of a drain that has ended is frozen, so it takes a new drain.
	reopen := !node.Draining() && node.Drain.Marker.Undone == ""
	if reopen {
		if err := a.Cluster.Drain(ctx, node.ID, 0, marker); err != nil {
			return err
		}
	}
	if reopen || node.Draining() {
		if err := a.Cluster.CancelDrain(ctx, node.ID, marker); err != nil {
			return err
		}
		// A drain that completed just before the cancel is fair game for another
		// copy of the plugin to terminate, and must take no work.
		now, err := a.Cluster.Node(ctx, node.ID)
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
	return a.Cluster.MarkEligible(ctx, node.ID)
}

// terminate ends the plan's instances, and reports whether EC2 denied any.
func (a *action) terminate(ctx context.Context) (denied bool) {
	members := a.members(func(action plan.Action) bool { return action == plan.Terminate })
	errs := a.recheck(ctx, members)
	var ids []string
	for _, m := range members {
		if errs[m.Instance.ID] == nil {
			ids = append(ids, m.Instance.ID)
		}
	}
	if len(ids) > 0 {
		for _, failure := range a.Cloud.Terminate(ctx, ids) {
			errs[failure.Instance] = &failure.Cause
			denied = a.noteDenial(failure) || denied
		}
	}
	for _, m := range members {
		err := errs[m.Instance.ID]
		if err == nil {
			a.memory.write(func(w *writes) { put(&w.terminated, m.Instance.ID, struct{}{}, time.Now()) })
		}
		a.record(m, err)
	}
	return denied
}

// recheck says which of the members may no longer be terminated. One fresh list
// of the nodes serves them all, and shows an instance that has joined after all.
func (a *action) recheck(ctx context.Context, members []*plan.Member) map[string]error {
	errs := map[string]error{}
	if len(members) == 0 {
		return errs
	}
	nodes, err := a.Cluster.Nodes(ctx, 0)
	nodeOf := scaleutils.NodesByInstance(nodes, a.seen.Instances)
	for _, m := range members {
		now := nodeOf[m.Instance.ID]
		switch {
		case err != nil:
			errs[m.Instance.ID] = err
		case (now == nil) != (m.Node == nil), now != nil && (now.ID != m.Node.ID || !now.SameStanding(m.Node)):
			errs[m.Instance.ID] = errChanged
		}
	}
	return errs
}

// record logs a step, and counts it if the goal's count depends on it.
func (a *action) record(m *plan.Member, err error) {
	a.log.step(m, err)
	removal := m.Reason == plan.Surplus && m.State != plan.Leaving && m.State != plan.Gone
	takeBack := m.Reason == plan.TakenBack && plan.Reason(m.Marker.Reason) == plan.Surplus
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case !removal && !takeBack:
	case err != nil:
		a.failures = append(a.failures, fmt.Errorf("%s %s: %w", m.Action, m.Instance.ID, err))
	case removal && m.Successor != nil && m.Successor.Reason == plan.Surplus && m.Successor.State != plan.Leaving:
		// A pair counts once.
	case removal:
		a.removed++
	default:
		a.added++
	}
}
