package shape

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// evidence is what the known nodes of one template version and instance type say about the next such node.
type evidence struct {
	// node has the drivers, plugins and devices that any of the nodes has, and the size and the properties that
	// most of them have.
	node *nomad.Node
	// largest is the most that any of the nodes offers of each resource.
	largest nomad.Resources
	// disputed holds the properties on which the nodes differ, as a constraint names them.
	disputed map[string]bool
	// single is true if only one node is known.
	single bool
	// pluginsSeen is true if any of the nodes was read while its system jobs, and so its CSI plugins, should have run.
	pluginsSeen bool
}

// witness is a sample's node, as it would be in the zone and the market that are asked about.
type witness struct {
	*nomad.Node
	// zone is where the sample really was.
	zone string
}

// evidenceOf combines the samples. The sample that is closest to the wanted kind must come first.
func evidenceOf(samples []roster.Sample, want kind) evidence {
	all := lo.Map(samples, func(s roster.Sample, _ int) witness { return witness{relabel(s, want), s.Zone} })
	e := evidence{
		node:        new(*all[0].Node),
		disputed:    map[string]bool{},
		single:      len(all) == 1,
		pluginsSeen: slices.ContainsFunc(samples, inService),
	}
	e.takeUsualSize(all)
	for _, w := range all {
		e.addEquipment(w.Node)
	}
	e.node.Attributes = e.vote(all, attributes)
	e.node.Meta = e.vote(all, meta)
	return e
}

// resource selects one amount of a set of resources.
type resource func(*nomad.Resources) *int

func cpu(r *nomad.Resources) *int    { return &r.CPU }
func memory(r *nomad.Resources) *int { return &r.MemoryMB }
func disk(r *nomad.Resources) *int   { return &r.DiskMB }

// takeUsualSize corrects the node's size where the closest sample is an odd one, and sets largest.
func (e *evidence) takeUsualSize(all []witness) {
	cpuFrom := e.takeUsualAmount(all, cpu)
	e.node.Cores = cpuFrom.Cores
	e.node.CoreMHz = cpuFrom.CoreMHz
	e.takeUsualAmount(all, memory)
	e.takeUsualAmount(all, disk)
}

// takeUsualAmount gives the node the witnesses' median of one resource. The median of two is the larger.
// A node that is near the median keeps its own amount, because the closest sample is the best guide.
// The result is the node whose amount was taken.
func (e *evidence) takeUsualAmount(all []witness, amount resource) *nomad.Node {
	sorted := slices.SortedStableFunc(slices.Values(all), func(a, b witness) int {
		return cmp.Compare(*amount(&a.Allocatable), *amount(&b.Allocatable))
	})
	largest := sorted[len(sorted)-1]
	*amount(&e.largest) = *amount(&largest.Allocatable)

	median := sorted[len(sorted)/2].Node
	usual := *amount(&median.Allocatable)
	own := *amount(&e.node.Allocatable)
	if !muchLess(own, usual) && !muchLess(usual, own) {
		return e.node
	}
	*amount(&e.node.Allocatable) = usual
	*amount(&e.node.Reserved) = *amount(&median.Reserved)
	return median
}

// addEquipment adds another node's drivers, network modes, CSI plugins and devices. A client detects these as it
// starts, and any one client can fail to.
func (e *evidence) addEquipment(other *nomad.Node) {
	n := e.node
	n.Drivers = lo.Union(n.Drivers, other.Drivers)
	n.NetworkModes = lo.Union(n.NetworkModes, other.NetworkModes)

	plugins := slices.Concat(n.CSIPlugins, other.CSIPlugins)
	slices.SortStableFunc(plugins, func(a, b nomad.CSIPlugin) int { return roster.TrueFirst(a.Healthy, b.Healthy) })
	n.CSIPlugins = lo.UniqBy(plugins, func(p nomad.CSIPlugin) string { return p.ID })

	// A device that has failed on one node is expected to work on the next.
	devices := lo.Map(slices.Concat(n.Devices, other.Devices), func(g nomad.DeviceGroup, _ int) nomad.DeviceGroup {
		g.Healthy = slices.Concat(g.Healthy, g.Unhealthy)
		g.Unhealthy = nil
		return g
	})
	slices.SortStableFunc(devices, func(a, b nomad.DeviceGroup) int {
		return cmp.Compare(len(b.Healthy), len(a.Healthy))
	})
	n.Devices = lo.UniqBy(devices, func(g nomad.DeviceGroup) [3]string { return [3]string{g.Vendor, g.Type, g.Name} })
}

