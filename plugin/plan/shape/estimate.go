package shape

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// usualMHz stands in for the clock of a type that EC2 gives none for.
const usualMHz = 2500

// moved returns a new node like the sample. Whatever is named after the sample's zone or type
// is taken to follow those.
func moved(sample roster.Sample, to key) *nomad.Node {
	rename := func(text string) string {
		return replaceWord(replaceWord(text, sample.Zone, to.zone), sample.Type, to.kind)
	}
	renamed := func(properties map[string]string) map[string]string {
		return lo.MapValues(properties, func(text, _ string) string { return rename(text) })
	}
	old := sample.Node
	n := &nomad.Node{
		ID: old.ID, Name: old.Name, Datacenter: rename(old.Datacenter), Class: rename(old.Class), Pool: rename(old.Pool),
		Attributes: renamed(old.Attributes), Meta: renamed(old.Meta), Capacity: old.Capacity,
	}
	n.Attributes[nomad.AttrZone], n.Attributes[nomad.AttrInstanceType] = to.zone, to.kind
	n.CSIPlugins = lo.Map(old.CSIPlugins, func(p nomad.CSIPlugin, _ int) nomad.CSIPlugin {
		p.Topology = renamed(p.Topology)
		return p
	})
	n.HostVolumes = slices.DeleteFunc(slices.Clone(old.HostVolumes), nomad.HostVolume.Dynamic)
	return n
}

func replaceWord(text, word, by string) string {
	if word == "" || word == by || !strings.Contains(text, word) {
		return text
	}
	return regexp.MustCompile(`\b`+regexp.QuoteMeta(word)+`\b`).ReplaceAllLiteralString(text, by)
}

func nominal(t cloud.InstanceType) nomad.Resources {
	return nomad.Resources{CPU: t.VCPUs * cmp.Or(t.MHz, usualMHz), MemoryMB: t.MemoryMB}
}

// resize makes a node of one type into one of another, which falls as far short of its nominal
// size and reserves as much. It returns the most that such a node could offer.
func resize(n *nomad.Node, from, to cloud.InstanceType) (most nomad.Resources) {
	scaled := func(has, was, is int) int { return has * is / max(was, 1) }
	total, was, is := n.Allocatable.Plus(n.Reserved), nominal(from), nominal(to)
	total.CPU, total.MemoryMB = scaled(total.CPU, was.CPU, is.CPU), scaled(total.MemoryMB, was.MemoryMB, is.MemoryMB)
	n.Allocatable = total.Minus(n.Reserved)
	if len(n.Cores) > 0 {
		n.Cores, n.CoreMHz = lo.Range(max(len(n.Cores)+to.VCPUs-from.VCPUs, 0)), scaled(n.CoreMHz, cmp.Or(from.MHz, usualMHz), cmp.Or(to.MHz, usualMHz))
	}
	return nomad.Resources{CPU: max(total.CPU, is.CPU), MemoryMB: max(total.MemoryMB, is.MemoryMB), DiskMB: total.DiskMB}.Minus(n.Reserved)
}

func devicesOf(t cloud.InstanceType) []nomad.DeviceGroup {
	return lo.Map(t.GPUs, func(gpus cloud.GPUs, group int) nomad.DeviceGroup {
		ids := lo.Times(gpus.Count, func(i int) string { return strconv.Itoa(group) + "-" + strconv.Itoa(i) })
		return nomad.DeviceGroup{Vendor: strings.ToLower(gpus.Manufacturer), Type: "gpu", Name: gpus.Name, Healthy: ids}
	})
}

// fromPolicy is for a pool of which no node is known. It has the type's nominal size, which
// is more than Nomad will find, so that too few are launched and never too many.
func (s *Shapes) fromPolicy(want key) *fit.Shape {
	n := &nomad.Node{Pool: api.NodePoolDefault, Attributes: map[string]string{nomad.AttrZone: want.zone, nomad.AttrInstanceType: want.kind}}
	n.NetworkModes, n.Addresses, n.DynamicPorts = []string{"host"}, []nomad.Address{{Alias: "default"}}, nomad.DefaultDynamicPorts
	shape := &fit.Shape{Node: n, Type: cmp.Or(want.kind, "node"), Most: unlimited, Blank: true}
	if t, known := s.describe(want.kind); known {
		n.Allocatable, n.Cores, n.CoreMHz, n.Devices = nominal(t), lo.Range(t.VCPUs), cmp.Or(t.MHz, usualMHz), devicesOf(t)
		n.Allocatable.DiskMB = unlimited.DiskMB
		shape.Most = n.Allocatable
	}
	s.takePolicyAsGiven(shape)
	return shape
}

// takePolicyAsGiven is for a template version that no node is known of. Only its zone, its
// type and what the policy says of it are sure.
func (s *Shapes) takePolicyAsGiven(shape *fit.Shape) {
	n, filter := shape.Node, s.pool.Spec.Filter()
	filter.Apply(n)
	given := map[string]bool{
		fit.NodeClass: filter.Class != "", fit.Datacenter: filter.Datacenter != "", fit.NodePool: filter.Pool != "",
		"${attr." + nomad.AttrZone + "}": true, "${attr." + nomad.AttrInstanceType + "}": n.Attributes[nomad.AttrInstanceType] != "",
	}
	shape.Unknown = func(property string) bool { return !given[property] }
}
