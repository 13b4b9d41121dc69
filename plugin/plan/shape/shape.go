// Package shape says what a new node of some template version, instance type, zone and market would offer.
// It learns that from samples of the pool's nodes, and estimates the rest from what EC2 says of the types.
//
// The package does no I/O, and knows nothing of the work or of what can be launched. Of the planner's packages it
// may import only roster. It may also import cloud, and the packages under scaleutils that do no I/O.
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

// kind is a kind of node: a template version, an instance type, a zone and a market. Its offer has no subnet.
type kind struct {
	source cloud.Source
	cloud.Offer
}

func kindOfOffer(source cloud.Source, offer cloud.Offer) kind {
	offer.Subnet = ""
	return kind{source, offer}
}

func kindOfSample(sample roster.Sample) kind { return kind{sample.Source, sample.Offer} }

// Shapes gives the shapes of one pool's new nodes. Of returns the same *fit.Shape whenever it is asked the same.
type Shapes struct {
	pool *roster.Roster
	// Samples are the nodes that there are to learn from, the newest first.
	Samples []roster.Sample
	// Undescribed are the instance types that a shape was wanted of, and that EC2 has not described.
	Undescribed []string

	// These cache the answers of Of, SizeOf and closestSample.
	shapes  map[kind]*fit.Shape
	sizes   map[kind]nomad.Resources
	closest map[kind]roster.Sample
}

// New returns the shapes of a pool.
func New(pool *roster.Roster) *Shapes {
	return &Shapes{
		pool:    pool,
		Samples: learn(pool),
		shapes:  map[kind]*fit.Shape{},
		sizes:   map[kind]nomad.Resources{},
		closest: map[kind]roster.Sample{},
	}
}

// Seen reports whether any node of the template version is known.
func (s *Shapes) Seen(source cloud.Source) bool { return hasSampleOf(s.Samples, source) }

// NewestIndex returns the CreateIndex of the newest known node of a template version and an instance type, or 0.
// An empty type stands for any type.
func (s *Shapes) NewestIndex(source cloud.Source, instanceType string) uint64 {
	for _, sample := range s.Samples {
		if sample.Source == source && (sample.Type == instanceType || instanceType == "") {
			return sample.Node.CreateIndex
		}
	}
	return 0
}

// Of returns the shape of a new node. A node of unknown size is expected to hold nothing.
func (s *Shapes) Of(source cloud.Source, offer cloud.Offer) *fit.Shape {
	want := kindOfOffer(source, offer)
	if s.shapes[want] == nil {
		s.shapes[want] = s.estimateShape(want)
	}
	return s.shapes[want]
}

func (s *Shapes) estimateShape(want kind) *fit.Shape {
	if len(s.Samples) == 0 {
		return s.fromPolicy(want)
	}
	result, sizeKnown := s.fromSamples(s.samplesFor(want), want)
	if !sizeKnown {
		result.Node.Allocatable = nomad.Resources{}
	}
	if !s.Seen(want.source) {
		s.trustOnlyPolicy(result, want)
	}
	return result
}

// OfInstance returns the shape that an instance is expected to have.
func (s *Shapes) OfInstance(i cloud.Instance) *fit.Shape { return s.Of(i.Source, i.Offer()) }

// SizeOf returns the allocatable resources of the shape that Of would return. It is much quicker than Of, because it
// does not work out the node's attributes and meta.
func (s *Shapes) SizeOf(source cloud.Source, offer cloud.Offer) nomad.Resources {
	want := kindOfOffer(source, offer)
	if len(s.Samples) == 0 || s.shapes[want] != nil {
		return s.Of(source, offer).Node.Allocatable
	}
	size, known := s.sizes[want]
	if !known {
		size = s.estimateSize(want)
		s.sizes[want] = size
	}
	return size
}

func (s *Shapes) estimateSize(want kind) nomad.Resources {
	samples := s.samplesFor(want)
	witnesses := lo.Map(samples, func(sample roster.Sample, _ int) witness { return witness{sample.Node, sample.Zone} })
	e := evidence{node: &nomad.Node{Capacity: samples[0].Node.Capacity}}
	e.takeUsualSize(witnesses)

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

// OfSuccessor returns the shape of a member's successor. Whatever is not known of the successor is taken to be as it is
// on the member, so that the replacement is tried.
func (s *Shapes) OfSuccessor(m *roster.Member, source cloud.Source, offer cloud.Offer) *fit.Shape {
	want := kindOfOffer(source, offer)
	samples := []roster.Sample{{Source: source, Offer: m.Instance.Offer(), Node: m.Node}}
	if s.Seen(source) {
		samples = s.samplesFor(want)
	}
	successor, sizeKnown := s.fromSamples(samples, want)
	successor.Unknown = nil
	successor.Best = nil
	if !sizeKnown {
		successor.Node.Allocatable = m.Node.Allocatable
	}
	return successor
}

// GPUs returns how many GPUs an instance type has, or 0 if EC2 has not described the type.
func (s *Shapes) GPUs(instanceType string) int {
	t, _ := s.describe(instanceType)
	return gpusOfType(t)
}

// fromSamples builds a shape from samples of one instance type, which need not be the type that is wanted.
// For another type, the size is known only if EC2 has described both types.
func (s *Shapes) fromSamples(samples []roster.Sample, want kind) (result *fit.Shape, sizeKnown bool) {
	seenType := samples[0].Type
	want.Type = cmp.Or(want.Type, seenType)
	e := evidenceOf(samples, want)
	result = &fit.Shape{Node: e.node, Type: want.Type, Most: e.node.Allocatable, AnyPlugin: !e.pluginsSeen}
	from, fromKnown := s.describe(seenType)
	if seenType == want.Type {
		if e.single || len(e.disputed) > 0 {
			result.Unknown = e.doubts
		}
		result.Best = atBest(result, e, from)
		return result, true
	}

	to, toKnown := s.describe(want.Type)
	result.Unknown = func(property string) bool {
		devicesUnknown := property == fit.Devices && !toKnown
		return variesWithType(property) || devicesUnknown || e.doubts(property)
	}
	result.Most = unlimited
	if toKnown {
		result.Node.Devices = devicesOf(to)
	}
	sizeKnown = fromKnown && toKnown
	if sizeKnown {
		result.Most = resize(result.Node, from, to)
	}
	if e.single {
		// The one node that was seen may have failed to mount its instance store.
		result.Most.DiskMB = max(result.Most.DiskMB, to.Store.TotalMB)
	}
	return result, sizeKnown
}

// variesWithType reports whether a property differs between instance types in a way that EC2 does not describe.
func variesWithType(property string) bool {
	ofCPU := strings.HasPrefix(property, "${attr.cpu.") && property != "${attr.cpu.arch}"
	ofMemory := strings.HasPrefix(property, "${attr.memory.")
	return ofCPU || ofMemory || property == fit.DeviceModels
}

// describe returns what EC2 says of an instance type. If that has not been read, it adds the type to Undescribed.
func (s *Shapes) describe(name string) (cloud.InstanceType, bool) {
	t, known := s.pool.TypeNamed(name)
	if !known && name != "" && !slices.Contains(s.Undescribed, name) {
		s.Undescribed = append(s.Undescribed, name)
	}
	return t, known
}