// propertyMap is one of a node's two maps that constraints test: its attributes or its meta.
type propertyMap struct {
	prefix string
	of     func(*nomad.Node) map[string]string
	// fingerprinted is true if the client detects the values. A value that a node lacks may then only have been missed.
	fingerprinted bool
}

var (
	attributes = propertyMap{
		prefix:        "${attr.",
		of:            func(n *nomad.Node) map[string]string { return n.Attributes },
		fingerprinted: true,
	}
	meta = propertyMap{
		prefix: "${meta.",
		of:     func(n *nomad.Node) map[string]string { return n.Meta },
	}
)

// property returns a key of the map as a constraint names it, such as "${meta.rack}".
func (m propertyMap) property(name string) string { return m.prefix + name + "}" }

// value is a property of one node. It is zero if the node lacks the property.
type value struct {
	text string
	set  bool
}

// vote gives each property the value that most nodes in the zone of the closest sample have, and records which
// properties are disputed. Nodes in other zones may rightly differ, so they only fill a gap or raise a doubt.
func (e *evidence) vote(all []witness, m propertyMap) map[string]string {
	inZone, inOtherZones := lo.FilterReject(all, func(w witness, _ int) bool { return w.zone == all[0].zone })
	allMaps := lo.Map(all, func(w witness, _ int) map[string]string { return m.of(w.Node) })
	voted := map[string]string{}
	for _, name := range lo.UniqKeys(allMaps...) {
		valueOn := func(w witness, _ int) value {
			text, set := m.of(w.Node)[name]
			return value{text, set}
		}
		here := lo.Map(inZone, valueOn)
		elsewhere := lo.Map(inOtherZones, valueOn)

		votes := here
		if m.fingerprinted {
			isSet := func(v value, _ int) bool { return v.set }
			votes = lo.CoalesceSliceOrEmpty(lo.Filter(here, isSet), lo.Filter(elsewhere, isSet))
		}
		counts := lo.CountValues(votes)
		usual := lo.MaxBy(votes, func(a, b value) bool { return counts[a] > counts[b] })
		if usual.set {
			voted[name] = usual.text
		}
		if !strings.HasPrefix(name, "unique.") && inDispute(here, elsewhere) {
			e.disputed[m.property(name)] = true
		}
	}
	return voted
}

// inDispute reports whether a property's values, in one zone and in the others, suggest that some node is an odd one.
func inDispute(here, elsewhere []value) bool {
	all := slices.Concat(here, elsewhere)
	distinct := len(lo.Uniq(all))
	switch {
	case distinct == 1:
		return false
	case slices.Contains(all, value{}):
		// Some nodes have the property, and some lack it.
		return true
	case distinct == len(all) && len(all) > 2:
		// Each node has a value of its own, and no new node will have any of those values.
		return false
	case len(lo.Uniq(here)) > 1:
		return true
	}
	// The zone's only node differs from several others that all agree.
	return len(here) == 1 && len(elsewhere) > 1 && len(lo.Uniq(elsewhere)) == 1
}

// doubts reports whether the next node may well differ from the evidence in a property.
func (e evidence) doubts(property string) bool {
	name, isAttribute := strings.CutPrefix(strings.TrimSuffix(property, "}"), attributes.prefix)
	mayBeMissed := e.single && isAttribute && !lo.HasKey(e.node.Attributes, name)
	return mayBeMissed || e.disputed[property]
}
