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
	// Cores are those that can be reserved.
	Cores = "cores"
	// Drivers are the task drivers and the storage plugins.
	Drivers = "drivers"
	// Devices is how many there are of each kind, and DeviceModels all else about them.
	Devices      = "devices"
	DeviceModels = "device models"
	// Setup is the rest of what the image and the client's config provide.
	Setup = "setup"
)

// Shape is a node that does not exist yet. It will run the system jobs that suit it.
type Shape struct {
	// Node is as it is expected to be, and Type names it in messages.
	Node *nomad.Node
	Type string
	// Most is the most that it could turn out to offer.
	Most nomad.Resources
	// Unknown reports whether Node is only a guess at a property. It is nil if none is.
	Unknown func(property string) bool
	// Blank is true if there is not even a guess. The node is then expected to have every
	// driver, and to meet no constraint on what is unknown.
	Blank bool
	// AnyPlugin is true if nothing shows which storage plugins it will run.
	AnyPlugin bool
	// Best is the node with all that its type has, if the nodes that were seen had less. Otherwise it is nil.
	Best *Shape
}

// Sure reports whether another node of the shape could show nothing new.
func (s *Shape) Sure() bool { return s.Unknown == nil && s.Best == nil }

func (s *Shape) atBest() *Shape { return cmp.Or(s.Best, s) }

func (h *host) unknown(property string) bool {
	return h.shape != nil && h.shape.Unknown != nil && h.shape.Unknown(property)
}

func (h *host) blank() bool { return h.shape != nil && h.shape.Blank }

// empty returns a node of the shape for asking questions of. It must not be changed.
func (r *Room) empty(s *Shape) *host {
	if r.empties[s] == nil {
		h := new(emptyHost(s.Node))
		h.shape, h.serial, h.open = s, "000000", true
		for _, job := range r.catalog.systemJobs() {
			for _, group := range job.Groups {
				id := nomad.GroupID{Job: job.ID, Name: group.Name}
				if m := r.newMover(&nomad.Alloc{ID: job.ID.String(), Name: "[0]", Group: id}, nil); m.unmovable == nil && m.fits(h) {
					m.reserve(h).JobType = nomad.System
				}
			}
		}
		r.empties[s] = h
	}
	return r.empties[s]
}

func (r *Room) newHost(s *Shape) *host {
	h := new(*r.empty(s))
	r.added++
	h.serial, h.allocs = fmt.Sprintf("%06d", r.added), slices.Clone(h.allocs)
	return h
}

// takes reports whether the mover could go to the host now.
func (m *mover) takes(h *host) bool { return m.unmovable == nil && m.fits(h) && m.excludedBy(h) == nil }

// firstKnownFailure returns the first rule that the host fails whatever its unknown properties
// turn out to be, or -1. So too for those that the caller doubts.
func (m *mover) firstKnownFailure(h *host, doubted ...string) int {
	open := func(property string) bool { return h.unknown(property) || slices.Contains(doubted, property) }
	return slices.IndexFunc(m.rules, func(r rule) bool {
		return !slices.ContainsFunc(r.reads, open) && (r.reads != nil || !open(Setup)) && !r.admits(h)
	})
}
