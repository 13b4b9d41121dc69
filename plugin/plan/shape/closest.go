package shape

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
)

// samplesFor returns the samples that say the most about a kind of node. They are all of one template version and
// one instance type. Those of the wanted zone come first, and then those of the wanted market.
func (s *Shapes) samplesFor(want kind) []roster.Sample {
	closest := s.closestSample(want.source, want.Type)
	alike := lo.Filter(s.Samples, func(sample roster.Sample, _ int) bool {
		return sample.Source == closest.Source && sample.Type == closest.Type
	})
	slices.SortStableFunc(alike, func(a, b roster.Sample) int {
		return cmp.Or(
			roster.TrueFirst(a.Zone == want.Zone, b.Zone == want.Zone),
			roster.TrueFirst(a.Market == want.Market, b.Market == want.Market),
		)
	})
	return alike
}

// closestSample returns the sample that says the most about a template version and an instance type.
// The type is empty where EC2 chooses it.
func (s *Shapes) closestSample(source cloud.Source, instanceType string) roster.Sample {
	want := kind{source, cloud.Offer{Type: instanceType}}
	if closest, known := s.closest[want]; known {
		return closest
	}

	// Where EC2 chooses the type, only the smallest type that it has chosen can be counted on.
	smallerFirstIfAnyType := func(a, b roster.Sample) int {
		if instanceType != "" {
			return 0
		}
		return cmp.Compare(a.Node.Allocatable.MemoryMB, b.Node.Allocatable.MemoryMB)
	}
	sameFamily := func(sample roster.Sample) bool { return cloud.FamilyOf(sample.Type) == cloud.FamilyOf(instanceType) }
	// A node that keeps its data on an instance store does not show the size of the root volume, nor the reverse.
	wantsStore := s.hasStore(instanceType)
	sameStorage := func(sample roster.Sample) bool { return s.hasStore(sample.Type) == wantsStore }

	s.closest[want] = slices.MinFunc(s.Samples, func(a, b roster.Sample) int {
		return cmp.Or(
			roster.TrueFirst(a.Source == source, b.Source == source),
			roster.TrueFirst(a.Type == instanceType, b.Type == instanceType),
			smallerFirstIfAnyType(a, b),
			cmp.Compare(driversAndPlugins(b.Node), driversAndPlugins(a.Node)),
			roster.TrueFirst(sameFamily(a), sameFamily(b)),
			roster.TrueFirst(sameStorage(a), sameStorage(b)),
			betterEquippedFirst(a, b),
		)
	})
	return s.closest[want]
}

func (s *Shapes) hasStore(instanceType string) bool {
	t, _ := s.pool.TypeNamed(instanceType)
	return t.Store.Disks > 0
}
