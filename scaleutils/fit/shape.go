package fit

import (
	"cmp"
	"fmt"
	"slices"

	"aws-ec2/scaleutils/nomad"
)

// The properties of a node that work can ask for. Any side of a constraint is one too.
const (
	NodeClass  = "${node.class}"
	Datacenter = "${node.datacenter}"
	NodePool   = "${node.pool}"
	Zone       = "${attr." + nomad.AttrZone + "}"
	// Cores are the cores that tasks can reserve.
	Cores = "cores"
	// Drivers are the task drivers and the storage plugins.
	Drivers = "drivers"
	// Devices is how many devices there are of each vendor and type. DeviceModels is all else about them.
	Devices      = "devices"
	DeviceModels = "device models"
	// Setup is the rest of what the image and the client's config provide.
	Setup = "setup"
)

// Shape is a node that does not exist yet. It will run the system jobs that suit it.
type Shape struct {
	// Node is the node as it is expected to be.
	Node *nomad.Node
	// Type is the instance type, which names the shape in messages.
	Type string
	// Most is the most that the node could turn out to offer.
	Most nomad.Resources
	// Unknown reports whether a property of Node is only a guess. It is nil if every property is known.
	Unknown func(property string) bool
	// Blank is true if there is not even a guess. The node is then expected to have every
	// driver, and to meet no constraint on what is unknown.
	Blank bool
	// AnyPlugin is true if nothing shows which storage plugins the node will run.
	AnyPlugin bool
	// Best is the shape with all that the instance type has, if the nodes that were seen had less.
	// Otherwise it is nil.
	Best *Shape
}

// FullyKnown reports whether nothing about the shape is a guess. Launching a node of it would then show nothing new.
func (s *Shape) FullyKnown() bool { return s.Unknown == nil && s.Best == nil }

func (s *Shape) atBest() *Shape { return cmp.Or(s.Best, s) }

func (h *host) unknown(property string) bool {
	return h.shape != nil && h.shape.Unknown != nil && h.shape.Unknown(property)
}

func (h *host) blank() bool { return h.shape != nil && h.shape.Blank }

// prototype returns a host of the shape that runs only its system jobs. The host is shared
// between callers, so nothing may be placed on it.
func (r *Room) prototype(s *Shape) *host {
	if known := r.prototypes[s]; known != nil {
		return known
	}
	h := new(emptyHost(s.Node))
	h.shape = s
	h.serial = "000000"
	h.open = true
	for _, job := range r.catalog.systemJobs() {
		for _, group := range job.Groups {
			id := nomad.TaskGroupID{Job: job.ID, Name: group.Name}
			m := r.newMover(&nomad.Alloc{ID: job.ID.String(), Name: "[0]", Group: id}, nil)
			if m.unmovable == nil && m.fits(h) {
				placeholder := m.reserve(h)
				placeholder.JobType = nomad.System
			}
		}
	}
	r.prototypes[s] = h
	return h
}

// newHost returns a copy of the shape's prototype that work can be placed on.
func (r *Room) newHost(s *Shape) *host {
	h := new(*r.prototype(s))
	r.added++
	h.serial = fmt.Sprintf("%06d", r.added)
	h.allocs = slices.Clone(h.allocs)
	return h
}

// firstKnownFailure returns the first rule that the host is sure to fail, or -1. It skips each rule that
// reads a property which is unknown, or which the caller doubts.
func (m *mover) firstKnownFailure(h *host, doubted ...string) int {
	uncertain := func(property string) bool { return h.unknown(property) || slices.Contains(doubted, property) }
	return slices.IndexFunc(m.rules, func(r rule) bool {
		if slices.ContainsFunc(r.reads, uncertain) || r.reads == nil && uncertain(Setup) {
			return false
		}
		return !r.admits(h)
	})
}
