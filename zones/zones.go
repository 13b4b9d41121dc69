// Package zones counts instances by availability zone, and says where the next
// one goes and where the next one leaves. It does no I/O, and imports no other package of this module.
package zones

import (
	"cmp"
	"maps"
	"slices"
)

// Tally is the number of instances in each zone. An absent zone has none.
type Tally map[string]int

// Undecided stands in a tally for the part of the count that no zone holds,
// such as instances that an Auto Scaling group has yet to launch.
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

// With returns a copy in which a zone has n more instances.
func (t Tally) With(zone string, n int) Tally {
	changed := make(Tally, len(t)+1)
	maps.Copy(changed, t)
	changed[zone] += n
	return changed
}

// Shortfall spreads n of the tally's instances over its zones, as evenly as the zones' sizes allow,
// and returns by how many each zone's share exceeds have. When n does not divide evenly,
// the remainder goes to the zones that have the most already.
func (t Tally) Shortfall(n int, have Tally) Tally {
	share, lacks := Tally{}, Tally{}
	open := slices.SortedFunc(maps.Keys(t), func(a, b string) int {
		return cmp.Or(cmp.Compare(have[b], have[a]), cmp.Compare(a, b))
	})
	left := min(n, t.Total())
	for left > 0 {
		open = slices.DeleteFunc(open, func(zone string) bool { return share[zone] >= t[zone] })
		each := max(left/len(open), 1)
		for _, zone := range open {
			more := min(each, left, t[zone]-share[zone])
			share[zone] += more
			left -= more
			lacks[zone] = max(share[zone]-have[zone], 0)
		}
	}
	return lacks
}
