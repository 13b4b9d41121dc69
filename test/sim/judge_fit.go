package sim

import (
	"cmp"
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// survey is the cluster's room at one instant.
type survey struct {
	at    time.Time
	hosts []host
	// drained are the nodes that the process has begun to drain since.
	drained []*node
}

// host is a node, and the jobs of the allocations that are meant to go on there.
type host struct {
	*node
	open bool
	work []*job
}

// surveyRoom also counts as open the nodes that were so in the given reading.
func (w *world) surveyRoom(read []*nomad.Node) *survey {
	s := &survey{at: w.now, hosts: make([]host, len(w.nodes))}
	for i, n := range w.nodes {
		open := n.takesWork() ||
			slices.ContainsFunc(read, func(r *nomad.Node) bool { return r.ID == n.id && r.TakesWork() })
		s.hosts[i] = host{node: n, open: open}
		for _, a := range n.allocs {
			if a.Wanted() {
				s.hosts[i].work = append(s.hosts[i].work, a.job)
			}
		}
	}
	return s
}

// judgeFit looks for any packing at all of the work of n, together with that of the
// other nodes that the same plan drains. The plan can only answer for the cluster as
// it was read, so a packing then will do as well as one now.
func (p *process) judgeFit(n *node) {
	leaving := []*node{n}
	if s := p.survey; s != nil && p.since(s.at) <= longestAction {
		s.drained = append(s.drained, n)
		if leaving = s.drained; s.fits(leaving) {
			return
		}
	}
	if !p.surveyRoom(nil).fits(leaving) {
		p.breaks(checksFit, n.instance.ID, "%s drains %s, whose work has nowhere to go", p, n.instance.ID)
	}
}

// bin is a node that stays.
type bin struct {
	*node
	left nomad.Resources
	work []*job
}

func (s *survey) fits(leaving []*node) bool {
	var bins []bin
	var movers []*job
	for _, h := range s.hosts {
		switch {
		case slices.Contains(leaving, h.node):
			movers = append(movers, s.moversOf(h)...)
		case h.open:
			b := bin{h.node, h.instance.size(), slices.Clone(h.work)}
			for _, j := range h.work {
				b.left = b.left.Minus(j.size)
			}
			bins = append(bins, b)
		}
	}
	slices.SortFunc(movers, func(a, b *job) int {
		return cmp.Or(cmp.Compare(b.size.CPU, a.size.CPU), cmp.Compare(a.id.Name, b.id.Name))
	})
	return pack(movers, bins, 0)
}

// moversOf returns the services of a node, less those that wait for its data volume. If its successor has taken an
// allocation
// that was queued, one of the same job may queue in its place.
func (s *survey) moversOf(old host) []*job {
	movers := filter(old.work, func(j *job) bool {
		abandoned := old.instance.forced() && j.mount.volume != ""
		return !j.purged && j.kind == nomad.Service && !abandoned && !j.mount.perAlloc
	})
	for _, h := range s.hosts {
		if h.instance.Tags.Get(cloud.TagReplaces) != old.instance.ID {
			continue
		}
		for _, j := range h.instance.queuedAtLaunch {
			if i := slices.Index(movers, j); i >= 0 && slices.Contains(h.work, j) {
				movers = slices.Delete(movers, i, i+1)
			}
		}
	}
	return movers
}

// pack tries every way. Allocations of one job are alike, so they take bins in order.
func pack(movers []*job, bins []bin, from int) bool {
	if len(movers) == 0 {
		return true
	}
	j := movers[0]
	for i := from; i < len(bins); i++ {
		b := bins[i]
		if !j.suits(b.node) || !j.size.Within(b.left) || j.distinctHosts && slices.Contains(b.work, j) {
			continue
		}
		next := 0
		if len(movers) > 1 && movers[1] == j {
			next = i
		}
		bins[i].left, bins[i].work = b.left.Minus(j.size), append(bins[i].work, j)
		packed := pack(movers[1:], bins, next)
		if bins[i] = b; packed {
			return true
		}
	}
	return false
}
