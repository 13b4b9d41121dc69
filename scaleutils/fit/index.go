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
// It is a binary tree over its hosts, followed by the successors. A search that finds
// nothing in a span notes the largest gaps there, and later searches skip the
// span unless one of them would do. Outside a trial hosts only fill up, so such
// a note can be too hopeful but never hides room, and placing updates nothing.
type index struct {
	hosts []*host
	root  span
	// fixed counts the leading rules that depend on the node alone.
	fixed int
	// lastFailed is the last rule that has turned a host down, or -1.
	lastFailed int
}

// span is a run of hosts.
type span struct {
	// gaps, once known, has an entry at least as large as each host's gap.
	gaps   []nomad.Resources
	known  bool
	halves *[2]span
}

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
	for i, rule := range rules {
		if rule.among == nil {
			continue
		}
		if hosts := rule.among(); len(hosts) < len(x.hosts) {
			x.hosts, x.lastFailed = hosts, i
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
	if h.suits == d.index {
		first = d.index.fixed
	}
	for i := first; i < len(d.rules); i++ {
		if i == d.index.fixed {
			h.suits = d.index
		}
		if !d.rules[i].admits(h) {
			return i
		}
	}
	return -1
}

// search visits the hosts that the demand admits and whose gap it wants, until
// visit returns false. The seed picks where it starts. If it wants a gap, it
// must want any larger one too.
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

type search struct {
	*demand
	successors []*host
	wants      func(nomad.Resources) bool
	visit      func(*host) bool
	from, to   int
	visited    int
}

// host returns nil for a position that no successor has taken yet.
func (s *search) host(position int) *host {
	if position < len(s.index.hosts) {
		return s.index.hosts[position]
	}
	if position -= len(s.index.hosts); position < len(s.successors) {
		return s.successors[position]
	}
	return nil
}

// walk searches the span from lo to hi, and reports whether to go on.
func (s *search) walk(sp *span, lo, hi int) bool {
	if max(lo, s.from) >= min(hi, s.to) || sp.known && !slices.ContainsFunc(sp.gaps, s.wants) {
		return true
	}
	if hi-lo <= leafSize {
		return s.walkLeaf(sp, lo, hi)
	}
	if sp.halves == nil {
		sp.halves = new([2]span)
	}
	left, right, mid, before := &sp.halves[0], &sp.halves[1], (lo+hi)/2, s.visited
	if !s.walk(left, lo, mid) || !s.walk(right, mid, hi) {
		return false
	}
	if s.visited == before && left.known && right.known {
		sp.gaps, sp.known = append(sp.gaps[:0], left.gaps...), true
		for _, gap := range right.gaps {
			sp.note(gap)
		}
	}
	return true
}

func (s *search) walkLeaf(sp *span, lo, hi int) bool {
	before := s.visited
	for position := max(lo, s.from); position < min(hi, s.to); position++ {
		if h := s.host(position); s.wants(s.gap(h, h.free)) && s.admits(h) {
			s.visited++
			if !s.visit(h) {
				return false
			}
		}
	}
	// A successor that joined in this trial may yet give its position to another.
	if last := s.host(hi - 1); s.visited > before || last == nil || last.shape != nil && last.before != nil {
		return true
	}
	sp.gaps, sp.known = sp.gaps[:0], true
	for position := lo; position < hi; position++ {
		if h := s.host(position); h.before != nil {
			sp.note(s.gap(h, h.before.free)) // The trial may be rolled back.
		} else if s.admits(h) {
			sp.note(s.gap(h, h.free))
		}
	}
	return true
}

// note adds a gap, and keeps only those that no other one contains.
func (sp *span) note(gap nomad.Resources) {
	if !slices.ContainsFunc(sp.gaps, gap.Within) {
		sp.gaps = append(slices.DeleteFunc(sp.gaps, func(other nomad.Resources) bool { return other.Within(gap) }), gap)
	}
}
