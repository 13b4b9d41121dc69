package plan

import (
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

const (
	// A type counts as the same size as another if it has at least these shares of the other's CPU and memory.
	// Types of one size differ that far, mostly by their clock speeds.
	sameCPU    = 0.75
	sameMemory = 0.9
)

// smaller reports whether a has clearly less CPU or less memory than b.
func smaller(a, b nomad.Resources) bool {
	return float64(a.CPU) < sameCPU*float64(b.CPU) || float64(a.MemoryMB) < sameMemory*float64(b.MemoryMB)
}

// sizeAfter returns what m's successor of a type would offer, which is nothing if that is not known.
func sizeAfter(l *ledger, placer *placement.Placer, m *roster.Member, zone, instanceType string) nomad.Resources {
	if instanceType == m.Instance.Type {
		return m.Node.Allocatable
	}
	return l.shapes.SizeOf(placer.Menu().Template.Source, cloud.Offer{Zone: zone, Type: instanceType})
}

// fewerDevices reports whether m has GPUs or other devices that a successor of the type would lack.
// Nomad knows only of those that have a plugin, so EC2 is asked too.
func fewerDevices(l *ledger, placer *placement.Placer, m *roster.Member, instanceType string) bool {
	switch {
	case instanceType == m.Instance.Type:
		return false
	case l.shapes.GPUs(instanceType) < l.shapes.GPUs(m.Instance.Type):
		return true
	case healthyDevices(m.Node) == 0:
		return false
	}
	successor := l.shapes.Of(placer.Menu().Template.Source, cloud.Offer{Zone: m.Zone(), Type: instanceType})
	return healthyDevices(successor.Node) < healthyDevices(m.Node)
}

func healthyDevices(n *nomad.Node) int {
	return lo.SumBy(n.Devices, func(d nomad.DeviceGroup) int { return len(d.Healthy) })
}

// noLarger returns a test of whether an offer is known to be no larger than m.
func noLarger(l *ledger, placer *placement.Placer, m *roster.Member) func(cloud.Offer) bool {
	return func(offer cloud.Offer) bool {
		size := sizeAfter(l, placer, m, offer.Zone, offer.Type)
		return size.MemoryMB > 0 && !smaller(m.Node.Allocatable, size)
	}
}

// hasRoomFor returns a test of whether an offer is large enough for as much as m runs.
func hasRoomFor(l *ledger, placer *placement.Placer, m *roster.Member) func(cloud.Offer) bool {
	used := usedBy(m)
	return func(offer cloud.Offer) bool {
		if offer.Type == m.Instance.Type {
			return true
		}
		successor := l.shapes.OfSuccessor(m, placer.Menu().Template.Source, offer)
		return used.Within(successor.Node.Allocatable)
	}
}

// usedBy returns the size of m's work, with what a drain has moved off it.
func usedBy(m *roster.Member) (used nomad.Resources) {
	for _, a := range m.Allocs {
		if !a.Finished() || a.Migrating && m.State != roster.Serving {
			used = used.Plus(a.Uses)
		}
	}
	return used
}
