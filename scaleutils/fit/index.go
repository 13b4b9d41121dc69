package fit

import (
	"cmp"
	"slices"
	"strings"

	"aws-ec2/scaleutils/nomad"
)

// leafSize is the most hosts that a span holds without being split.
const leafSize = 16

// index finds the hosts that pass a set of rules and have room, without a look
// at every host: otherwise a full cluster would cost nodes × allocations.
//
// The index is a binary tree over its hosts, followed by the successors. A search that finds nothing
// in a span notes the largest gaps there. Later searches skip the span unless one of those gaps would do.
// Outside a trial, hosts only fill up. So a note may promise too much but never hides room,
// and a placement does not have to update the index.
type index struct {
	hosts []*host
	root  span
	// fixed counts the leading rules that depend on the node alone.
	fixed int
	// lastFailed is the last rule that has turned a host down, or -1.
	lastFailed int
}

// span is a node of the index's tree, and covers a run of hosts.
type span struct {
	// gaps is valid once known is true. For each host's gap, it then has an entry that is at least as large.
	gaps  []nomad.Resources
	known bool
	// halves is nil for a leaf, and until a search enters the span.
	halves *[2]span
}

// indexFor returns the index of a set of rules, and builds it on first use.
func indexFor(r *Room, rules []rule) *index {
	var key strings.Builder
	for _, rule := range rules {
		key.WriteString(cmp.Or(rule.key, rule.needs))
		key.WriteByte(0)
	}
	if known := r.indexes[key.String()]; known != nil {
		return known
	}
	x := &index{hosts: r.targets, lastFailed: -1}
	x.fixed = slices.IndexFunc(rules, func(r rule) bool { return r.kind != NoMatch || r.usesAllocs })
	// The index covers only the shortest list of hosts that any rule offers.
	for i, rule := range rules {
		if rule.among == nil {
			continue
		}
		hosts := rule.among()
		if len(hosts) < len(x.hosts) {
			x.hosts = hosts
			x.lastFailed = i
		}
	}
	r.indexes[key.String()] = x
	return x
}

// admits reports whether the host takes work and passes the demand's rules.
func (d *demand) admits(h *host) bool {
	if !h.open {
		return false
	}
	failed := d.firstFailed(h)
	d.index.lastFailed = max(d.index.lastFailed, failed)
	return failed < 0
}

// firstFailed returns the first rule that the host fails, or -1.
func (d *demand) firstFailed(h *host) int {
	first := 0
	if h.passedFixed == d.index {
		first = d.index.fixed
	}
	for i := first; i < len(d.rules); i++ {
		if i == d.index.fixed {
			h.passedFixed = d.index
		}
		if !d.rules[i].admits(h) {
			return i
		}
	}
	return -1
}

// search visits the hosts that the demand admits and whose gap passes wants, until visit returns false.
// The seed picks the first host. If wants accepts a gap, it must accept every larger gap too.
func (r *Room) search(d *demand, seed uint64, wants func(gap nomad.Resources) bool, visit func(*host) bool) {
	n := len(d.index.hosts) + len(r.successors)
	if n == 0 || d.unmovable != nil {
		return
	}
	// There is a position for every successor that there could be: one for each node.
	positions := len(d.index.hosts) + len(r.hosts)
	s := search{demand: d, successors: r.successors, wants: wants, visit: visit}
	start := int(seed % uint64(n))
	for _, part := range [][2]int{{start, n}, {0, start}} {
		s.from, s.to = part[0], part[1]
		if !s.walk(&d.index.root, 0, positions) {
			return
		}
	}
}

// search is the state of one call of Room.search.
type search struct {
	*demand
	successors []*host
	wants      func(nomad.Resources) bool
	visit      func(*host) bool
	// from and to bound the positions that are being searched. The position to is left out.
	from, to int
	// visited counts the calls of visit.
	visited int
}

// host returns the host at a position, or nil for a position that no successor has taken yet.
func (s *search) host(position int) *host {
	if position < len(s.index.hosts) {
		return s.index.hosts[position]
	}
	position -= len(s.index.hosts)
	if position < len(s.successors) {
		return s.successors[position]
	}
	return nil
}

// walk searches the span from lo to hi, and reports whether to go on.
func (s *search) walk(sp *span, lo, hi int) bool {
	if max(lo, s.from) >= min(hi, s.to) {
		return true
	}
	if sp.known && !slices.ContainsFunc(sp.gaps, s.wants) {
		return true
	}
	if hi-lo <= leafSize {
		return s.walkLeaf(sp, lo, hi)
	}
	if sp.halves == nil {
		sp.halves = new([2]span)
	}
	left, right := &sp.halves[0], &sp.halves[1]
	mid := (lo + hi) / 2
	visitedBefore := s.visited
	if !s.walk(left, lo, mid) || !s.walk(right, mid, hi) {
		return false
	}
	if s.visited == visitedBefore && left.known && right.known {
		sp.gaps = append(sp.gaps[:0], left.gaps...)
		sp.known = true
		for _, gap := range right.gaps {
			sp.note(gap)
		}
	}
	return true
}

// walkLeaf is walk for a span that is not split. If it visits no host, it notes the span's gaps.
func (s *search) walkLeaf(sp *span, lo, hi int) bool {
	visitedBefore := s.visited
	for position := max(lo, s.from); position < min(hi, s.to); position++ {
		h := s.host(position)
		if s.wants(s.gap(h, h.free)) && s.admits(h) {
			s.visited++
			if !s.visit(h) {
				return false
			}
		}
	}
	if s.visited == visitedBefore && s.isFinal(hi-1) {
		s.noteGaps(sp, lo, hi)
	}
	return true
}

// isFinal reports whether a position has the host that it will keep. A successor that joined in the
// running trial may be rolled back, and another may then take its position.
func (s *search) isFinal(position int) bool {
	h := s.host(position)
	return h != nil && (h.shape == nil || h.before == nil)
}

// noteGaps records the largest gaps of a leaf.
func (s *search) noteGaps(sp *span, lo, hi int) {
	sp.gaps = sp.gaps[:0]
	sp.known = true
	for position := lo; position < hi; position++ {
		h := s.host(position)
		if h.before != nil {
			sp.note(s.gap(h, h.before.free)) // The trial may be rolled back.
		} else if s.admits(h) {
			sp.note(s.gap(h, h.free))
		}
	}
}

// note adds a gap, and keeps only the gaps that no other gap contains.
func (sp *span) note(gap nomad.Resources) {
	if slices.ContainsFunc(sp.gaps, gap.Within) {
		return
	}
	sp.gaps = slices.DeleteFunc(sp.gaps, func(other nomad.Resources) bool { return other.Within(gap) })
	sp.gaps = append(sp.gaps, gap)
}
