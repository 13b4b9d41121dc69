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

// ownIndexFrom is the size from which a group with distinct_hosts shuts so many
// hosts that it is cheaper to give it an index of its own than to ask each time.
const ownIndexFrom = 64

// inScope reports whether an allocation belongs to a group, or to a whole job
// if the scope has no group name.
func inScope(a *nomad.Alloc, scope nomad.GroupID) bool {
	return namedAs(a, scope) && a.Group.Job.Namespace == scope.Job.Namespace
}

// namedAs is inScope for any namespace.
func namedAs(a *nomad.Alloc, scope nomad.GroupID) bool {
	return a.Group.Job.Name == scope.Job.Name && (scope.Name == "" || a.Group.Name == scope.Name)
}

func (d *demand) requireDistinctHosts(c nomad.Constraint, scope nomad.GroupID) {
	if on, err := strconv.ParseBool(c.Right); err == nil && !on {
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

// tally counts the allocations of a job or a group by a property of their nodes.
type tally struct {
	property string
	counts   map[string]int
}

type tallyID struct {
	scope    nomad.GroupID
	property string
}

func (t *tally) add(h *host, n int) {
	if h == nil {
		return
	}
	if v := h.resolve(t.property); v.set {
		t.counts[v.text] += n
	}
}

func requireDistinctProperty(r *Room, d *demand, c nomad.Constraint, scope nomad.GroupID) {
	most, err := strconv.Atoi(cmp.Or(c.Right, "1"))
	if err != nil {
		d.pin(Unjudged, fmt.Sprintf("has distinct_property with the limit %q, which is not a number", c.Right))
		return
	}
	r.requireConstraint(d, nomad.Constraint{Left: c.Left, Operator: "is_set"})
	t := tallyOf(r, tallyID{scope, c.Left})
	if !slices.Contains(d.limits, t) {
		d.limits = append(d.limits, t)
	}
	d.separation = append(d.separation, rule{
		kind: NoMatch,
		crowded: func(nodes string) string {
			return fmt.Sprintf("has distinct_property, and %s shares its %q with %s of it", nodes, c.Left, words.Plural(most, "allocation"))
		},
		admits: func(h *host) bool { return t.counts[h.resolve(c.Left).text] < most },
	})
}

// tallyOf counts where the allocations run. None of them has moved yet, as each
// needs its demand, and so this tally, to do that.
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

// excludedBy returns the rule by which the job's other allocations keep one off
// the host, or nil.
func (d *demand) excludedBy(h *host) *rule {
	for i := range d.separation {
		if !d.separation[i].admits(h) {
			return &d.separation[i]
		}
	}
	return nil
}
