package shape

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// newestKept is how many of the newest nodes of one kind are remembered, beside the best equipped.
const newestKept = 3

// learn returns a few samples of each template version, type, zone and market, the newest first. They are
// among those that are remembered and the nodes that the pool has, live or down.
func learn(pool *roster.Roster) []roster.Sample {
	remembered := lo.KeyBy(pool.Samples, func(s roster.Sample) string { return s.Node.ID })
	inUse := map[cloud.Source]bool{pool.Template.Source: true}
	kinds := map[key]*shortlist{}
	offer := func(sample roster.Sample) {
		if kinds[keyOf(sample)] == nil {
			kinds[keyOf(sample)] = &shortlist{richest: sample}
		}
		kinds[keyOf(sample)].offer(sample)
	}
	for _, i := range pool.Own {
		inUse[i.Source] = true
		n := pool.NodeOf(i.ID)
		if n == nil || n.Unread != "" || n.Status == nomad.NodeInitializing || i.Group != pool.Backend.Owner {
			continue
		}
		sample := roster.Sample{Source: i.Source, Offer: i.Offer(), Node: n}
		earlier, known := remembered[n.ID]
		if !known || keyOf(earlier) != keyOf(sample) || richerFirst(sample, earlier) <= 0 {
			delete(remembered, n.ID)
			offer(sample)
		}
	}
	for _, sample := range remembered {
		offer(sample)
	}

	var samples []roster.Sample
	for _, kind := range kinds {
		samples = append(samples, lo.Union(kind.newest, []roster.Sample{kind.richest})...)
	}
	// Other versions stand in for the policy's until that has a sample of its own.
	if slices.ContainsFunc(samples, func(s roster.Sample) bool { return s.Source == pool.Template.Source }) {
		samples = slices.DeleteFunc(samples, func(s roster.Sample) bool { return !inUse[s.Source] })
	}
	slices.SortFunc(samples, newerFirst)
	return samples
}

// shortlist holds the samples of one kind of node that are worth remembering.
type shortlist struct {
	// newest has the newest first.
	newest  []roster.Sample
	richest roster.Sample
}

func (s *shortlist) offer(sample roster.Sample) {
	if cmp.Or(richerFirst(sample, s.richest), newerFirst(sample, s.richest)) < 0 {
		s.richest = sample
	}
	at, _ := slices.BinarySearchFunc(s.newest, sample, newerFirst)
	s.newest = lo.Slice(slices.Insert(s.newest, at, sample), 0, newestKept)
}

// key is a kind of node. Its offer has no subnet.
type key struct {
	source cloud.Source
	cloud.Offer
}

func keyOf(s roster.Sample) key { return key{s.Source, s.Offer} }

// richerFirst keeps a node whose driver or device has failed, or whose storage plugin a drain has
// stopped, from standing for all.
func richerFirst(a, b roster.Sample) int {
	equipment := func(n *nomad.Node) int { return software(n) + len(n.Devices) }
	return cmp.Or(cmp.Compare(equipment(b.Node), equipment(a.Node)), roster.TrueFirst(inService(a), inService(b)))
}

// software counts a node's healthy drivers and storage plugins.
func software(n *nomad.Node) int {
	return len(n.Drivers) + lo.CountBy(n.CSIPlugins, func(p nomad.CSIPlugin) bool { return p.Healthy })
}

// inService reports whether the node's system jobs should have been running when it was read.
func inService(s roster.Sample) bool {
	return s.Node.Status == nomad.NodeReady && (s.Node.Drain.Status == "" || s.Node.Drain.Status == nomad.DrainCanceled)
}

func newerFirst(a, b roster.Sample) int {
	return cmp.Or(cmp.Compare(b.Node.CreateIndex, a.Node.CreateIndex), cmp.Compare(a.Node.ID, b.Node.ID))
}

// witnesses returns the samples that say the most about a kind of node. They are of one template version and
// type, and the closest comes first. Where EC2 chooses the type, they are of the smallest.
func (s *Shapes) witnesses(want key) []roster.Sample {
	closest := s.closestTo(want.source, want.Type)
	alike := lo.Filter(s.Samples, func(sample roster.Sample, _ int) bool {
		return sample.Source == closest.Source && sample.Type == closest.Type
	})
	slices.SortStableFunc(alike, func(a, b roster.Sample) int {
		return cmp.Or(roster.TrueFirst(a.Zone == want.Zone, b.Zone == want.Zone), roster.TrueFirst(a.Market == want.Market, b.Market == want.Market))
	})
	return alike
}

// closestTo returns the sample that says the most about a template version and type.
func (s *Shapes) closestTo(source cloud.Source, instanceType string) roster.Sample {
	kind := key{source, cloud.Offer{Type: instanceType}}
	if closest, known := s.closest[kind]; known {
		return closest
	}
	// A node that keeps its data on an instance store does not show the size of the root volume, nor the reverse.
	wantsStore := s.hasStore(instanceType)
	sameStorage := func(sample roster.Sample) bool { return s.hasStore(sample.Type) == wantsStore }
	sameFamily := func(sample roster.Sample) bool { return cloud.FamilyOf(sample.Type) == cloud.FamilyOf(instanceType) }
	s.closest[kind] = slices.MinFunc(s.Samples, func(a, b roster.Sample) int {
		return cmp.Or(
			roster.TrueFirst(a.Source == source, b.Source == source),
			roster.TrueFirst(a.Type == instanceType, b.Type == instanceType),
			lo.Ternary(instanceType == "", cmp.Compare(a.Node.Allocatable.MemoryMB, b.Node.Allocatable.MemoryMB), 0),
			cmp.Compare(software(b.Node), software(a.Node)),
			roster.TrueFirst(sameFamily(a), sameFamily(b)),
			roster.TrueFirst(sameStorage(a), sameStorage(b)),
			richerFirst(a, b),
		)
	})
	return s.closest[kind]
}

func (s *Shapes) hasStore(instanceType string) bool {
	t, _ := s.pool.TypeNamed(instanceType)
	return t.Store.Disks > 0
}
