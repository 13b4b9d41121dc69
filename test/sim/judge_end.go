package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/pool"
	"aws-ec2/scaleutils/nomad"
)

const (
	// quiet is how long a pool has to make no write to count as settled. It is longer than the longest back-off of a
	// launch, and than the first back-off of a node.
	quiet = 50 * time.Minute
	// maxCalm is how long after the storm the pool has to have settled.
	maxCalm = 10 * time.Hour
	// recovery is how long the storm's last faults may go on moving the metric.
	recovery = 20 * time.Minute
	// maxTick is the longest time between two ticks of an agent in the calm.
	maxTick = 4 * time.Minute
)

// over reports whether the run has reached its verdict.
func (w *world) over() bool {
	switch {
	case w.breach != nil:
	case w.oscillatesOverLostMarker():
		w.excuse(markerOverwritten)
	case w.calm && w.since(lo.Latest(w.lastWrite, w.agentsBack)) >= quiet:
		w.settled = true
	case w.since(w.began) > w.storm+maxCalm:
		w.breaks(settles, "", "the plugin still writes %s after the storm", maxCalm)
	default:
		return false
	}
	return true
}

// runPlanCommand runs the plan command on a settled pool, and judges the end with its reasons. Status would not do: it
// does not read the work, so it lacks the reasons that rest on the work.
func (w *world) runPlanCommand(ctx context.Context) {
	asker := newProcess(w, "plan")
	_, reasons, err := pool.Preview(ctx, asker.clients(), w.spec, plan.Goal{Upkeep: true, Metric: true})
	w.visit(func() {
		if err != nil {
			w.breaks(settles, "", "the plan command fails: %v", err)
			return
		}
		for _, s := range reasons.Steps {
			w.tell("the plan command says of %s: %s", s.ID(), s.Text())
		}
		for _, p := range filter(w.processes, func(p *process) bool { return !p.dead }) {
			p.judgeEnd(reasons)
		}
	})
}

func (p *process) judgeEnd(reasons *plan.Plan) {
	p.judgeNodesLeft()
	p.judgeReleasedLeft()
	if p.lostItsMarks() && p.excuse(serversForgotten) {
		return
	}
	last := p.status.Plan
	if last == nil {
		p.breaks(settles, "", "%s cannot read the pool: %s", p, p.status.Why)
		return
	}
	p.judgeResumed(last)
	if p.hasOnlyUnjoinedOrphans() && strings.HasPrefix(p.status.Why, string(reason.WrongCluster)) {
		p.excuse(noneShowsTheCluster)
		return
	}
	if !p.status.Ready {
		p.breaks(settles, "", "%s is never ready: %s", p, p.status.Why)
		return
	}
	have := len(p.counted())
	if have != last.Count {
		p.breaks(survivesCrash, "", "%s counts %d where there are %d", p, last.Count, have)
	}
	for _, i := range p.members() {
		p.judgeMemberLeft(i, reasons)
	}
	switch {
	case p.stateful:
		p.judgeOrdinalsLeft(reasons)
	case p.ownMetric:
		p.judgeWorkLeft(last.Count, reasons)
	default:
		p.judgeCountLeft(last.Count)
	}
	p.judgeZonesLeft()
}

// hasOnlyUnjoinedOrphans reports whether the pool's only instances have another cluster's mark, and never joined.
// The right cluster then looks just as a wrong one would, so the plugin has to ask a person.
func (w *world) hasOnlyUnjoinedOrphans() bool {
	return len(w.members()) == 0 && slices.ContainsFunc(w.instances, func(i *instance) bool {
		return i.orphan && i.node == nil && !i.State.Gone()
	})
}

// judgeNodesLeft checks that a settled pool has left no node cordoned, deregistered or unpurged.
func (p *process) judgeNodesLeft() {
	for _, n := range p.nodes {
		i := n.instance
		// A client that drained itself is repaired like any other, or has a reason not to be.
		if !n.eligible && !n.held && !n.drain.byClient() && n.status == nomad.NodeReady && !releasedByHand(n) {
			p.breaks(survivesCrash, i.ID, "%s is left cordoned", i.ID)
		}
		p.judgeTargetLeft(i)
		if !p.spec.Purge || !i.terminated || !n.removing {
			continue
		}
		// Without the marker, only a listing says which pool the node belonged to.
		// An Auto Scaling group lists no terminated member, and EC2 lists one for an hour only.
		unlisted := p.grouped || p.agentsBack.After(i.lastChange().Add(45*time.Minute))
		switch {
		case !unlisted || !n.drain.byClient():
			p.breaks(settles, i.ID, "the node of %s is never purged", i.ID)
		case !n.leftUnpurged:
			// Each live copy of the plugin is judged, and the node counts once.
			n.leftUnpurged = true
			p.excuse(markerOverwritten)
		}
	}
}

