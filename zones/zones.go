// Package zones counts instances by availability zone, and says where the next
// one goes and where the next one leaves. It does no I/O.
package zones

import (
	"cmp"
	"maps"
	"slices"
)

// Tally is the number of instances in each zone. An absent zone has none.
type Tally map[string]int

// Undecided stands in a tally for the part of the count that no zone holds, as when a group has yet to launch it.
const Undecided = ""

// Total returns the number of instances in all zones.
func (t Tally) Total() int {
	total := 0
	for _, n := range t {
		total += n
	}
	return total
}

// EmptiestFirst returns the zones in the order in which they get an instance.
// Ties break by name.
func (t Tally) EmptiestFirst(among []string) []string {
	return slices.SortedFunc(slices.Values(among), func(a, b string) int {
		return cmp.Or(cmp.Compare(t[a], t[b]), cmp.Compare(a, b))
	})
}

// CompareForRemoval is negative when zone a should lose an instance before
// zone b. It is 0 for equally full zones, between which the caller chooses.
func (t Tally) CompareForRemoval(a, b string) int { return cmp.Compare(t[b], t[a]) }

// MoveEvens reports whether moving one instance would make two zones more even.
// The move back then would not, so such moves never go in circles.
func (t Tally) MoveEvens(from, to string) bool { return t[from]-t[to] > 1 }

// With returns a copy in which a zone has n more.
func (t Tally) With(zone string, n int) Tally {
	changed := make(Tally, len(t)+1)
	maps.Copy(changed, t)
	changed[zone] += n
	return changed
}

// Shortfall returns what each zone lacks, if n of the instances are to be of the kind that have
// counts, as evenly as the zones' sizes allow. One that is left over goes where there is one already.
func (t Tally) Shortfall(n int, have Tally) Tally {
	share, lacks := Tally{}, Tally{}
	open := slices.SortedFunc(maps.Keys(t), func(a, b string) int { return cmp.Or(cmp.Compare(have[b], have[a]), cmp.Compare(a, b)) })
	for n = min(n, t.Total()); n > 0; {
		open = slices.DeleteFunc(open, func(zone string) bool { return share[zone] >= t[zone] })
		each := max(n/len(open), 1)
		for _, zone := range open {
			more := min(each, n, t[zone]-share[zone])
			share[zone], n = share[zone]+more, n-more
			lacks[zone] = max(share[zone]-have[zone], 0)
		}
	}
	return lacks
}
