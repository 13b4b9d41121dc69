package fit

import (
	"slices"

	"aws-ec2/scaleutils/nomad"
)

// Replace is Remove after a node of the shape has joined, and work that waits for a
// place has taken its share of that.
func (r *Room) Replace(nodeID string, by *Shape, t Terms) *Obstacle {
	return r.settle(r.tryReplacing(nodeID, by, t))
}

// CanReplace says what Replace would, and leaves the room as it is.
func (r *Room) CanReplace(nodeID string, by *Shape, t Terms) *Obstacle {
	defer r.rehearse()()
	return r.tryReplacing(nodeID, by, t)
}

func (r *Room) tryReplacing(nodeID string, by *Shape, t Terms) *Obstacle {
	if h := r.hosts[nodeID]; h != nil && !h.removed {
		successor := r.addSuccessor(by)
		t.Backlog = slices.DeleteFunc(slices.Clone(t.Backlog), func(id nomad.GroupID) bool {
			return !slices.ContainsFunc(successor.incoming, func(m *mover) bool { return m.alloc.Group == id })
		})
	}
	return r.tryRemoving([]string{nodeID}, t)
}

// addSuccessor lets work that waits get to the node first, as Nomad wakes that work
// when the node joins, before any drain.
func (r *Room) addSuccessor(shape *Shape) *host {
	successor := r.newHost(shape)
	r.trial.touch(successor)
	r.countOpen(1)
	r.successors = append(r.successors, successor)
	r.trial.onRollBack(func() { r.successors = r.successors[:len(r.successors)-1] })
	for _, m := range r.waiting {
		if m.at == nil && m.fits(successor) {
			r.place(m)
		}
	}
	return successor
}

// Unsuited says which of a node's work could not run on a node of the shape, however much room that had.
func (r *Room) Unsuited(nodeID string, by *Shape) *Obstacle {
	for _, m := range r.movers(r.hosts[nodeID], Terms{}) {
		if failed := m.firstKnownFailure(r.empty(by)); failed >= 0 {
			return m.obstacle(m.rules[failed].kind, "needs "+m.rules[failed].needs+", which a new "+by.Type+" does not have")
		}
	}
	return nil
}