// judgeMemberLeft checks a member that ought to have gone. The world must have an obstacle to its removal, and the
// plan must give a reason.
func (p *process) judgeMemberLeft(i *instance, reasons *plan.Plan) {
	flaw := p.reasonToRemove(i)
	if flaw == "" || i.node != nil && i.node.held && !i.orderedOut() {
		return
	}
	forgetful := p.born.After(lo.FromPtr(i.node).began) || p.secondCopyFor > 0 || p.storming.failure > 0
	if i.lostItsMarker() && forgetful && p.excuse(markerOverwritten) {
		return
	}

	obstacle := p.obstacleTo(i)
	if obstacle == "" {
		p.breaks(settles, i.ID, "%s is left %s, and nothing is in the way", i.ID, flaw)
		return
	}
	p.seen["ends "+flaw+": "+obstacle]++
	explained := slices.ContainsFunc(reasons.Steps, func(s *plan.Step) bool {
		return slices.Contains(p.slotOf(i), p.instance(s.ID())) && s.Reason != reason.InService
	})
	if !explained && !p.loggedProtected[i.ID] {
		p.breaks(saysWhy, i.ID, "%s is left %s, and nothing says why", i.ID, flaw)
	}
}

// reasonToRemove says why a member ought to have gone, or returns "".
func (w *world) reasonToRemove(i *instance) string {
	n := i.node
	switch {
	case i.leaving():
		return "half removed"
	case i.standby != "":
		return "on standby"
	case w.spec.JoinTimeout > 0 && !w.grouped && (!i.nodeReady() || n.drainedItself()):
		return "without a ready node"
	case w.oldOf(i) != nil && w.oldOf(w.oldOf(i)) == nil:
		return "beside the instance that it replaces"
	case !i.reachable():
		return ""
	case i.orderedOut():
		return "retired"
	case w.spec.ReplaceDrifted && i.Source.Version != w.version:
		return "drifted"
	}
	return ""
}

// judgeCountLeft checks that a settled pool has the count that is asked for, or a true reason not to.
func (p *process) judgeCountLeft(have int) {
	want := max(p.strategy(have), p.spec.MinCount)
	why := fmt.Sprint(p.scaleErr)
	unjoined := slices.ContainsFunc(p.members(), func(i *instance) bool { return !i.joined })
	switch {
	case have == want:
		p.seen["ends at the count"]++
	case have < want && unjoined && strings.Contains(why, string(reason.NotJoining)):
		p.seen["ends short"]++
	case have < want && p.cannotGrow(anyType) && strings.Contains(why, string(reason.PoolLimit)):
		p.seen["ends short at a limit"]++
	case have < want, p.scaleErr == nil:
		p.breaks(settles, "", "the pool stays at %d where %d are asked for: %s", have, want, why)
	default:
		p.seen["ends over"]++
		p.judgeSurplus(why)
	}
}

// judgeZonesLeft checks that a settled pool keeps to min_per_zone and zone_rebalance.
func (p *process) judgeZonesLeft() {
	zones := countByZone(p.counted())
	free := filter(p.counted(), func(i *instance) bool { return p.obstacleTo(i) == "" })
	if len(free) == len(p.counted()) {
		p.judgeCostLeft()
	}
	for _, zone := range filter(allZones, p.lists) {
		if zones[zone] < p.spec.MinPerZone && !p.cannotGrow(anyType) {
			p.breaks(settles, "", "the zones stay at %v, below min_per_zone", zones)
		}
		for _, other := range filter(allZones, p.lists) {
			joins := !slices.ContainsFunc(p.members(), func(i *instance) bool { return i.Zone == other && !i.joined })
			movable := slices.ContainsFunc(free, func(i *instance) bool {
				return i.Zone == zone && !p.spareNeedsInZone(i)
			})
			if p.spec.Rebalance && zones[zone] > zones[other]+1 && movable && joins {
				p.breaks(keepsEven, "", "the zones stay at %v in spite of zone_rebalance", zones)
			}
		}
	}
}

// judgeSurplus checks that the reason for staying above the count is a true one.
func (p *process) judgeSurplus(why string) {
	zones := countByZone(p.counted())
	serving := count(p.members(), func(i *instance) bool { return i.node != nil && i.node.takesWork() })
	if serving < 2 || strings.Contains(why, "the pool rests") && p.seen["undoing"] > 0 {
		return
	}
	// Dead members that nothing replaces must not stand in for live ones.
	live := count(p.counted(), (*instance).reachable)
	unrepaired := p.grouped || p.spec.JoinTimeout == 0
	if unrepaired && !p.ownMetric && live <= max(p.strategy(len(p.counted())), p.spec.MinCount) {
		return
	}
	for _, i := range filter(p.counted(), p.spare) {
		mayBeBase := p.spec.OnDemandBase != 0 && i.Market != cloud.Spot
		if zones[i.Zone] > p.spec.MinPerZone && p.oldOf(i) == nil && !mayBeBase {
			p.breaks(settles, i.ID, "the pool stays too large, though nothing keeps %s: %s", i.ID, why)
		}
	}
}
