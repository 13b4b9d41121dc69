// Package fit imitates Nomad's scheduler. A Room tells whether the work on a node would find a place
// on the nodes that stay. A Queue tells which new nodes would take the work that waits.
//
// Both use Nomad's rules and its score, and like Nomad they compare only the first few nodes that fit.
// Nomad's order is random, so a tight packing is tried in several orders: replay.go does that for drains,
// and rehearsal.go for new nodes.
//
// The package does no I/O, and the same input always gives the same answer. It knows nothing of pools
// or of AWS. Of this module, it may import only scaleutils/nomad and words.
package fit

import (
	"cmp"
	"slices"

	"aws-ec2/scaleutils/nomad"
)

// ObstacleKind is the class of an obstacle.
type ObstacleKind string

// The kinds of obstacle.
const (
	// NoRoom means that the nodes which suit an allocation are too full for it.
	NoRoom ObstacleKind = "no-room"
	// NoMatch means that no other node suits an allocation, however empty.
	NoMatch ObstacleKind = "no-match"
	// Unjudged means that the answer depends on something that is not known.
	Unjudged ObstacleKind = "unjudged"
)

// Obstacle is why work has no place, and so why its node has to stay.
type Obstacle struct {
	Kind ObstacleKind
	// Detail is the evidence, in one line.
	Detail string
}

// Terms are how a node is drained.
type Terms struct {
	// LetBatchFinish means that batch work stays until it ends, and so needs no
	// new place.
	LetBatchFinish bool
	// Replaced means that the node has a successor. The pool keeps its size, so work
	// that was queued before may stay queued.
	Replaced bool
	// Backlog are task groups that were an allocation short until the successor took one.
	// One allocation of each may go without a place, which leaves the group as it was.
	Backlog []nomad.TaskGroupID
	// TooShort are task groups that Nomad's drainer will not move until a successor has taken a queued allocation.
	TooShort []nomad.TaskGroupID
	// Abandoned are the IDs of allocations whose volume an operator has given up. They need no place.
	Abandoned []string
}

// Move is where an allocation is expected to go.
type Move struct {
	Alloc *nomad.Alloc
	// To is a node ID, or "" for a node that Replace added.
	To string
}

// Room is the free space of a cluster, less what the removals so far have used.
// It is not safe for concurrent use.
type Room struct {
	ruleBuilder
	// hosts holds every existing node by ID.
	hosts map[string]*host
	// targets are the nodes that took work at the start, shuffled once.
	targets []*host
	// successors are the nodes that Replace has added.
	successors []*host
	// open counts the targets and successors that still take work.
	open int
	// waiting is the work that had to move, or was queued, and found no place.
	waiting []*mover
	// moved is the work that the latest removals have placed, in order.
	moved []*mover
	// spare are the allocations for which each removal has to leave a place. They take no room between removals.
	spare []*mover
	// replays and failures count the replays that passed and that failed.
	replays, failures int

	// demands, indexes, tallies and prototypes are built on first use.
	demands    map[demandID]*demand
	indexes    map[string]*index
	tallies    map[tallyID]*tally
	prototypes map[*Shape]*host
	// added counts the hosts that newHost has made, and so gives each its serial number.
	added int
	trial trial
}

// New returns the room on those nodes that take work. Work that is on its way
// off a draining node, or is queued, has taken its share already if it fits.
// Neither nodes nor work is ever changed.
func New(nodes []*nomad.Node, work *nomad.Work) *Room {
	r, unplaced := newRoom(nodes, work)
	// Work that a quota holds back would not use the room.
	unplaced = slices.DeleteFunc(unplaced, func(m *mover) bool { return m.hold.Quota != "" })
	r.placeWhatFits(unplaced)
	return r
}

