package fit

import (
	"slices"
	"strings"

	"aws-ec2/scaleutils/nomad"
)

// addTwin adds the node that the old one's launch template would give in a zone.
// It runs the same system jobs. Work that waits gets to it next, as Nomad wakes
// that work when the node joins, before any drain.
func (r *Room) addTwin(old *host, zone string) {
	twin := new(emptyHost(twinOf(old.Node, zone)))
	twin.twin, twin.open = true, true
	for _, a := range old.allocs {
		if a.JobType == nomad.System && a.Wanted() {
			twin.hold(a)
		}
	}
	r.trial.touch(twin)
	r.countOpen(1)
	r.twins = append(r.twins, twin)
	r.trial.onRollBack(func() { r.twins = r.twins[:len(r.twins)-1] })
	for _, m := range r.waiting {
		if m.at == nil && m.fits(twin) {
			r.place(m)
		}
	}
}

func twinOf(old *nomad.Node, zone string) *nomad.Node {
	twin := *old
	twin.ID = "successor of " + old.ID
	twin.Name = twin.ID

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
				fresh[key] = twin.ID
			}
		}
		return fresh
	}
	twin.Datacenter = rezone(old.Datacenter)
	twin.Attributes, twin.Meta = renew(old.Attributes), renew(old.Meta)
	twin.Attributes[nomad.AttrZone] = zone
	twin.CSIPlugins = slices.Clone(old.CSIPlugins)
	for i, plugin := range twin.CSIPlugins {
		twin.CSIPlugins[i].Topology = renew(plugin.Topology)
	}
	twin.HostVolumes = slices.DeleteFunc(slices.Clone(old.HostVolumes), func(v nomad.HostVolume) bool { return v.ID != "" })
	return &twin
}
