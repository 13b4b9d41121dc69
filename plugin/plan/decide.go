package plan

import (
	"cmp"
	"maps"
	"slices"

	"aws-ec2/cloud"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/zones"
)

// Decide returns what to do next to bring a pool toward the goal. It changes
// none of its arguments.
func Decide(s spec.Spec, snap *Snapshot, goal Goal) *Plan {
	d := newDecider(s, snap, goal)
	before := maps.Clone(d.tally)
	if d.plan.NotReady = d.wrongCluster(); d.plan.NotReady.Set() {
		d.standStill(d.plan.NotReady)
	} else {
		d.plan.NotReady = d.booting()
		d.act(goal)
	}
	d.warn()
	d.sumUp(before)
	return d.plan
}

// act takes the steps in order of priority. Each sees what those before it did:
// the room that they spent, and the tally that they left.
func (d *decider) act(goal Goal) {
	d.finishRemovals()
	if !goal.Upkeep && !goal.Scale {
		return
	}
	d.drainInterrupted()
	if goal.Scale {
		d.shrink(goal.Count)
	}
	if goal.Upkeep {
		d.advancePairs()
	}
	d.recordMoves()
	d.grow(goal)
	if goal.Upkeep {
		d.replaceFailing()
		d.rollOut()
		d.tag()
	}
}

// decider is a plan in the making.
type decider struct {
	spec spec.Spec
	snap *Snapshot
	plan *Plan

	// members are ours, and not gone.
	members []*Member
	// nodeOf maps an instance ID to its node.
	nodeOf map[string]*nomad.Node
	// joinHere are the template versions whose instances have one.
	joinHere map[cloud.Source]bool
	// listed are the policy's zones, sorted.
	listed []string
	// tally is the count by zone, with the plan so far applied.
	tally zones.Tally

	history history
	rests   rests
	offers  map[string]zoneOffers
	work    workIndex
	stray   strayNodes
	fitting *fit.Room
	// promised is true once fitting holds successors that do not exist yet.
	promised bool
}

func newDecider(s spec.Spec, snap *Snapshot, goal Goal) *decider {
	d := &decider{spec: s, snap: snap, plan: &Plan{Pool: s.Pool, Goal: goal}, tally: zones.Tally{}}
	d.callRoll()
	d.pairUp()
	for _, m := range d.members {
		d.recount(m)
	}
	d.listed = d.listedZones()
	d.work, d.stray = d.indexWork(), d.findStrayNodes()
	d.markDue()
	d.history = d.readHistory()
	d.rests = d.readRests()
	d.offers = d.listOffers()
	return d
}

// listedZones returns the zones of the policy's subnets. While those cannot be
// read, no zone may be taken for one that the policy dropped.
func (d *decider) listedZones() []string {
	if len(d.snap.Subnets) == 0 {
		return slices.Sorted(maps.Keys(d.tally))
	}
	return cloud.ZonesOf(d.snap.Subnets)
}

func (d *decider) isListed(zone string) bool { return slices.Contains(d.listed, zone) }

// booting holds the agent back while the metric cannot see a scale-out yet.
func (d *decider) booting() Note {
	n := d.countOf(func(m *Member) bool { return m.State == Booting && !m.bornSuccessor() })
	if n == 0 || d.spec.IgnoreInit {
		return Note{}
	}
	return InstancesBooting.note("waiting for %s to join", plural(n, "instance"))
}

// standStill leaves every member as it is, for one reason.
func (d *decider) standStill(why Note) {
	for _, m := range d.members {
		m.Note = why
	}
	if d.plan.Goal.Scale {
		d.plan.Shortfall = why
	}
}

func (d *decider) sumUp(before zones.Tally) {
	d.plan.Count, d.plan.After = before.Total(), d.tally.Total()
	names := slices.AppendSeq(slices.Clone(d.listed), maps.Keys(d.tally))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		d.plan.Zones = append(d.plan.Zones, Zone{Name: name, Before: before[name], After: d.tally[name], Listed: d.isListed(name)})
	}
}

// instance looks up any instance with the pool's tag, a member or not.
func (d *decider) instance(id string) (cloud.Instance, bool) {
	i, ok := slices.BinarySearchFunc(d.snap.Instances, id, func(i cloud.Instance, id string) int { return cmp.Compare(i.ID, id) })
	if !ok {
		return cloud.Instance{}, false
	}
	return d.snap.Instances[i], true
}

// where returns the members that pass a test.
func (d *decider) where(test func(*Member) bool) []*Member {
	var found []*Member
	for _, m := range d.members {
		if test(m) {
			found = append(found, m)
		}
	}
	return found
}

func (d *decider) countOf(test func(*Member) bool) int { return len(d.where(test)) }

// first returns the first member that passes a test, or nil.
func (d *decider) first(test func(*Member) bool) *Member {
	if i := slices.IndexFunc(d.members, test); i >= 0 {
		return d.members[i]
	}
	return nil
}
