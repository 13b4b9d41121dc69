package fit

import (
	"fmt"
	"slices"

	"aws-ec2/scaleutils/nomad"
)

// Spare is room that is kept for allocations of a task group which do not exist yet.
type Spare struct {
	Job   *nomad.Job
	Group string
	Count int
}

// moversOf returns the spare allocations, with the indexes that Nomad would give them if the count were raised.
func moversOf(r *Room, s Spare) []*mover {
	id := nomad.TaskGroupID{Job: s.Job.ID, Name: s.Group}
	movers := make([]*mover, s.Count)
	for i := range movers {
		name := fmt.Sprintf("%s.%s[%d]", id.Job, id.Name, s.Job.Group(s.Group).Count+i)
		a := &nomad.Alloc{ID: "spare " + name, Name: name, Group: id}
		d := r.demandOfJob(s.Job, a)
		movers[i] = &mover{demand: d, alloc: a, size: d.asks, seed: hash(a.ID), spare: true}
	}
	return movers
}

// spareMovers returns the allocations of all the spares, largest first. A scale-out and a scale-in must both pack
// them in this order. Otherwise the one could add a node that the other finds no need of, without end.
func spareMovers(r *Room, spares []Spare) (movers []*mover) {
	for _, s := range spares {
		movers = append(movers, moversOf(r, s)...)
	}
	slices.SortFunc(movers, largestFirst)
	return movers
}

// AddSpares returns the lines of the spare allocations. They come after all other work.
func (q *Queue) AddSpares(spares []Spare) (lines []*Line) {
	for _, m := range spareMovers(q.room, spares) {
		if len(lines) == 0 || lines[len(lines)-1].first.demand != m.demand {
			line := &Line{Group: m.alloc.Group, first: m}
			lines = append(lines, line)
			q.open = append(q.open, sizedLine{m.size, line})
		}
		last := lines[len(lines)-1]
		last.movers = append(last.movers, m)
	}
	return lines
}

// KeepSpare makes every later removal leave a place for each spare allocation that has a place now.
func (r *Room) KeepSpare(spares []Spare) { r.spare = placeable(r, spares) }

// placeable returns the spare allocations that have a place. It leaves the room as it is.
func placeable(r *Room, spares []Spare) []*mover {
	defer r.trial.rollBack()
	return slices.DeleteFunc(spareMovers(r, spares), func(m *mover) bool { return !r.place(m) })
}

// SpareLost says which spare allocation would lose its place if a node of the shape replaced the given node.
// It leaves the room as it is.
func (r *Room) SpareLost(spares []Spare, nodeID string, by *Shape, t Terms) *Obstacle {
	movers := placeable(r, spares)
	restore := r.checkpoint()
	defer restore()
	if obstacle := r.tryReplacing(nodeID, by, t); obstacle != nil {
		return obstacle
	}
	obstacle := r.placeAll(movers, Terms{})
	if obstacle != nil {
		obstacle.Detail = "the room that spare_for keeps would be lost: " + obstacle.Detail
	}
	return obstacle
}

// spareObstacle says why a removal would leave too little spare room. It leaves the room as it is.
// Nomad keeps no place for spare allocations, so the real work is placed first, and may take any room.
func spareObstacle(r *Room, nodeIDs []string, t Terms) *Obstacle {
	restore := r.checkpoint()
	defer restore()
	obstacle := r.placeAll(r.vacate(nodeIDs, t), t)
	if obstacle != nil {
		return obstacle
	}
	// The trial has touched the removed nodes, and any node that their work went to.
	workMoved := len(r.trial.touched) > len(nodeIDs)
	obstacle = r.placeAll(r.spare, Terms{})
	if obstacle != nil || !workMoved {
		return obstacle
	}
	return r.replayMoves()
}
