package shape

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

const (
	// usualMHz stands in for the clock of a type that EC2 gives none for.
	usualMHz = 2500
	// usualRootMB is what is free on the root volume of a stock image.
	usualRootMB = 5000
	// Nomad seldom finds less than these shares of what EC2 states.
	leastCPUShare, leastMemoryShare = 0.8, 0.925
)

// moved returns a new node like the sample. Whatever is named after the sample's zone, type or market
// is taken to follow those.
func moved(sample roster.Sample, to key) *nomad.Node {
	rename := func(text string) string {
		return replaceWord(replaceWord(text, sample.Zone, to.Zone), sample.Type, to.Type)
	}
	renamed := func(properties map[string]string) map[string]string {
		return lo.MapValues(properties, func(text, _ string) string {
			if text == string(sample.Market) && text != "" {
				return string(cmp.Or(to.Market, sample.Market))
			}
			return rename(text)
		})
	}
	old := sample.Node
	n := &nomad.Node{
		ID: old.ID, Name: old.Name, Datacenter: rename(old.Datacenter), Class: rename(old.Class), Pool: rename(old.Pool),
		Attributes: renamed(lo.Assign(old.SharedAttributes, old.Attributes)), Meta: renamed(old.Meta), Capacity: old.Capacity,
	}
	maps.Copy(n.Attributes, attributesOf(to.Offer))
	n.CSIPlugins = lo.Map(old.CSIPlugins, func(p nomad.CSIPlugin, _ int) nomad.CSIPlugin {
		p.Topology = renamed(p.Topology)
		return p
	})
	n.HostVolumes = slices.DeleteFunc(slices.Clone(old.HostVolumes), nomad.HostVolume.Dynamic)
	return n
}

// attributesOf returns what Nomad learns of an instance from EC2. A group chooses its markets itself.
func attributesOf(o cloud.Offer) map[string]string {
	all := map[string]string{nomad.AttrZone: o.Zone, nomad.AttrInstanceType: o.Type, nomad.AttrLifeCycle: string(o.Market)}
	return lo.OmitByValues(all, []string{""})
}

// replaceWord replaces a word wherever no letter, digit or underscore touches it.
func replaceWord(text, word, by string) string {
	if word == "" || word == by || !strings.Contains(text, word) {
		return text
	}
	pieces := strings.Split(text, word)
	var replaced strings.Builder
	replaced.WriteString(pieces[0])
	for i, after := range pieces[1:] {
		before := pieces[i]
		touched := before != "" && isWordByte(before[len(before)-1]) || after != "" && isWordByte(after[0])
		replaced.WriteString(lo.Ternary(touched, word, by))
		replaced.WriteString(after)
	}
	return replaced.String()
}

func isWordByte(c byte) bool {
	return c == '_' || unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c))
}

func nominal(t cloud.InstanceType) nomad.Resources {
	return nomad.Resources{CPU: t.VCPUs * cmp.Or(t.MHz, usualMHz), MemoryMB: t.MemoryMB}
}

// resize makes a node of one type into one of another, which falls as far short of its nominal
// size and reserves as much. It returns the most that such a node could offer.
func resize(n *nomad.Node, from, to cloud.InstanceType) (most nomad.Resources) {
	scaled := func(has, was, is int) int { return has * is / max(was, 1) }
	size, was, is := total(n), nominal(from), nominal(to)
	size.CPU, size.MemoryMB = scaled(size.CPU, was.CPU, is.CPU), scaled(size.MemoryMB, was.MemoryMB, is.MemoryMB)
	most.CPU, most.MemoryMB = max(size.CPU, is.CPU), max(size.MemoryMB, is.MemoryMB)
	size = cautious(size, total(n), from, to)
	size.DiskMB, most.DiskMB = diskAfter(size.DiskMB, from.Store, to.Store)
	n.Allocatable = size.Minus(n.Reserved)
	if len(n.Cores) > 0 {
		n.Cores, n.CoreMHz = lo.Range(max(len(n.Cores)+to.VCPUs-from.VCPUs, 0)), scaled(n.CoreMHz, cmp.Or(from.MHz, usualMHz), cmp.Or(to.MHz, usualMHz))
	}
	return most.Minus(n.Reserved)
}

