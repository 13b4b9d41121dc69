package shape

import (
	"cmp"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// fromPolicy returns a shape for a pool of which no node is known. A type that the policy names has its nominal size.
// That is more than Nomad will find, so the first launch may have too few nodes, but never too many.
func (s *Shapes) fromPolicy(want kind) *fit.Shape {
	n := &nomad.Node{Pool: api.NodePoolDefault, Attributes: attributesOf(want.Offer)}
	n.NetworkModes = []string{"host"}
	n.Addresses = []nomad.Address{{Alias: "default"}}
	n.DynamicPorts = nomad.DefaultDynamicPorts
	result := &fit.Shape{Node: n, Type: cmp.Or(want.Type, "node"), Most: unlimited, Blank: true, AnyPlugin: true}

	if t, known := s.describe(want.Type); known {
		n.Allocatable = nominalSize(t)
		n.Allocatable.DiskMB = unlimited.DiskMB
		n.Cores = lo.Range(t.VCPUs)
		n.CoreMHz = clockMHz(t)
		n.Devices = devicesOf(t)
		result.Most = n.Allocatable
	}
	// Among the many matches of a pattern, one will have a nominal size that fits the work exactly. Its nodes would
	// be just too small, so matches are given the least size that Nomad is likely to find.
	if s.pool.Spec.ByPattern() {
		n.Allocatable.CPU = int(leastCPUShare * float64(n.Allocatable.CPU))
		n.Allocatable.MemoryMB = int(leastMemoryShare * float64(n.Allocatable.MemoryMB))
	}
	s.trustOnlyPolicy(result, want)
	return result
}

// trustOnlyPolicy is for a template version of which no node is known. It gives the shape the policy's class,
// datacenter and node pool. It marks every property as unknown, except for those, the zone, the type and the market.
func (s *Shapes) trustOnlyPolicy(guess *fit.Shape, want kind) {
	filter := s.pool.Spec.Filter()
	filter.Apply(guess.Node)
	known := map[string]bool{
		fit.NodeClass:  filter.Class != "",
		fit.Datacenter: filter.Datacenter != "",
		fit.NodePool:   filter.Pool != "",
		fit.Zone:       true,

		attributes.property(nomad.AttrInstanceType): guess.Node.Attribute(nomad.AttrInstanceType) != "",
		attributes.property(nomad.AttrLifeCycle):    want.Market != "",
	}
	guess.Unknown = func(property string) bool { return !known[property] }
	if guess.Best != nil {
		guess.Best.Unknown = guess.Unknown
	}
}
