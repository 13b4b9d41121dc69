// Package zones counts instances by availability zone, and says where the next
// one goes and where the next one leaves. It does no I/O.
package zones

import (
	"cmp"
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
