package fit

import (
	"slices"

	"aws-ec2/scaleutils/nomad"
)

// Line is the allocations of one task group that have the same demand, and have no place yet.
type Line struct {
	Group nomad.TaskGroupID
	Hold  Hold
	// Paused keeps the line from being offered room, unless it leads a new node.
	Paused bool
	// first answers questions about the whole line. It stays set when movers has emptied.
	first  *mover
	movers []*mover
}

// Len returns how many allocations are left.
func (l *Line) Len() int { return len(l.movers) }

// Size returns what one of the line's allocations asks for.
func (l *Line) Size() nomad.Resources { return l.first.size }

// Priority returns the priority of the line's job.
func (l *Line) Priority() int { return l.first.job.Priority }

// WantsDevices reports whether the line's allocations ask for devices.
func (l *Line) WantsDevices() bool { return len(l.first.devices) > 0 }

// OnePerNode reports whether the task group has several allocations, of which no two can share a node.
func (l *Line) OnePerNode() bool {
	group := l.first.group
	isExclusive := func(p nomad.Port) bool { return p.Static > 0 && !p.IgnoreCollision }
	return group.Count > 1 && (l.first.distinctHosts || slices.ContainsFunc(group.Ports, isExclusive))
}

// Drop takes the line's allocations out of the queue.
func (l *Line) Drop() { l.movers = nil }

// isMoving reports whether the line is the work of a draining node.
func (l *Line) isMoving() bool { return l.first.home != nil }

// mostOnOneNode returns how many of the line's allocations it is worth having room for on one node.
func (l *Line) mostOnOneNode() int {
	switch {
	case slices.ContainsFunc(l.first.rules, func(r rule) bool { return r.usesAllocs }):
		return min(1, l.Len())
	case l.first.spare:
		// Spare room is used and refilled in small steps. A node that just fits one step would be of
		// the smallest type, which wastes the most.
		return 2 * l.Len()
	}
	return l.Len()
}
