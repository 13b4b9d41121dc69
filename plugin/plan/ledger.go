package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/plan/shape"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/zones"
)

// maxLaunch keeps one request well inside EC2's burst of 1,000 instances.
const maxLaunch = 500

// ledger is the plan so far. Only its methods change the tally, the back-offs and the room.
type ledger struct {
	pool   *roster.Roster
	shapes *shape.Shapes
	plan   *Plan
	// steps are by instance ID.
	steps map[string]*Step
	// refilled are the slots whose successor the plan launches.
	refilled map[*roster.Slot]bool

	// onDemand is the part of the tally that on-demand instances hold.
	tally, onDemand zones.Tally
	backoffs        roster.Backoffs
	budget          placement.Budget
	// room is nil until it is needed.
	room *fit.Room
	// misfits say, of each member that is deregistering, why its work no longer has a place.
	misfits      map[*roster.Member]reason.Note
	outOfTraffic map[roster.TargetID]bool
	// spareTrials say whether spare_nodes would be kept if a member were smaller.
	spareTrials map[sizeTrial]bool
	// reserved is true once the room holds successors that do not exist yet.
	reserved bool
	// batchNeedsRoom has a removal find room for batch work too, even if that would finish where it is.
	batchNeedsRoom bool
}

func newLedger(pool *roster.Roster, shapes *shape.Shapes, goal Goal) *ledger {
	l := &ledger{
		pool: pool, shapes: shapes, plan: &Plan{Pool: pool.Spec.Pool, Servers: pool.Servers, Goal: goal}, tally: maps.Clone(pool.Tally), onDemand: maps.Clone(pool.OnDemand), backoffs: pool.Backoffs,
		budget: placement.BudgetOf(pool),
		steps:  make(map[string]*Step, len(pool.Members)), refilled: map[*roster.Slot]bool{},
		misfits: map[*roster.Member]reason.Note{}, outOfTraffic: map[roster.TargetID]bool{}, spareTrials: map[sizeTrial]bool{},
	}
	for _, m := range pool.Foreign {
		l.steps[m.ID()] = &Step{Member: m, Step: removal.Step{Action: removal.Ignore, Note: m.Condition}}
	}
	steps := make([]Step, len(pool.Members))
	for i, m := range pool.Members {
		step := &steps[i]
		step.Member, step.Action, step.Note, step.Due = m, removal.Keep, m.Condition, m.Trigger
		l.steps[m.ID()] = step
		if m.State == roster.Leaving {
			step.Marker = m.Terms
		}
	}
	return l
}

func (l *ledger) step(m *roster.Member) *Step       { return l.steps[m.ID()] }
func (l *ledger) fate(m *roster.Member) roster.Fate { return l.step(m).Step.Fate() }
func (l *ledger) stays(m *roster.Member) bool       { return l.fate(m) == roster.Stays }

// untouched reports whether the plan has done nothing to the member so far.
func (l *ledger) untouched(m *roster.Member) bool { return l.step(m).Action == removal.Keep }

// leavingFor returns why the member is being removed, or the zero Cause.
func (l *ledger) leavingFor(m *roster.Member) roster.Cause { return l.step(m).Step.Cause() }

// holder returns the member that counts for a slot. It is nil if the slot is being
// removed, or goes to an instance that the plan launches.
func (l *ledger) holder(slot *roster.Slot) *roster.Member {
	if slot == nil || l.refilled[slot] {
		return nil
	}
	return slot.Holder(l.fate)
}

func (l *ledger) setting(m *roster.Member) removal.Setting {
	return removal.Setting{Pool: l.pool, Backoffs: l.backoffs, Holder: l.holder(m.Slot), FateOf: l.fate, Count: l.tally.Total(), Upkeep: l.plan.Goal.Upkeep, OutOfTraffic: l.outOfTraffic}
}

func (l *ledger) resume(m *roster.Member) removal.Removal { return removal.Resume(l.setting(m), m) }

// record settles what happens to m, and moves its slot in the tally.
func (l *ledger) record(m *roster.Member, next removal.Step) {
	step := l.step(m)
	step.Effect += l.count(l.holder(m.Slot), -1)
	noteLeaving(l, m, step.Leave, false)
	noteLeaving(l, m, next.Leave, true)
	// A group's count is its desired capacity, which some removals leave as it is.
	if change := keptCapacity(next) - keptCapacity(step.Step); change != 0 {
		l.tally[zones.Undecided] += change
		step.Effect += change
	}
	step.Step, step.PassedOver = next, false
	step.Effect += l.count(l.holder(m.Slot), 1)
	if l.putOffOn(m, next.Note); next.Action == removal.Restore {
		l.backoffs = l.backoffs.After(next.Marker, l.pool.Now)
	}
}

func keptCapacity(s removal.Step) int { return lo.Ternary(s.Cause().KeepsCapacity, 1, 0) }

