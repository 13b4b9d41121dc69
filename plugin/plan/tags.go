package plan

import (
	"maps"
	"slices"
	"strconv"

	"aws-ec2/cloud"
	"aws-ec2/zones"
)

// tag lists the tags that each member lacks.
func (d *decider) tag() {
	listed := d.where(func(m *Member) bool { return !d.snap.Unlisted[m.id()] })
	for _, m := range listed {
		if m.Node != nil && d.joined(m.Instance) && m.Action != Terminate {
			m.want(cloud.Tag{Key: cloud.TagNode, Value: m.Node.ID})
		}
		if !m.going() {
			missing := m.Instance.Tags.Missing(d.spec.Tags)
			m.want(missing...)
			// An adopted instance's volumes lack the pool's tag, and so are not ours.
			if m.Instance.Tags.Get(cloud.TagLaunch) != "" && len(m.Instance.Volumes) > 0 {
				m.VolumeTags = missing
			}
		}
	}
	// Ordinals are dealt to a whole wave at once, so that the zones take turns.
	launching := slices.ContainsFunc(d.plan.Launches, func(l *Launch) bool { return l.Replaces == nil })
	if len(listed) == len(d.members) && !launching {
		d.number()
	}
}

func (m *Member) want(tags ...cloud.Tag) {
	m.Tags = append(m.Tags, m.Instance.Tags.Missing(tags)...)
}

// number gives an ordinal to each member that has none of its own. Of two that
// share one after a race, the older keeps it.
func (d *decider) number() {
	holders := map[int]*Member{}
	var waiting []*Member
	for _, m := range slices.SortedStableFunc(slices.Values(d.members), func(a, b *Member) int {
		return a.Instance.Launched.Compare(b.Instance.Launched)
	}) {
		if n, ok := m.Instance.Tags.Ordinal(); ok && holders[n] == nil {
			holders[n] = m
		} else if !m.going() && m.Old == nil {
			waiting = append(waiting, m)
		}
	}
	byZone := map[string][]*Member{}
	for _, m := range waiting {
		old, _ := d.instance(m.Instance.Tags.Get(cloud.TagReplaces))
		if n, ok := old.Tags.Ordinal(); ok && holders[n] == nil {
			holders[n] = m
			d.name(m, n)
		} else {
			byZone[m.zone()] = append(byZone[m.zone()], m)
		}
	}
	d.deal(holders, byZone)
}

// deal hands out the free ordinals from the lowest up, each to the zone that has
// the fewest below it. Taking the highest off then leaves the zones even.
func (d *decider) deal(holders map[int]*Member, waiting map[string][]*Member) {
	below := zones.Tally{}
	for n := 0; len(waiting) > 0; n++ {
		if holder := holders[n]; holder != nil {
			below[holder.zone()]++
			continue
		}
		zone := below.EmptiestFirst(slices.Collect(maps.Keys(waiting)))[0]
		d.name(waiting[zone][0], n)
		below[zone]++
		if waiting[zone] = waiting[zone][1:]; len(waiting[zone]) == 0 {
			delete(waiting, zone)
		}
	}
}

// name gives m an ordinal, and the name that goes with it unless it has another.
func (d *decider) name(m *Member, ordinal int) {
	m.want(cloud.Tag{Key: cloud.TagOrdinal, Value: strconv.Itoa(ordinal)})
	had := m.Instance.Tags.Get(cloud.TagName)
	_, policyNames := d.spec.Tags.Lookup(cloud.TagName)
	if !policyNames && (had == "" || had == d.spec.Pool+"-"+m.Instance.Tags.Get(cloud.TagOrdinal)) {
		m.want(cloud.Tag{Key: cloud.TagName, Value: d.spec.Pool + "-" + strconv.Itoa(ordinal)})
	}
}
