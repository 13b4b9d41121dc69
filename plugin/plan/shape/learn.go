package shape

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// newestKept is how many of the newest nodes of one kind are remembered, beside the best equipped node.
const newestKept = 3

// learn returns a few samples of each kind of node, the newest first. It takes them from the remembered samples and
// from the nodes that the pool has, whether those are ready or down.
func learn(pool *roster.Roster) []roster.Sample {
	shortlists := map[kind]*shortlist{}
	eachSample(pool, func(sample roster.Sample) {
		k := kindOfSample(sample)
		if shortlists[k] == nil {
			shortlists[k] = &shortlist{bestEquipped: sample}
		}
		shortlists[k].consider(sample)
	})
	var samples []roster.Sample
	for _, list := range shortlists {
		samples = append(samples, lo.Union(list.newest, []roster.Sample{list.bestEquipped})...)
	}

	// Versions that no instance has any more stand in for the policy's version, until that has a sample of its own.
	if hasSampleOf(samples, pool.Template.Source) {
		inUse := map[cloud.Source]bool{pool.Template.Source: true}
		for _, instance := range pool.Own {
			inUse[instance.Source] = true
		}
		samples = slices.DeleteFunc(samples, func(s roster.Sample) bool { return !inUse[s.Source] })
	}
	slices.SortFunc(samples, newerFirst)
	return samples
}

// eachSample visits a sample of each node that the pool has or remembers. For a node that is both, the remembered
// sample wins only if it was better equipped.
func eachSample(pool *roster.Roster, visit func(roster.Sample)) {
	remembered := lo.KeyBy(pool.Samples, func(s roster.Sample) string { return s.Node.ID })
	for _, instance := range pool.Own {
		node := pool.NodeOf(instance.ID)
		isComplete := node != nil && node.Unread == "" && node.Status != nomad.NodeInitializing
		if !isComplete || instance.Group != pool.Backend.Owner {
			continue
		}
		sample := roster.Sample{Source: instance.Source, Offer: instance.Offer(), Node: node}
		earlier, known := remembered[node.ID]
		if known && kindOfSample(earlier) == kindOfSample(sample) && betterEquippedFirst(sample, earlier) > 0 {
			continue
		}
		delete(remembered, node.ID)
		visit(sample)
	}
	for _, sample := range remembered {
		visit(sample)
	}
}

func hasSampleOf(samples []roster.Sample, source cloud.Source) bool {
	return slices.ContainsFunc(samples, func(s roster.Sample) bool { return s.Source == source })
}

// shortlist holds the samples of one kind of node that are worth remembering.
type shortlist struct {
	// newest has the newest sample first.
	newest       []roster.Sample
	bestEquipped roster.Sample
}

func (s *shortlist) consider(sample roster.Sample) {
	if cmp.Or(betterEquippedFirst(sample, s.bestEquipped), newerFirst(sample, s.bestEquipped)) < 0 {
		s.bestEquipped = sample
	}
	at, _ := slices.BinarySearchFunc(s.newest, sample, newerFirst)
	s.newest = slices.Insert(s.newest, at, sample)
	s.newest = lo.Slice(s.newest, 0, newestKept)
}

// betterEquippedFirst orders samples by their number of drivers, CSI plugins and devices. A node should not stand
// for its kind if its driver or device has failed, or if a drain has stopped its CSI plugin.
func betterEquippedFirst(a, b roster.Sample) int {
	equipment := func(n *nomad.Node) int { return driversAndPlugins(n) + len(n.Devices) }
	return cmp.Or(
		cmp.Compare(equipment(b.Node), equipment(a.Node)),
		roster.TrueFirst(inService(a), inService(b)),
	)
}

// driversAndPlugins counts a node's healthy drivers and CSI plugins.
func driversAndPlugins(n *nomad.Node) int {
	return len(n.Drivers) + lo.CountBy(n.CSIPlugins, func(p nomad.CSIPlugin) bool { return p.Healthy })
}

// inService reports whether the node's system jobs should have been running when the node was read.
func inService(s roster.Sample) bool {
	drain := s.Node.Drain.Status
	return s.Node.Status == nomad.NodeReady && (drain == "" || drain == nomad.DrainCanceled)
}

func newerFirst(a, b roster.Sample) int {
	return cmp.Or(cmp.Compare(b.Node.CreateIndex, a.Node.CreateIndex), cmp.Compare(a.Node.ID, b.Node.ID))
}
