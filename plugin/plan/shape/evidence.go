package shape

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// evidence is what the nodes of one template version and type say of the next.
type evidence struct {
	// node has whatever any of them has, and the size and the properties that most have.
	node *nomad.Node
	// largest is the most that any offers of each resource.
	largest nomad.Resources
	// disputed are the properties on which they differ, as a constraint names them.
	disputed map[string]bool
	// alone is true if one node is all that there is.
	alone bool
	// pluginsSeen is true if any was read while its system jobs should have run.
	pluginsSeen bool
}

// witness is a sample, as it would be in the zone and market that are asked about.
type witness struct {
	*nomad.Node
	zone string
}

// weigh pools the samples, of which the closest comes first.
func weigh(samples []roster.Sample, want key) evidence {
	all := lo.Map(samples, func(s roster.Sample, _ int) witness { return witness{moved(s, want), s.Zone} })
	e := evidence{disputed: map[string]bool{}, alone: len(all) == 1, pluginsSeen: slices.ContainsFunc(samples, inService)}
	e.node = new(*all[0].Node)
	e.takeUsualSize(all)
	for _, w := range all {
		e.addEquipment(w.Node)
	}
	e.node.Attributes = e.vote(all, attributes)
	e.node.Meta = e.vote(all, meta)
	return e
}

// takeUsualSize takes the median of each resource, and the larger of two. A size that is
// close to that is left as it is, since the newest node knows best.
func (e *evidence) takeUsualSize(all []witness) {
	usual := func(of func(*nomad.Resources) *int) (donor *nomad.Node) {
		sorted := slices.SortedStableFunc(slices.Values(all), func(a, b witness) int {
			return cmp.Compare(*of(&a.Allocatable), *of(&b.Allocatable))
		})
		median, own := sorted[len(sorted)/2].Node, of(&e.node.Allocatable)
		*of(&e.largest) = *of(&sorted[len(sorted)-1].Allocatable)
		if size := *of(&median.Allocatable); muchLess(*own, size) || muchLess(size, *own) {
			*own, *of(&e.node.Reserved) = size, *of(&median.Reserved)
			return median
		}
		return e.node
	}
	donor := usual(func(r *nomad.Resources) *int { return &r.CPU })
	e.node.Cores, e.node.CoreMHz = donor.Cores, donor.CoreMHz
	usual(func(r *nomad.Resources) *int { return &r.MemoryMB })
	usual(func(r *nomad.Resources) *int { return &r.DiskMB })
}

// addEquipment adds what a client detects as it starts, and can fail to.
func (e *evidence) addEquipment(other *nomad.Node) {
	n := e.node
	n.Drivers, n.NetworkModes = lo.Union(n.Drivers, other.Drivers), lo.Union(n.NetworkModes, other.NetworkModes)

	plugins := slices.Concat(n.CSIPlugins, other.CSIPlugins)
	slices.SortStableFunc(plugins, func(a, b nomad.CSIPlugin) int { return roster.TrueFirst(a.Healthy, b.Healthy) })
	n.CSIPlugins = lo.UniqBy(plugins, func(p nomad.CSIPlugin) string { return p.ID })

	// A device that has failed on one node works on the next.
	devices := lo.Map(slices.Concat(n.Devices, other.Devices), func(g nomad.DeviceGroup, _ int) nomad.DeviceGroup {
		g.Healthy, g.Unhealthy = slices.Concat(g.Healthy, g.Unhealthy), nil
		return g
	})
	slices.SortStableFunc(devices, func(a, b nomad.DeviceGroup) int { return cmp.Compare(len(b.Healthy), len(a.Healthy)) })
	n.Devices = lo.UniqBy(devices, func(g nomad.DeviceGroup) [3]string { return [3]string{g.Vendor, g.Type, g.Name} })
}

// properties are one of the two maps that constraints test.
type properties struct {
	prefix string
	of     func(*nomad.Node) map[string]string
	// detected is true if a client finds them out, so that one which is missing may only have been missed.
	detected bool
}

var (
	attributes = properties{"${attr.", func(n *nomad.Node) map[string]string { return n.Attributes }, true}
	meta       = properties{"${meta.", func(n *nomad.Node) map[string]string { return n.Meta }, false}
)

// value is a property of one node, which may lack it.
type value struct {
	text string
	set  bool
}

// vote gives each property the value that most nodes of the closest zone have. Those of other zones
// may rightly differ, so they only fill a gap or raise a doubt.
func (e *evidence) vote(all []witness, p properties) map[string]string {
	near, far := lo.FilterReject(all, func(w witness, _ int) bool { return w.zone == all[0].zone })
	maps := lo.Map(all, func(w witness, _ int) map[string]string { return p.of(w.Node) })
	voted := map[string]string{}
	for _, name := range lo.UniqKeys(maps...) {
		valueOn := func(w witness, _ int) value {
			text, set := p.of(w.Node)[name]
			return value{text, set}
		}
		here, elsewhere := lo.Map(near, valueOn), lo.Map(far, valueOn)
		votes := here
		if p.detected {
			isSet := func(v value, _ int) bool { return v.set }
			votes = lo.CoalesceSliceOrEmpty(lo.Filter(here, isSet), lo.Filter(elsewhere, isSet))
		}
		counts := lo.CountValues(votes)
		if usual := lo.MaxBy(votes, func(a, b value) bool { return counts[a] > counts[b] }); usual.set {
			voted[name] = usual.text
		}
		if !strings.HasPrefix(name, "unique.") && inDispute(here, elsewhere) {
			e.disputed[p.prefix+name+"}"] = true
		}
	}
	return voted
}

// inDispute reports whether a property's values suggest that some node is an odd one.
func inDispute(here, elsewhere []value) bool {
	all := slices.Concat(here, elsewhere)
	distinct := len(lo.Uniq(all))
	switch {
	case distinct == 1:
		return false
	case slices.Contains(all, value{}):
		return true
	case distinct == len(all) && len(all) > 2:
		return false // Each node has one of its own, and no new node will have the same.
	}
	return len(lo.Uniq(here)) > 1 || len(here) == 1 && len(elsewhere) > 1 && len(lo.Uniq(elsewhere)) == 1
}

// doubts reports whether the next node may well differ in a property.
func (e evidence) doubts(property string) bool {
	name, isAttribute := strings.CutPrefix(strings.TrimSuffix(property, "}"), attributes.prefix)
	missed := e.alone && isAttribute && !lo.HasKey(e.node.Attributes, name)
	return missed || e.disputed[property]
}
