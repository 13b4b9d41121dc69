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
	g := newGrowth(l, placer)
	policy := l.pool.Spec
	answer := l.pool.Answer
	g.fillZones()
	g.fillGaps()
	below := func(n int) func() bool { return func() bool { return l.tally.Total() < n } }
	var obstacle placement.Obstacle
	count := goal.Count
	if goal.Scale && l.tally.Total() < count {
		if answer != nil && !policy.Stateful() {
			count, obstacle = g.followAnswer(answer, count)
		}
		request := placement.Request{
			Zones:             l.pool.Zones,
			RetriesRefused:    true,
			AllowsClosedZones: !l.pool.Backend.ChoosesLaunches,
		}
		stoppedBy := g.add(below(count), request, reason.ScaleOut.Note("the count asked for is %d", goal.Count))
		obstacle = cmp.Or(stoppedBy, obstacle)
	}
	// The count of needed_nodes includes the unlaunched capacity, and followAnswer has taken back what the work needs.
	if goal.Scale && (answer == nil || goal.Count > answer.Count) {
		g.keepLive(goal.Count)
	}
	g.keepLive(policy.MinCount)
	belowMin := reason.Floor.Note("the pool is below min_count, which is %d", policy.MinCount)
	g.fillFloor(below(policy.MinCount), l.pool.Zones, belowMin)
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
	l := g.ledger
	floor := l.pool.Spec.MinPerZone
	for _, zone := range l.pool.Zones {
		if l.pool.FailedZones.Has(zone) {
			continue
		}
		why := reason.Floor.Note("%s is below min_per_zone, which is %d", zone, floor)
		g.fillFloor(func() bool { return l.tally[zone] < floor }, []string{zone}, why)
	}
}

// keepLive takes drains back until n members are live. Capacity that a group has yet to launch does not count as live.
func (g growth) keepLive(n int) {
	l := g.ledger
	absent := l.pool.Absent()
	for absent > 0 && l.tally.Total()-absent < n {
		tookOne := g.takeBack(l.tally.EmptiestFirst(l.pool.Zones), reason.ScaleOut.Note("%d are to stay live", n))
		if !tookOne {
			return
		}
	}
}

// canTakeBack reports whether a scale-in is still draining m, and it would be of use
// again. Of a pair, only the successor is taken back.
func canTakeBack(l *ledger, m *roster.Member) bool {
	step := l.step(m)
	underWay := step.Action == removal.Wait || step.Action == removal.Redrain || m.Deregistering
	if !underWay || l.leavingFor(m).Reason != reason.Surplus {
		return false
	}
	up := m.NodeIs(nomad.NodeReady) && !m.Instance.State.Halted()
	mayEnd := m.Notice != nil || l.pool.MayBeEnding(m).Set()
	if !up || mayEnd || step.Marker.Cordoned {
		return false
	}
	return !m.Slot.Paired() || m == m.Slot.Successor && !l.stays(m.Slot.Current)
}

// add fills the emptiest of the request's zones for as long as it is short, and says
// what stopped it. Drains are taken back before anything is launched.
func (g growth) add(short func() bool, request placement.Request, why reason.Note) placement.Obstacle {
	if g.ledger.pool.Spec.Stateful() {
		return g.addOrdinals(short, request, why)
	}
	for short() {
		request.Zones = g.ledger.tally.EmptiestFirst(request.Zones)
		tookOne := g.takeBack(request.Zones, why)
		if tookOne {
			continue
		}
		request.Tally = g.ledger.tally
		request.OnDemand = g.ledger.onDemand
		request.Budget = g.ledger.budget
		launch, obstacle := g.placer.Place(request)
		if launch == nil {
			return obstacle
		}
		obstacle = g.launch(*launch, why)
		if obstacle.Set() {
			return obstacle
		}
	}
	return placement.Obstacle{}
}

// launch adds an instance, unless the group is at its maximum size. Members that are leaving count toward that size.
func (g growth) launch(request cloud.Launch, why reason.Note) placement.Obstacle {
	c := g.ledger.pool.Backend.Capacity
	if c != nil && c.Desired+g.ledger.plan.launched() >= c.Max {
		full := reason.GroupMaximum.Note("the group is at its maximum size, which is %d; raise that", c.Max)
		return placement.Obstacle{Note: full, Deliberate: true}
	}
	g.ledger.launch(request, why)
	return placement.Obstacle{}
}

// takeBack undoes one drain, in the first of the zones that has one. It reports whether there was any.
func (g growth) takeBack(zones []string, why reason.Note) bool {
	for _, zone := range zones {
		members := g.draining[zone]
		if len(members) > 0 {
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
	obstacle := g.add(short, placement.Request{Zones: zones, AllowsClosedZones: true}, why)
	if obstacle.Set() {
		cause := obstacle.Text()
		if obstacle.Warned {
			cause = string(obstacle.Reason)
		}
		g.ledger.plan.warn(reason.Floor.Note("%s, and stays so (%s)", why.Detail, cause))
	}
}
