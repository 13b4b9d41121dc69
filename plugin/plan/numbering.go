package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/zones"
)

// maxDealtWave is the largest scale-out whose instances have their ordinals from their launch. The instances of one
// request share their tags, so each ordinal takes a request of its own, and a request takes about two seconds. A larger
// wave is numbered as soon as EC2 lists it. In a stateful pool every instance has its own request.
const maxDealtWave = 12

// instanceName returns the Name tag that goes with an ordinal.
func instanceName(pool *roster.Roster, ordinal string) string { return pool.Spec.Pool + "-" + ordinal }

// ordinalTags returns the tags that give a new instance its ordinal.
// They include its name, unless the policy or the launch template sets one.
func ordinalTags(pool *roster.Roster, number int) cloud.Tags {
	ordinal := strconv.Itoa(number)
	tags := cloud.Tags{{Key: cloud.TagOrdinal, Value: ordinal}}
	_, policyNames := pool.Spec.Tags.Lookup(cloud.TagName)
	if policyNames || slices.Contains(pool.Template.TagKeys, cloud.TagName) {
		return tags
	}
	return append(tags, cloud.Tag{Key: cloud.TagName, Value: instanceName(pool, ordinal)})
}

// request is one call to EC2 for all or part of a launch.
type request struct {
	cloud.Launch
	of *Launch
}

// requestsFor returns the calls that make the launches, in order, with the ordinals that can be dealt at launch.
func requestsFor(pool *roster.Roster, launches []*Launch) []request {
	whole := lo.Map(launches, func(l *Launch, _ int) request { return request{l.Launch, l} })
	if !pool.Backend.Tags || pool.Spec.Stateful() {
		return whole
	}
	wave, successors := lo.FilterReject(whole, func(r request, _ int) bool { return r.of.Replaces == nil })
	for i, r := range successors {
		if number, has := r.of.Replaces.Instance.Tags.Ordinal(); has {
			successors[i].Tags = r.Tags.With(ordinalTags(pool, number)...)
		}
	}
	if lo.SumBy(wave, func(r request) int { return r.Count }) <= maxDealtWave {
		wave = oneByOne(pool, wave)
	}
	return append(wave, successors...)
}

// oneByOne splits a wave into a request for each instance, from the lowest ordinal up.
func oneByOne(pool *roster.Roster, wave []request) (dealt []request) {
	zoneOf := map[int]string{}
	for _, m := range pool.Members {
		if number, has := m.Instance.Tags.Ordinal(); has {
			zoneOf[number] = m.Zone()
		}
	}
	waiting := map[string][]request{}
	for _, r := range wave {
		count := r.Count
		r.Count = 1
		waiting[r.Zone] = append(waiting[r.Zone], slices.Repeat([]request{r}, count)...)
	}
	dealInTurn(zoneOf, waiting, func(r request, number int) {
		r.Tags = r.Tags.With(ordinalTags(pool, number)...)
		dealt = append(dealt, r)
	})
	return dealt
}

// dealInTurn gives each free ordinal, from the lowest up, to the zone that has the fewest ordinals below it.
// A scale-in that takes the highest ordinals then leaves the zones even.
// zoneOf holds the ordinals that are taken. waiting is by zone, and dealInTurn empties it.
func dealInTurn[T any](zoneOf map[int]string, waiting map[string][]T, give func(T, int)) {
	below := zones.Tally{}
	for number := 0; len(waiting) > 0; number++ {
		zone, taken := zoneOf[number]
		if !taken {
			zone = below.EmptiestFirst(slices.Collect(maps.Keys(waiting)))[0]
			give(waiting[zone][0], number)
			waiting[zone] = waiting[zone][1:]
		}
		if len(waiting[zone]) == 0 {
			delete(waiting, zone)
		}
		below[zone]++
	}
}

// numberMembers gives an ordinal to each member that has none of its own. A successor inherits its old instance's
// ordinal. If a race has given two members the same ordinal, the older member keeps it.
func numberMembers(l *ledger) {
	zoneOf := map[int]string{}
	var unnumbered []*roster.Member
	oldestFirst := slices.SortedStableFunc(slices.Values(l.pool.Members), func(a, b *roster.Member) int {
		return a.Instance.Launched.Compare(b.Instance.Launched)
	})
	for _, m := range oldestFirst {
		n, has := m.Instance.Tags.Ordinal()
		if has && !lo.HasKey(zoneOf, n) {
			zoneOf[n] = m.Zone()
		} else if l.stays(m) && m.IsCurrent() {
			unnumbered = append(unnumbered, m)
		}
	}
	waiting := map[string][]*roster.Member{}
	for _, m := range unnumbered {
		old, _ := l.pool.Instance(m.Replaces())
		n, has := old.Tags.Ordinal()
		if has && !lo.HasKey(zoneOf, n) {
			zoneOf[n] = m.Zone()
			assignOrdinal(l, m, n)
		} else {
			waiting[m.Zone()] = append(waiting[m.Zone()], m)
		}
	}
	dealInTurn(zoneOf, waiting, func(m *roster.Member, n int) { assignOrdinal(l, m, n) })
}

// numberAdopted gives each member of a stateful pool that lacks an ordinal an ordinal that has no volume. In a pool
// that has just become stateful it also moves the highest ordinals into the gaps, since volumes are first used from the
// lowest ordinal up.
func numberAdopted(l *ledger) {
	movable := l.pool.Where(func(m *roster.Member) bool {
		unbound := m.Ordinal == nil ||
			m.JoinedWithoutVolume() && m.Ordinal.Claims == nil && !m.Ordinal.VolumeFault.Set()
		return unbound && l.stays(m) && !m.Slot.Paired() && (m.Ordinal == nil || l.step(m).Action != removal.Replace)
	})
	numberOf := func(m *roster.Member) int {
		if m.Ordinal == nil {
			return math.MaxInt
		}
		return m.Ordinal.Number
	}
	slices.SortStableFunc(movable, func(a, b *roster.Member) int { return cmp.Compare(numberOf(b), numberOf(a)) })

	number := 0
	for _, m := range movable {
		for !isFree(l, number) || lo.FromPtr(l.pool.Ordinals.Numbered(number)).Claims != nil {
			number++
		}
		if number < numberOf(m) {
			assignOrdinal(l, m, number)
			number++
		}
	}
}

// assignOrdinal tags m with an ordinal. It also sets the name that goes with it, unless m has a name from elsewhere.
func assignOrdinal(l *ledger, m *roster.Member, number int) {
	step := l.step(m)
	ordinal := strconv.Itoa(number)
	step.want(cloud.Tag{Key: cloud.TagOrdinal, Value: ordinal})

	oldName := m.Instance.Tags.Get(cloud.TagName)
	namedByPlugin := oldName == instanceName(l.pool, m.Instance.Tags.Get(cloud.TagOrdinal))
	_, policyNames := l.pool.Spec.Tags.Lookup(cloud.TagName)
	if !policyNames && (oldName == "" || namedByPlugin) {
		step.want(cloud.Tag{Key: cloud.TagName, Value: instanceName(l.pool, ordinal)})
	}
}
