package plan

import (
	"maps"
	"slices"
	"strconv"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/zones"
)

// tag lists the tags that each member lacks.
func tag(l *ledger) {
	recordProtections(l)
	if !l.pool.Backend.Tags {
		return
	}
	listed := l.pool.Where(func(m *roster.Member) bool { return !l.pool.Unlisted[m.ID()] && m.Claim == roster.Owned })
	for _, m := range listed {
		step := l.step(m)
		if m.Node != nil && m.Joined && step.Action != removal.Terminate {
			step.want(cloud.Tag{Key: cloud.TagNode, Value: m.Node.ID})
		}
		if servers := l.pool.Servers; servers.Outgrew(m.Instance.Tags.Get(cloud.TagCluster)) && step.Action != removal.Terminate {
			step.want(cloud.Tag{Key: cloud.TagCluster, Value: servers.Mark()})
		}
		if l.stays(m) {
			step.want(l.pool.Spec.Tags...)
		}
	}
	// Ordinals are dealt to a whole wave at once, so that the zones take turns.
	launching := slices.ContainsFunc(l.plan.Launches, func(l *Launch) bool { return l.Replaces == nil })
	switch {
	case len(listed) < len(l.pool.Members) || launching:
	case l.pool.Spec.Stateful():
		numberAdopted(l)
	default:
		number(l)
	}
}

// recordProtections stores what keeps each member: in its tag, or for a group in its node's meta.
// Only a client that is up can take new meta.
func recordProtections(l *ledger) {
	for _, m := range l.pool.Members {
		step, text := l.step(m), m.ProtectedBy.Text()
		switch {
		case text == roster.StoredProtections(m.Instance, m.Node):
		case step.Action == removal.Terminate || l.pool.Unlisted[m.ID()] || m.Claim != roster.Owned:
		case l.pool.Backend.Tags:
			step.want(cloud.Tag{Key: cloud.TagProtectedBy, Value: text})
		case m.NodeIs(nomad.NodeReady) && m.Node.Unread == "":
			step.Ops = append(step.Ops, op.RecordInMeta{Node: m.Node.ID, Text: text})
		}
	}
}

func (s *Step) want(tags ...cloud.Tag) { s.tags = append(s.tags, s.Instance.Tags.Missing(tags)...) }

// number gives an ordinal to each member that has none of its own. A successor
// inherits its old instance's. Of two that share one after a race, the older keeps it.
func number(l *ledger) {
	owners := map[int]*roster.Member{}
	var waiting []*roster.Member
	for _, m := range slices.SortedStableFunc(slices.Values(l.pool.Members), func(a, b *roster.Member) int {
		return a.Instance.Launched.Compare(b.Instance.Launched)
	}) {
		if n, ok := m.Instance.Tags.Ordinal(); ok && owners[n] == nil {
			owners[n] = m
		} else if l.stays(m) && m.IsCurrent() {
			waiting = append(waiting, m)
		}
	}
	byZone := map[string][]*roster.Member{}
	for _, m := range waiting {
		old, _ := l.pool.Instance(m.Replaces())
		if n, ok := old.Tags.Ordinal(); ok && owners[n] == nil {
			owners[n] = m
			name(l, m, n)
		} else {
			byZone[m.Zone()] = append(byZone[m.Zone()], m)
		}
	}
	// Each free ordinal, from the lowest up, goes to the zone that has the fewest below
	// it. Taking the highest off then leaves the zones even.
	below := zones.Tally{}
	for n := 0; len(byZone) > 0; n++ {
		if owners[n] == nil {
			zone := below.EmptiestFirst(slices.Collect(maps.Keys(byZone)))[0]
			if owners[n], byZone[zone] = byZone[zone][0], byZone[zone][1:]; len(byZone[zone]) == 0 {
				delete(byZone, zone)
			}
			name(l, owners[n], n)
		}
		below[owners[n].Zone()]++
	}
}

// name gives m an ordinal, and the name that goes with it unless it has another.
func name(l *ledger, m *roster.Member, ordinal int) {
	l.step(m).want(cloud.Tag{Key: cloud.TagOrdinal, Value: strconv.Itoa(ordinal)})
	had, prefix := m.Instance.Tags.Get(cloud.TagName), l.pool.Spec.Pool+"-"
	if _, policyNames := l.pool.Spec.Tags.Lookup(cloud.TagName); !policyNames && (had == "" || had == prefix+m.Instance.Tags.Get(cloud.TagOrdinal)) {
		l.step(m).want(cloud.Tag{Key: cloud.TagName, Value: prefix + strconv.Itoa(ordinal)})
	}
}
