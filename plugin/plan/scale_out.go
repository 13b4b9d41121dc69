package plan

import (
	"cmp"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// growth is one scale-out.
type growth struct {
	ledger *ledger
	placer *placement.Placer
	// draining are the members that may be taken back, by zone.
	draining map[string][]*roster.Member
}

// scaleOut fills the zones' floors, then the count asked for, then the pool's floor.
func scaleOut(l *ledger, placer *placement.Placer, goal Goal) {
	g, policy := newGrowth(l, placer), l.pool.Spec
	g.fillZones()
	g.fillGaps()
	below := func(n int) func() bool { return func() bool { return l.tally.Total() < n } }
	var obstacle placement.Obstacle
	if count := goal.Count; goal.Scale && l.tally.Total() < count {
		if answer := l.pool.Answer; answer != nil && !policy.Stateful() {
			count, obstacle = g.followAnswer(answer, count)
		}
		obstacle = cmp.Or(g.add(below(count), placement.Request{Zones: l.pool.Zones, Urgent: true, Bounded: !l.pool.Backend.ChoosesLaunches}, reason.ScaleOut.Note("the count asked for is %d", goal.Count)), obstacle)
	}
	// The metric's count holds the unlaunched capacity, and its work has taken back what it needs.
	if answer := l.pool.Answer; goal.Scale && (answer == nil || goal.Count > answer.Count) {
		g.keepLive(goal.Count)
	}
	g.keepLive(policy.MinCount)
	g.fillFloor(below(policy.MinCount), l.pool.Zones, reason.Floor.Note("the pool is below min_count, which is %d", policy.MinCount))
	g.resumeOrdinals(max(goal.Count, policy.MinCount))
	if l.tally.Total() < goal.Count {
		l.fallShort(obstacle.Note, obstacle.Deliberate)
	}
}

func newGrowth(l *ledger, placer *placement.Placer) growth {
	g := growth{ledger: l, placer: placer.ForCapacity(), draining: map[string][]*roster.Member{}}
	for _, m := range l.pool.Where(func(m *roster.Member) bool { return canTakeBack(l, m) }) {
		g.draining[m.Zone()] = append(g.draining[m.Zone()], m)
	}
	return g
}

func (g growth) fillZones() {
	l, floor := g.ledger, g.ledger.pool.Spec.MinPerZone
	for _, zone := range l.pool.Zones {
		if l.pool.FailedZones.Has(zone) {
			continue
		}
		g.fillFloor(func() bool { return l.tally[zone] < floor }, []string{zone}, reason.Floor.Note("%s is below min_per_zone, which is %d", zone, floor))
	}
}

// keepLive takes drains back for as long as absent capacity stands in for some of n live members.
func (g growth) keepLive(n int) {
	l, absent := g.ledger, g.ledger.pool.Absent()
	for absent > 0 && l.tally.Total()-absent < n {
		if !g.takeBack(l.tally.EmptiestFirst(l.pool.Zones), reason.ScaleOut.Note("%d are to stay live", n)) {
			return
		}
	}
}

// canTakeBack reports whether a scale-in is still draining m, and it would be of use
// again. Of a pair, only the successor is taken back.
func canTakeBack(l *ledger, m *roster.Member) bool {
	step := l.step(m)
	draining := (step.Action == removal.Wait || step.Action == removal.Redrain || m.Deregistering) && l.leavingFor(m).Reason == reason.Surplus
	usable := m.NodeIs(nomad.NodeReady) && !m.Instance.State.Halted() && !step.Marker.Cordoned && m.Notice == nil && !l.pool.MayBeEnding(m).Set()
	return draining && usable && (!m.Slot.Paired() || m == m.Slot.Successor && !l.stays(m.Slot.Current))
}

// add fills the emptiest of the request's zones for as long as it is short, and says
// what stopped it. Drains are taken back before anything is launched.
func (g growth) add(short func() bool, request placement.Request, why reason.Note) placement.Obstacle {
	if g.ledger.pool.Spec.Stateful() {
		return g.addOrdinals(short, request, why)
	}
	for short() {
		if request.Zones = g.ledger.tally.EmptiestFirst(request.Zones); g.takeBack(request.Zones, why) {
			continue
		}
		request.Tally, request.OnDemand, request.Budget = g.ledger.tally, g.ledger.onDemand, g.ledger.budget
		launch, obstacle := g.placer.Place(request)
		if launch == nil {
			return obstacle
		}
		if obstacle = g.launch(*launch, why); obstacle.Set() {
			return obstacle
		}
	}
	return placement.Obstacle{}
}

// launch adds an instance, unless the backend has no capacity left for one. Members that are leaving still take theirs.
func (g growth) launch(request cloud.Launch, why reason.Note) placement.Obstacle {
	if c := g.ledger.pool.Backend.Capacity; c != nil && c.Desired+g.ledger.plan.launched() >= c.Max {
		return placement.Obstacle{Note: reason.GroupMaximum.Note("the group is at its maximum size, which is %d; raise that", c.Max), Deliberate: true}
	}
	g.ledger.launch(request, why)
	return placement.Obstacle{}
}

func (g growth) takeBack(zones []string, why reason.Note) bool {
	for _, zone := range zones {
		if members := g.draining[zone]; len(members) > 0 {
			g.restore(members[0], why)
			return true
		}
	}
	return false
}

func (g growth) restore(m *roster.Member, why reason.Note) {
	g.draining[m.Zone()] = lo.Without(g.draining[m.Zone()], m)
	g.ledger.record(m, g.ledger.resume(m).Undo(reason.TakenBack.Note("%s", why.Detail)))
}

func (g growth) fillFloor(short func() bool, zones []string, why reason.Note) {
	if obstacle := g.add(short, placement.Request{Zones: zones, Bounded: true}, why); obstacle.Set() {
		cause := obstacle.Text()
		if obstacle.Warned {
			cause = string(obstacle.Reason)
		}
		g.ledger.plan.Warnings = append(g.ledger.plan.Warnings, reason.Floor.Note("%s, and stays so (%s)", why.Detail, cause))
	}
}