// newRoom returns the room, and the work that needs a place: that of draining nodes, and what is queued.
func newRoom(nodes []*nomad.Node, work *nomad.Work) (*Room, []*mover) {
	r := &Room{
		prototypes:  map[*Shape]*host{},
		ruleBuilder: ruleBuilder{work: work},
		hosts:       make(map[string]*host, len(nodes)),
		demands:     map[demandID]*demand{},
		indexes:     map[string]*index{},
		tallies:     map[tallyID]*tally{},
	}
	all := newHosts(nodes)
	for _, h := range all {
		r.hosts[h.ID] = h
		if h.open {
			r.targets = append(r.targets, h)
		}
	}
	for _, a := range work.Allocs {
		h := r.hosts[a.Node]
		if h != nil && !a.Finished() {
			h.hold(a)
		}
	}
	r.open = len(r.targets)
	r.catalog = newCatalog(work, r.targets)

	var leaving []*mover
	for _, h := range all {
		if h.Draining() {
			leaving = append(leaving, r.movers(h, Terms{LetBatchFinish: h.Drain.Marker.ProtectBatch})...)
		}
	}
	return r, append(leaving, queuedIn(r)...)
}

// Remove takes a node out of the room and places its work, with any that
// earlier removals put on it. If it meets an obstacle, the room is unchanged.
// A cordoned node offers no room, but its work must move like any other. A node
// that is unknown, down or removed already has nothing to move.
func (r *Room) Remove(nodeID string, t Terms) *Obstacle {
	return r.RemoveAll([]string{nodeID}, t)
}

// RemoveAll is Remove for all of the nodes or none.
func (r *Room) RemoveAll(ids []string, t Terms) *Obstacle {
	if len(r.spare) > 0 {
		if obstacle := spareObstacle(r, ids, t); obstacle != nil {
			return obstacle
		}
	}
	return r.settle(r.tryRemoving(ids, t))
}

// checkpoint returns a func that rolls back the running trial, and resets the counts of replays.
func (r *Room) checkpoint() (restore func()) {
	replays, failures := r.replays, r.failures
	return func() {
		r.trial.rollBack()
		r.replays, r.failures = replays, failures
	}
}

// tryRemoving places the work of the nodes in a trial, which the caller has to end.
func (r *Room) tryRemoving(ids []string, t Terms) *Obstacle {
	obstacle := r.placeAll(r.vacate(ids, t), t)
	if obstacle == nil && len(r.trial.touched) > 0 {
		return r.replayMoves()
	}
	return obstacle
}

// settle ends the trial, and keeps its changes if it met no obstacle.
func (r *Room) settle(obstacle *Obstacle) *Obstacle {
	if obstacle != nil {
		r.trial.rollBack()
	}
	r.trial.commit()
	return obstacle
}

// ForceRemove takes a node out of the room even if its work has nowhere to go, and places the work that fits.
func (r *Room) ForceRemove(nodeID string, t Terms) {
	movers := r.vacate([]string{nodeID}, t)
	r.trial.commit()
	r.placeWhatFits(movers)
}

// Moves returns where the allocations of a removed or draining node are
// expected to end up, in order of ID. An allocation that has no place is left out.
func (r *Room) Moves(nodeID string) []Move {
	h := r.hosts[nodeID]
	if h == nil {
		return nil
	}
	var moves []Move
	for _, m := range h.own {
		if m.at != h && m.at != nil {
			move := Move{Alloc: m.alloc}
			if m.at.shape == nil {
				move.To = m.at.ID
			}
			moves = append(moves, move)
		}
	}
	slices.SortFunc(moves, func(a, b Move) int { return cmp.Compare(a.Alloc.ID, b.Alloc.ID) })
	return moves
}

// vacate closes the nodes, and returns the work that has to leave them.
func (r *Room) vacate(ids []string, t Terms) []*mover {
	var movers []*mover
	for _, id := range ids {
		h := r.hosts[id]
		if h == nil || h.removed {
			continue
		}
		r.trial.touch(h)
		if h.open {
			countOpen(r, -1)
		}
		h.open = false
		h.removed = true
		movers = append(movers, r.movers(h, t)...)
		movers = append(movers, h.incoming...)
	}
	return movers
}

// countOpen changes the number of open hosts, as part of the running trial.
func countOpen(r *Room, change int) {
	r.open += change
	r.trial.onRollBack(func() { r.open -= change })
}