// cautious lowers a size that was scaled from a node of another type, where that may be too much.
func cautious(scaled, seen nomad.Resources, from, to cloud.InstanceType) nomad.Resources {
	// EC2 states the turbo clock of some families, and an image may give every vCPU the same speed.
	scaled.CPU = min(scaled.CPU, seen.CPU*to.VCPUs/max(from.VCPUs, 1))
	// The kernel keeps a larger share of a smaller memory.
	if to.MemoryMB < from.MemoryMB && seen.MemoryMB < from.MemoryMB {
		scaled.MemoryMB = min(scaled.MemoryMB, int(leastMemoryShare*float64(to.MemoryMB)))
	}
	return scaled
}

// diskAfter returns the disk that a node of another type is expected to have, and the most that it could.
// Nomad's data is on an EBS volume, whose size the template fixes, or on the instance store.
func diskAfter(diskMB int, from, to cloud.Store) (expected, most int) {
	switch used := storeDisksUsed(diskMB, from); {
	case used == 0 && from.Disks > 0:
		return diskMB, diskMB
	case used == 0:
		return diskMB, max(diskMB, to.TotalMB)
	case to.Disks == 0:
		return min(diskMB, usualRootMB), unlimited.DiskMB
	default:
		// One disk of one does not show whether the image would join several.
		disks := lo.Ternary(used > 1, to.Disks, 1)
		share := float64(diskMB) / float64(from.TotalMB*used/from.Disks)
		return int(share * float64(to.TotalMB*disks/to.Disks)), to.TotalMB
	}
}

func devicesOf(t cloud.InstanceType) []nomad.DeviceGroup {
	return lo.Map(t.GPUs, func(gpus cloud.GPUs, group int) nomad.DeviceGroup {
		ids := lo.Times(gpus.Count, func(i int) string { return strconv.Itoa(group) + "-" + strconv.Itoa(i) })
		return nomad.DeviceGroup{Vendor: strings.ToLower(gpus.Manufacturer), Type: "gpu", Name: gpus.Name, Healthy: ids}
	})
}

// fromPolicy is for a pool of which no node is known. A named type has its nominal size, which
// is more than Nomad will find, so that too few are launched and never too many.
func (s *Shapes) fromPolicy(want key) *fit.Shape {
	n := &nomad.Node{Pool: api.NodePoolDefault, Attributes: attributesOf(want.Offer)}
	n.NetworkModes, n.Addresses, n.DynamicPorts = []string{"host"}, []nomad.Address{{Alias: "default"}}, nomad.DefaultDynamicPorts
	shape := &fit.Shape{Node: n, Type: cmp.Or(want.Type, "node"), Most: unlimited, Blank: true, AnyPlugin: true}
	if t, known := s.describe(want.Type); known {
		n.Allocatable, n.Cores, n.CoreMHz, n.Devices = nominal(t), lo.Range(t.VCPUs), cmp.Or(t.MHz, usualMHz), devicesOf(t)
		n.Allocatable.DiskMB = unlimited.DiskMB
		shape.Most = n.Allocatable
	}
	// Among many types one will fit the work exactly, and its nodes would then be just too small.
	if s.pool.Spec.ByPattern() {
		n.Allocatable.CPU = int(leastCPUShare * float64(n.Allocatable.CPU))
		n.Allocatable.MemoryMB = int(leastMemoryShare * float64(n.Allocatable.MemoryMB))
	}
	s.takePolicyAsGiven(shape, want)
	return shape
}

// takePolicyAsGiven is for a template version that no node is known of. Only its zone, its
// type, its market and what the policy says of it are sure.
func (s *Shapes) takePolicyAsGiven(shape *fit.Shape, want key) {
	n, filter := shape.Node, s.pool.Spec.Filter()
	filter.Apply(n)
	given := map[string]bool{
		fit.NodeClass: filter.Class != "", fit.Datacenter: filter.Datacenter != "", fit.NodePool: filter.Pool != "",
		fit.Zone:                                 true,
		"${attr." + nomad.AttrInstanceType + "}": n.Attribute(nomad.AttrInstanceType) != "",
		"${attr." + nomad.AttrLifeCycle + "}":    want.Market != "",
	}
	shape.Unknown = func(property string) bool { return !given[property] }
	if shape.Best != nil {
		shape.Best.Unknown = shape.Unknown
	}
}
