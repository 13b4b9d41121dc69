package shape

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// learn returns the best sample of each template version, type and zone, among those that
// are remembered and the nodes that the pool has, live or down.
func learn(pool *roster.Roster) []roster.Sample {
	best := lo.KeyBy(pool.Samples, keyOf)
	inUse := map[cloud.Source]bool{pool.Template.Source: true}
	for _, i := range pool.Own {
		n := pool.NodeOf(i.ID)
		if inUse[i.Source] = true; n == nil || n.Unread != "" || n.Status == nomad.NodeInitializing || i.Group != pool.Backend.Owner {
			continue
		}
		sample := roster.Sample{Source: i.Source, Type: i.Type, Zone: i.Zone, Node: n}
		if known, ok := best[keyOf(sample)]; !ok || cmp.Or(richerFirst(sample, known), newerFirst(sample, known)) <= 0 {
			best[keyOf(sample)] = sample
		}
	}
	samples := lo.Values(best)
	// Other versions stand in for the policy's until that has a sample of its own.
	if slices.ContainsFunc(samples, func(s roster.Sample) bool { return s.Source == pool.Template.Source }) {
		samples = slices.DeleteFunc(samples, func(s roster.Sample) bool { return !inUse[s.Source] })
	}
	slices.SortFunc(samples, func(a, b roster.Sample) int {
		return cmp.Or(newerFirst(a, b), cmp.Compare(a.Node.ID, b.Node.ID), cmp.Compare(a.Type, b.Type))
	})
	return samples
}

type key struct {
	source     cloud.Source
	kind, zone string
}

func keyOf(s roster.Sample) key { return key{s.Source, s.Type, s.Zone} }

// richerFirst keeps a node whose driver has failed, or whose storage plugin a drain has
// stopped, from standing for all.
func richerFirst(a, b roster.Sample) int {
	software := func(n *nomad.Node) int {
		return len(n.Drivers) + lo.CountBy(n.CSIPlugins, func(p nomad.CSIPlugin) bool { return p.Healthy })
	}
	return cmp.Compare(software(b.Node), software(a.Node))
}

func newerFirst(a, b roster.Sample) int { return cmp.Compare(b.Node.CreateIndex, a.Node.CreateIndex) }

// closest returns the sample that says the most about a node. Where EC2 chooses the type,
// that is the smallest.
func closest(samples []roster.Sample, want key) roster.Sample {
	return slices.MinFunc(samples, func(a, b roster.Sample) int {
		return cmp.Or(
			roster.TrueFirst(a.Source == want.source, b.Source == want.source),
			roster.TrueFirst(a.Type == want.kind, b.Type == want.kind),
			richerFirst(a, b),
			lo.Ternary(want.kind == "", cmp.Compare(a.Node.Allocatable.MemoryMB, b.Node.Allocatable.MemoryMB), 0),
			roster.TrueFirst(a.Zone == want.zone, b.Zone == want.zone),
		)
	})
}
