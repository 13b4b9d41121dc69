// Package shape says what a node of some template version, type, zone and market would offer. It
// learns that from the pool's nodes, and estimates the rest from what EC2 says of the types.
package shape

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// unlimited is the most that a node of unknown size could offer.
var unlimited = nomad.Resources{CPU: math.MaxInt32, MemoryMB: math.MaxInt32, DiskMB: math.MaxInt32}

// Shapes answers for one pool. The same question always gets the same Shape.
type Shapes struct {
	pool *roster.Roster
	// Samples are all that there is to learn from.
	Samples []roster.Sample
	// Undescribed are the types that a shape was wanted of, and that EC2 has not described.
	Undescribed []string

	// These hold the answers so far.
	made    map[key]*fit.Shape
	sizes   map[key]nomad.Resources
	closest map[key]roster.Sample
}

// New returns the shapes of a pool.
func New(pool *roster.Roster) *Shapes {
	return &Shapes{pool: pool, Samples: learn(pool), made: map[key]*fit.Shape{}, sizes: map[key]nomad.Resources{}, closest: map[key]roster.Sample{}}
}

// Seen reports whether any node of the template version is known.
func (s *Shapes) Seen(source cloud.Source) bool {
	return slices.ContainsFunc(s.Samples, func(sample roster.Sample) bool { return sample.Source == source })
}

// Newest returns the index of the newest node that is known of a template version and type, or 0.
func (s *Shapes) Newest(source cloud.Source, instanceType string) uint64 {
	for _, sample := range s.Samples {
		if sample.Source == source && (sample.Type == instanceType || instanceType == "") {
			return sample.Node.CreateIndex
		}
	}
	return 0
}

// Of returns the shape of a new node. One of unknown size is expected to hold nothing.
func (s *Shapes) Of(source cloud.Source, offer cloud.Offer) *fit.Shape {
	offer.Subnet = ""
	want := key{source, offer}
	switch {
	case s.made[want] != nil:
	case len(s.Samples) == 0:
		s.made[want] = s.fromPolicy(want)
	default:
		shape, sized := s.fromSamples(s.witnesses(want), want)
		if !sized {
			shape.Node.Allocatable = nomad.Resources{}
		}
		if !s.Seen(source) {
			s.takePolicyAsGiven(shape, want)
		}
		s.made[want] = shape
	}
	return s.made[want]
}

// SizeOf returns what Of would expect a new node to offer. It is much quicker, as it leaves the node's properties out.
func (s *Shapes) SizeOf(source cloud.Source, offer cloud.Offer) nomad.Resources {
	offer.Subnet = ""
	want := key{source, offer}
	if len(s.Samples) == 0 || s.made[want] != nil {
		return s.Of(source, offer).Node.Allocatable
	}
	size, known := s.sizes[want]
	if !known {
		size = s.estimateSize(want)
		s.sizes[want] = size
	}
	return size
}

func (s *Shapes) estimateSize(want key) nomad.Resources {
	samples := s.witnesses(want)
	e := evidence{node: &nomad.Node{Capacity: samples[0].Node.Capacity}}
	e.takeUsualSize(lo.Map(samples, func(sample roster.Sample, _ int) witness { return witness{sample.Node, sample.Zone} }))
	seenType := samples[0].Type
	if want.Type == "" || want.Type == seenType {
		return e.node.Allocatable
	}
	from, fromKnown := s.describe(seenType)
	to, toKnown := s.describe(want.Type)
	if !fromKnown || !toKnown {
		return nomad.Resources{}
	}
	resize(e.node, from, to)
	return e.node.Allocatable
}

// GPUs returns how many a type has, or 0 if EC2 has not described it.
func (s *Shapes) GPUs(instanceType string) int {
	t, _ := s.describe(instanceType)
	return gpusOfType(t)
}

// OfInstance returns the shape that an instance is expected to have.
func (s *Shapes) OfInstance(i cloud.Instance) *fit.Shape { return s.Of(i.Source, i.Offer()) }

// After returns the shape of a member's successor. What is not known of it is taken to be
// as on the member, so that it gets a try.
func (s *Shapes) After(m *roster.Member, source cloud.Source, offer cloud.Offer) *fit.Shape {
	offer.Subnet = ""
	want, samples := key{source, offer}, []roster.Sample{{Source: source, Offer: m.Instance.Offer(), Node: m.Node}}
	if s.Seen(source) {
		samples = s.witnesses(want)
	}
	shape, sized := s.fromSamples(samples, want)
	shape.Unknown, shape.Best = nil, nil
	if !sized {
		shape.Node.Allocatable = m.Node.Allocatable
	}
	return shape
}

func (s *Shapes) fromSamples(samples []roster.Sample, want key) (shape *fit.Shape, sized bool) {
	seenType := samples[0].Type
	want.Type = cmp.Or(want.Type, seenType)
	e := weigh(samples, want)
	shape = &fit.Shape{Node: e.node, Type: want.Type, Most: e.node.Allocatable, AnyPlugin: !e.pluginsSeen}
	from, fromKnown := s.describe(seenType)
	if seenType == want.Type {
		if e.alone || len(e.disputed) > 0 {
			shape.Unknown = e.doubts
		}
		shape.Best = atBest(shape, e, from)
		return shape, true
	}

	to, toKnown := s.describe(want.Type)
	shape.Unknown = func(property string) bool {
		return followsType(property) || property == fit.Devices && !toKnown || e.doubts(property)
	}
	if shape.Most = unlimited; toKnown {
		shape.Node.Devices = devicesOf(to)
	}
	if fromKnown && toKnown {
		shape.Most = resize(shape.Node, from, to)
	}
	if e.alone {
		// The one node may have failed to mount its instance store.
		shape.Most.DiskMB = max(shape.Most.DiskMB, to.Store.TotalMB)
	}
	return shape, fromKnown && toKnown
}

// followsType reports whether a property differs between types in a way that EC2 does not tell.
func followsType(property string) bool {
	hardware := strings.HasPrefix(property, "${attr.cpu.") && property != "${attr.cpu.arch}" || strings.HasPrefix(property, "${attr.memory.")
	return hardware || property == fit.DeviceModels
}

func (s *Shapes) describe(name string) (cloud.InstanceType, bool) {
	t, known := s.pool.TypeNamed(name)
	if !known && name != "" && !slices.Contains(s.Undescribed, name) {
		s.Undescribed = append(s.Undescribed, name)
	}
	return t, known
}
