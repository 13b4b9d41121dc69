package fit

import (
	"slices"

	"aws-ec2/scaleutils/nomad"
)

// Replace adds a successor of the shape, lets waiting work take its share of the successor,
// and then removes the node as Remove does.
func (r *Room) Replace(nodeID string, by *Shape, t Terms) *Obstacle {
	return r.settle(r.tryReplacing(nodeID, by, t))
}

// CanReplace returns what Replace would return, and leaves the room as it is.
func (r *Room) CanReplace(nodeID string, by *Shape, t Terms) *Obstacle {
	restore := r.checkpoint()
	defer restore()
	return r.tryReplacing(nodeID, by, t)
}

// tryReplacing is Replace in a trial, which the caller has to end.
func (r *Room) tryReplacing(nodeID string, by *Shape, t Terms) *Obstacle {
	h := r.hosts[nodeID]
	if h != nil && !h.removed {
		successor := addSuccessor(r, by)
		gotNothing := func(id nomad.TaskGroupID) bool {
			return !slices.ContainsFunc(successor.incoming, func(m *mover) bool { return m.alloc.Group == id })
		}
		for _, m := range r.waiting {
			if m.at == nil && slices.Contains(t.TooShort, m.alloc.Group) && gotNothing(m.alloc.Group) {
				return explain(r, m)
			}
		}
		// A task group stays in the backlog only if the successor took one of its allocations.
		t.Backlog = slices.DeleteFunc(slices.Clone(t.Backlog), gotNothing)
	}
	return r.tryRemoving([]string{nodeID}, t)
}

// addSuccessor adds a new node, and places the waiting work that fits it. That work comes first
// because Nomad retries it as soon as the node joins, before any drain begins.
func addSuccessor(r *Room, shape *Shape) *host {
	successor := r.newHost(shape)
	r.trial.touch(successor)
	countOpen(r, 1)
	r.successors = append(r.successors, successor)
	r.trial.onRollBack(func() { r.successors = r.successors[:len(r.successors)-1] })
	for _, m := range r.waiting {
		if m.at == nil && m.fits(successor) {
			r.place(m)
		}
	}
	return successor
}

// Unsuited says which of a node's work could not run on a node of the shape, however large that node were.
func (r *Room) Unsuited(nodeID string, by *Shape) *Obstacle {
	for _, m := range r.movers(r.hosts[nodeID], Terms{}) {
		failed := m.firstKnownFailure(r.prototype(by))
		if failed >= 0 {
			rule := m.rules[failed]
			return m.obstacle(rule.kind, "needs "+rule.needs+", which a new "+by.Type+" does not have")
		}
	}
	return nil
}
