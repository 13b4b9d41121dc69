package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/op"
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

	// tally is the count by zone, and onDemand is the part of it that on-demand instances hold.
	tally, onDemand zones.Tally
	backoffs        roster.Backoffs
	// budget is what is left of max_vcpus and max_hourly_cost, and initialBudget is what was left before the plan.
	budget, initialBudget placement.Budget
	// room is nil until it is needed.
	room *fit.Room
	// misfits say, of each member that is deregistering, why its work no longer has a place.
	misfits map[*roster.Member]reason.Note
	// outOfTraffic are the targets that the plan deregisters.
	outOfTraffic map[roster.TargetID]bool
	// spareTrials say whether the pool would keep its spare room if a member were smaller.
	spareTrials map[sizeTrial]bool
	// reserved is true once the room holds successors that do not exist yet.
	reserved bool
	// batchNeedsRoom is true if a removal must find room for batch work too, even work that would finish where it is.
	batchNeedsRoom bool
}

func newLedger(pool *roster.Roster, shapes *shape.Shapes, goal Goal) *ledger {
	budget := placement.BudgetOf(pool)
	l := &ledger{
		pool:          pool,
		shapes:        shapes,
		plan:          &Plan{Pool: pool.Spec.Pool, Servers: pool.Servers, Goal: goal},
		steps:         make(map[string]*Step, len(pool.Members)),
		refilled:      map[*roster.Slot]bool{},
		tally:         maps.Clone(pool.Tally),
		onDemand:      maps.Clone(pool.OnDemand),
		backoffs:      pool.Backoffs,
		budget:        budget,
		initialBudget: budget,
		misfits:       map[*roster.Member]reason.Note{},
		outOfTraffic:  map[roster.TargetID]bool{},
		spareTrials:   map[sizeTrial]bool{},
	}
	for _, m := range pool.Foreign {
		l.steps[m.ID()] = &Step{Member: m, Step: removal.Step{Action: removal.Ignore, Note: m.Condition}}
	}
	steps := make([]Step, len(pool.Members))
	for i, m := range pool.Members {
		step := &steps[i]
		step.Member = m
		step.Action = removal.Keep
		step.Note = m.Condition
		step.Due = m.Trigger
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
	return removal.Setting{
		Pool:         l.pool,
		Backoffs:     l.backoffs,
		Holder:       l.holder(m.Slot),
		FateOf:       l.fate,
		Count:        l.tally.Total(),
		Upkeep:       l.plan.Goal.Upkeep,
		OutOfTraffic: l.outOfTraffic,
	}
}

// propose returns a new removal of m, to be judged with the plan so far. It changes nothing.
func (l *ledger) propose(m *roster.Member, why reason.Reason) removal.Removal {
	return removal.Propose(l.setting(m), m, why)
}

// resume returns the removal of m that is under way.
func (l *ledger) resume(m *roster.Member) removal.Removal { return removal.Resume(l.setting(m), m) }

// record settles what happens to m, and moves its slot in the tally.
func (l *ledger) record(m *roster.Member, next removal.Step) {
	step := l.step(m)
	step.Effect += l.count(l.holder(m.Slot), -1)
	noteLeaving(l, m, step.Leave, false)
	noteLeaving(l, m, next.Leave, true)
	// A group's count is its desired capacity, which some removals leave as it is.
	change := keptCapacity(next) - keptCapacity(step.Step)
	if change != 0 {
		l.tally[zones.Undecided] += change
		step.Effect += change
	}
	step.Step = next
	step.PassedOver = false
	step.Effect += l.count(l.holder(m.Slot), 1)
	l.putOffOn(m, next.Note)
	if next.Action == removal.Restore {
		l.backoffs = l.backoffs.After(next.Marker, l.pool.Now)
	}
}

// takeApart ends a pair. Both instances count at once, so that the plan launches none in the place of either.
func takeApart(l *ledger, successor *roster.Member) {
	if successor.Replaces() == "" {
		return
	}
	step := l.step(successor)
	step.Ops = append(step.Ops, op.Separate{})
	// The instances of one ordinal share a slot whatever their tags say.
	if successor.Ordinal == nil {
		l.count(lo.Ternary(l.holder(successor.Slot) == successor, successor.Slot.Current, successor), 1)
	}
}

// keptCapacity returns 1 if the step is part of a removal that leaves a group's desired capacity as it is, or else 0.
func keptCapacity(s removal.Step) int { return lo.Ternary(s.Cause().KeepsCapacity, 1, 0) }

// noteLeaving records whether the plan takes m out of these targets' groups.
func noteLeaving(l *ledger, m *roster.Member, targets []roster.Target, out bool) {
	for _, t := range targets {
		l.outOfTraffic[roster.TargetID{Group: t.Group.ARN, Instance: m.ID()}] = out
	}
}

// count changes the tally in the holder's zone, and returns the change. It returns 0 if the holder is nil.
func (l *ledger) count(holder *roster.Member, change int) int {
	if holder == nil {
		return 0
	}
	l.add(holder.Zone(), holder.Instance.Market, change)
	return change
}

func (l *ledger) add(zone string, market cloud.Market, change int) {
	l.tally[zone] += change
	if market == cloud.OnDemand {
		l.onDemand[zone] += change
	}
}

// without returns a request for an instance as if m had gone.
func (l *ledger) without(m *roster.Member) placement.Request {
	onDemandChange := lo.Ternary(m.Instance.Market == cloud.OnDemand, -1, 0)
	return placement.Request{
		Tally:    l.tally.With(m.Zone(), -1),
		OnDemand: l.onDemand.With(m.Zone(), onDemandChange),
		Budget:   l.budget.Replacing(m.Instance),
	}
}

// passOver records why m stays although the plan would rather it went.
func (l *ledger) passOver(m *roster.Member, why reason.Note) {
	step := l.step(m)
	step.Note = why
	step.PassedOver = true
	l.putOff(why)
}

// fallShort records why the goal's count is not reached.
func (l *ledger) fallShort(why reason.Note, deliberate bool) {
	l.plan.Shortfall = why
	l.plan.HeldBack = deliberate
	l.putOff(why)
}

// putOff makes the plan ask for the whole cluster's work, if the reason is that the work has not been read.
func (l *ledger) putOff(why reason.Note) {
	if why.Reason.Has(reason.AwaitsRead) {
		l.plan.Wants.Work = true
	}
}

// putOffOn is like putOff, but asks only for the work on m's node where that is enough.
func (l *ledger) putOffOn(m *roster.Member, why reason.Note) {
	switch {
	case !why.Reason.Has(reason.AwaitsRead):
	case m.State == roster.Leaving && !m.TakenByAWS && l.resume(m).WatchesOtherMembers():
		l.putOff(why)
	default:
		l.plan.Wants.WorkOn = append(l.plan.Wants.WorkOn, m.Node)
	}
}

// launch adds one instance to the plan. Instances that are alike share a request.
func (l *ledger) launch(request cloud.Launch, why reason.Note) {
	l.add(request.Zone, request.Market, 1)
	l.budget = l.budget.After(request)
	for _, known := range l.plan.Launches {
		if known.canInclude(request, why) {
			known.Count++
			return
		}
	}
	l.plan.Launches = append(l.plan.Launches, &Launch{Launch: request, Note: why})
}

// canInclude reports whether one more instance, launched for that reason, can be part of the launch.
func (l *Launch) canInclude(request cloud.Launch, why reason.Note) bool {
	if l.Replaces != nil || l.Count >= maxLaunch {
		return false
	}
	samePlace := l.Subnet == request.Subnet && l.Market == request.Market
	sameReason := l.Reason == why.Reason && (l.Note == why || why.Reason == reason.WaitingWork)
	return samePlace && sameReason && slices.Equal(l.Types, request.Types) && slices.Equal(l.Tags, request.Tags)
}

// launchSuccessor adds a launch that takes m's place in the count.
func (l *ledger) launchSuccessor(m *roster.Member, request cloud.Launch, canary bool) {
	due := l.step(m).Due
	request.Tags = request.Tags.With(
		cloud.Tag{Key: cloud.TagReplaces, Value: m.ID()},
		cloud.Tag{Key: cloud.TagCause, Value: string(due.Reason)},
	)
	request.Tags = request.Tags.With(l.propose(m, due.Reason).BacklogTags()...)
	l.plan.Launches = append(l.plan.Launches, &Launch{Launch: request, Note: due, Replaces: m, Canary: canary})
	l.budget = l.budget.Replacing(m.Instance).After(request)
	l.count(l.holder(m.Slot), -1)
	l.add(request.Zone, request.Market, 1)
	l.refilled[m.Slot] = true
	if l.untouched(m) {
		l.record(m, removal.Step{Action: removal.Replace, Note: due})
	}
}

// close completes the plan with its totals, its operations and its needs.
func (l *ledger) close() *Plan {
	p := l.plan
	p.Samples = l.shapes.Samples
	p.Prices = l.pool.Prices
	p.FailedZones = l.pool.FailedZones
	p.Orders = l.pool.Orders
	p.Pause = l.pool.Pause()
	p.Stateful = l.pool.Spec.Stateful()
	p.Ordinals = l.pool.Ordinals
	p.Limits = l.initialBudget.Usage()
	p.Count = l.pool.Tally.Total()
	p.After = l.tally.Total()
	p.Steps = slices.SortedFunc(maps.Values(l.steps), func(a, b *Step) int { return cmp.Compare(a.ID(), b.ID()) })
	addOps(l.pool, p)
	addNeeds(l.pool, p, l.shapes.Undescribed)
	p.Zones = zoneShares(l)
	return p
}

// zoneShares returns the zones that the policy lists or that are in the tally, sorted by name.
func zoneShares(l *ledger) (shares []Zone) {
	names := slices.AppendSeq(slices.Clone(l.pool.Zones), maps.Keys(l.tally))
	names = lo.Without(names, zones.Undecided)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		failure, _ := l.pool.FailedZones.Of(name)
		shares = append(shares, Zone{
			Name:   name,
			Before: l.pool.Tally[name],
			After:  l.tally[name],
			Listed: l.pool.HasZone(name),
			Failed: failure.Confirmed,
		})
	}
	return shares
}
