package fit

import (
	"slices"
	"strings"

	"aws-ec2/scaleutils/nomad"
)

// addSuccessor adds the node that the old one's launch template would give in a zone.
// It runs the same system jobs. Work that waits gets to it next, as Nomad wakes
// that work when the node joins, before any drain.
func (r *Room) addSuccessor(old *host, zone string) *host {
	successor := new(emptyHost(successorOf(old.Node, zone)))
	successor.successor, successor.open = true, true
	for _, a := range old.allocs {
		if a.JobType == nomad.System && a.Wanted() {
			successor.hold(a)
		}
	}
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

func successorOf(old *nomad.Node, zone string) *nomad.Node {
	successor := *old
	successor.ID = "successor of " + old.ID
	successor.Name = successor.ID

	// Whatever was named after the old zone is taken to follow the zone.
	oldZone := old.Attributes[nomad.AttrZone]
	rezone := func(text string) string {
		if oldZone != "" && text == oldZone {
			return zone
		}
		return text
	}
	renew := func(properties map[string]string) map[string]string {
		fresh := make(map[string]string, len(properties))
		for key, text := range properties {
			if fresh[key] = rezone(text); strings.HasPrefix(key, "unique.") {
				fresh[key] = successor.ID
			}
		}
		return fresh
	}
	successor.Datacenter = rezone(old.Datacenter)
	successor.Attributes, successor.Meta = renew(old.Attributes), renew(old.Meta)
	successor.Attributes[nomad.AttrZone] = zone
	successor.CSIPlugins = slices.Clone(old.CSIPlugins)
	for i, plugin := range successor.CSIPlugins {
		successor.CSIPlugins[i].Topology = renew(plugin.Topology)
	}
	successor.HostVolumes = slices.DeleteFunc(slices.Clone(old.HostVolumes), func(v nomad.HostVolume) bool { return v.ID != "" })
	return &successor
}
