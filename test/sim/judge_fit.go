package sim

import (
	"cmp"
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// roomSnapshot is the cluster's room at one instant.
type roomSnapshot struct {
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

// snapshotRoom records the cluster's room now. A node also counts as open if it took work in the given reading.
func (w *world) snapshotRoom(read []*nomad.Node) *roomSnapshot {
	s := &roomSnapshot{at: w.now, hosts: make([]host, len(w.nodes))}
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

// judgeFit checks that some packing exists for a node's work, together with the work of the other nodes that the same
// plan drains. A plan knows the cluster only as it was read, so a packing at that time will do as well as one now.
func (p *process) judgeFit(n *node) {
	leaving := []*node{n}
	s := p.roomSnapshot
	if s != nil && p.since(s.at) <= longestAction {
		s.drained = append(s.drained, n)
		leaving = s.drained
		if s.fits(leaving) {
			return
		}
	}
	if !p.snapshotRoom(nil).fits(leaving) {
		p.breaks(checksFit, n.instance.ID, "%s drains %s, whose work has nowhere to go", p, n.instance.ID)
	}
}

// bin is a node that stays.
type bin struct {
	*node
	left nomad.Resources
	work []*job
}

func (s *roomSnapshot) fits(leaving []*node) bool {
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

// moversOf returns a job for each service allocation that has to find room elsewhere. Allocations that wait for the
// node's data volume are left out. So is one for each queued allocation that the node's successor has taken, because
// an allocation of the same job may queue in its place.
func (s *roomSnapshot) moversOf(old host) []*job {
	movers := filter(old.work, func(j *job) bool {
		abandoned := old.instance.forced() && j.mount.volume != ""
		return !j.purged && j.kind == nomad.Service && !abandoned && !j.mount.perAlloc
	})
	for _, h := range s.hosts {
		if h.instance.Tags.Get(cloud.TagReplaces) != old.instance.ID {
			continue
		}
		for _, j := range h.instance.queuedAtLaunch {
			i := slices.Index(movers, j)
			if i >= 0 && slices.Contains(h.work, j) {
				movers = slices.Delete(movers, i, i+1)
			}
		}
	}
	return movers
}

// pack tries every way to put the movers into the bins. Allocations of one job are alike, so they take bins in order.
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
		bins[i].left = b.left.Minus(j.size)
		bins[i].work = append(bins[i].work, j)
		packed := pack(movers[1:], bins, next)
		bins[i] = b
		if packed {
			return true
		}
	}
	return false
}
