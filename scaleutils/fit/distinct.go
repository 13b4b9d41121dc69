package fit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

// ownIndexFrom is the count from which a task group with distinct_hosts gets an index of its own. Such a
// group rules out so many hosts that an index is cheaper than testing them again in each search.
const ownIndexFrom = 64

// inScope reports whether an allocation belongs to a group, or to a whole job
// if the scope has no group name.
func inScope(a *nomad.Alloc, scope nomad.TaskGroupID) bool {
	return namedAs(a, scope) && a.Group.Job.Namespace == scope.Job.Namespace
}

// namedAs is inScope for any namespace.
func namedAs(a *nomad.Alloc, scope nomad.TaskGroupID) bool {
	return a.Group.Job.Name == scope.Job.Name && (scope.Name == "" || a.Group.Name == scope.Name)
}

func (d *demand) requireDistinctHosts(c nomad.Constraint, scope nomad.TaskGroupID) {
	enabled, err := strconv.ParseBool(c.Right)
	if err == nil && !enabled {
		return
	}
	d.distinctHosts = true
	rule := rule{
		kind:    NoMatch,
		needs:   "a node to itself (distinct_hosts)",
		crowded: func(nodes string) string { return "has distinct_hosts, and " + nodes + " already runs it" },
		admits: func(h *host) bool {
			// Before Nomad 1.7, a job of the same name in any namespace counted.
			return lo.CountBy(h.allocs, func(a *nomad.Alloc) bool { return namedAs(a, scope) }) == 0
		},
	}
	if d.group.Count < ownIndexFrom {
		d.separation = append(d.separation, rule)
		return
	}
	rule.key = fmt.Sprintf("distinct_hosts %q %q", scope.Job.Name, scope.Name)
	rule.usesAllocs = true
	d.rules = append(d.rules, rule)
}

// tally counts the allocations of a job or a task group by a property of their nodes, for distinct_property.
type tally struct {
	property string
	counts   map[string]int
}

type tallyID struct {
	scope    nomad.TaskGroupID
	property string
}

// add counts n more allocations on the host, which may be nil.
func (t *tally) add(h *host, n int) {
	if h == nil {
		return
	}
	v := h.resolve(t.property)
	if v.set {
		t.counts[v.text] += n
	}
}

func requireDistinctProperty(r *Room, d *demand, c nomad.Constraint, scope nomad.TaskGroupID) {
	most, err := strconv.Atoi(cmp.Or(c.Right, "1"))
	if err != nil {
		why := fmt.Sprintf("has distinct_property with the limit %q, which is not a number", c.Right)
		d.markUnmovable(Unjudged, why)
		return
	}
	r.requireConstraint(d, nomad.Constraint{Left: c.Left, Operator: "is_set"})
	t := tallyOf(r, tallyID{scope, c.Left})
	if !slices.Contains(d.tallies, t) {
		d.tallies = append(d.tallies, t)
	}
	d.separation = append(d.separation, rule{
		kind: NoMatch,
		crowded: func(nodes string) string {
			return fmt.Sprintf("has distinct_property, and %s shares its %q with %s of it",
				nodes, c.Left, words.Plural(most, "allocation"))
		},
		admits: func(h *host) bool { return t.counts[h.resolve(c.Left).text] < most },
	})
}

// tallyOf returns a tally, and builds it on first use from where the allocations run. No allocation in
// the scope can have moved by then, because a move needs the demand, and building the demand builds the tally.
func tallyOf(r *Room, id tallyID) *tally {
	if r.tallies[id] == nil {
		t := &tally{property: id.property, counts: map[string]int{}}
		for _, a := range r.catalog.allocsOf()[id.scope.Job] {
			if inScope(a, id.scope) {
				t.add(r.hosts[a.Node], 1)
			}
		}
		r.tallies[id] = t
	}
	return r.tallies[id]
}

// excludedBy returns the first rule of separation that the host fails, or nil.
func (d *demand) excludedBy(h *host) *rule {
	for i := range d.separation {
		if !d.separation[i].admits(h) {
			return &d.separation[i]
		}
	}
	return nil
}