func noteLeaving(l *ledger, m *roster.Member, targets []roster.Target, out bool) {
	for _, t := range targets {
		l.outOfTraffic[roster.TargetID{Group: t.Group.ARN, Instance: m.ID()}] = out
	}
}

func (l *ledger) count(holder *roster.Member, change int) int {
	if holder == nil {
		return 0
	}
	l.add(holder.Zone(), holder.Instance.Market, change)
	return change
}

func (l *ledger) add(zone string, market cloud.Market, change int) {
	if l.tally[zone] += change; market == cloud.OnDemand {
		l.onDemand[zone] += change
	}
}

// without returns a request for an instance as if m had gone.
func (l *ledger) without(m *roster.Member) placement.Request {
	onDemand := l.onDemand.With(m.Zone(), lo.Ternary(m.Instance.Market == cloud.OnDemand, -1, 0))
	return placement.Request{Tally: l.tally.With(m.Zone(), -1), OnDemand: onDemand, Budget: l.budget.Replacing(m.Instance)}
}

// passOver records why m stays although the plan would rather it went.
func (l *ledger) passOver(m *roster.Member, why reason.Note) {
	l.step(m).Note, l.step(m).PassedOver = why, true
	l.putOff(why)
}

// fallShort records why the goal's count is not reached.
func (l *ledger) fallShort(why reason.Note, deliberate bool) {
	l.plan.Shortfall, l.plan.HeldBack = why, deliberate
	l.putOff(why)
}

// putOff has the plan ask for the work, if something waits for that.
func (l *ledger) putOff(why reason.Note) {
	l.plan.Wants.Work = l.plan.Wants.Work || why.Reason.Has(reason.AwaitsRead)
}

// putOffOn is putOff for what waits for the work of one node.
func (l *ledger) putOffOn(m *roster.Member, why reason.Note) {
	switch {
	case !why.Reason.Has(reason.AwaitsRead):
	case m.State == roster.Leaving && !m.Doomed && l.resume(m).WatchesOtherMembers():
		l.putOff(why)
	default:
		l.plan.Wants.WorkOn = append(l.plan.Wants.WorkOn, m.Node)
	}
}

// launch adds one instance to the plan. Those that can share a request do.
func (l *ledger) launch(request cloud.Launch, why reason.Note) {
	l.add(request.Zone, request.Market, 1)
	l.budget = l.budget.After(request)
	for _, known := range l.plan.Launches {
		alike := known.Subnet == request.Subnet && known.Market == request.Market && slices.Equal(known.Types, request.Types) && slices.Equal(known.Tags, request.Tags)
		if alike && known.Replaces == nil && known.Reason == why.Reason && (known.Note == why || why.Reason == reason.WaitingWork) && known.Count < maxLaunch {
			known.Count++
			return
		}
	}
	l.plan.Launches = append(l.plan.Launches, &Launch{Launch: request, Note: why})
}

// launchSuccessor adds a launch that takes m's place in the count.
func (l *ledger) launchSuccessor(m *roster.Member, request cloud.Launch, canary bool) {
	due := l.step(m).Due
	request.Tags = request.Tags.With(cloud.Tag{Key: cloud.TagReplaces, Value: m.ID()}, cloud.Tag{Key: cloud.TagCause, Value: string(due.Reason)})
	request.Tags = request.Tags.With(removal.Propose(l.setting(m), m, due.Reason).BacklogTags()...)
	l.plan.Launches = append(l.plan.Launches, &Launch{Launch: request, Note: due, Replaces: m, Canary: canary})
	l.budget = l.budget.Replacing(m.Instance).After(request)
	l.count(l.holder(m.Slot), -1)
	l.add(request.Zone, request.Market, 1)
	if l.refilled[m.Slot] = true; l.untouched(m) {
		l.record(m, removal.Step{Action: removal.Replace, Note: due})
	}
}

// close sums the plan up.
func (l *ledger) close() *Plan {
	p := l.plan
	p.Samples, p.Prices, p.FailedZones = l.shapes.Samples, l.pool.Prices, l.pool.FailedZones
	p.Orders, p.Pause = l.pool.Orders, l.pool.Pause()
	p.Stateful, p.Ordinals = l.pool.Spec.Stateful(), l.pool.Ordinals
	p.Limits = placement.BudgetOf(l.pool).Usage()
	p.Count, p.After = l.pool.Tally.Total(), l.tally.Total()
	p.Steps = slices.SortedFunc(maps.Values(l.steps), func(a, b *Step) int { return cmp.Compare(a.ID(), b.ID()) })
	addOps(l.pool, p)
	addNeeds(l.pool, p, l.shapes.Undescribed)
	names := lo.Without(slices.AppendSeq(slices.Clone(l.pool.Zones), maps.Keys(l.tally)), zones.Undecided)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		failure, _ := p.FailedZones.Of(name)
		p.Zones = append(p.Zones, Zone{Name: name, Before: l.pool.Tally[name], After: l.tally[name], Listed: l.pool.Lists(name), Failed: failure.Confirmed})
	}
	return p
}
