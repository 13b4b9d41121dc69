package plan

import (
	"maps"
	"slices"

	"aws-ec2/plugin/plan/demand"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// remove begins to remove all of the members or none, and then says why none.
// Every removal that the plugin chooses goes through here.
func (l *ledger) remove(why reason.Note, members ...*roster.Member) reason.Note {
	var removals []removal.Removal
	var nodes []string
	var terms fit.Terms
	for _, m := range members {
		r := removal.Propose(l.setting(m), m, why.Reason)
		if blocker := r.Blocker(); blocker.Set() {
			return blocker
		}
		if removals = append(removals, r); m.Node != nil {
			abandoned := terms.Abandoned
			nodes, terms = append(nodes, m.Node.ID), r.Terms()
			terms.Abandoned = append(terms.Abandoned, abandoned...)
		}
	}
	if terms.LetBatchFinish = terms.LetBatchFinish && !l.batchNeedsRoom; l.pool.Spec.FitCheck && len(nodes) > 0 {
		if obstacle := l.freeRoom().RemoveAll(nodes, terms); obstacle != nil {
			return demand.Misfit(obstacle)
		}
	}
	for _, r := range removals {
		l.record(r.Member, r.Begin(why))
	}
	return reason.Note{}
}

// evict begins a removal that no blocker can stop. Its work takes what room it finds.
// It waits for a try at reading the node's own work. Only work that would never be
// placed again waits for room as well, or for the instance's end.
func (l *ledger) evict(m *roster.Member, why reason.Note) {
	r, fitCheck, allSeen := removal.Propose(l.setting(m), m, why.Reason), l.pool.Spec.FitCheck, !l.pool.WorkUnseen().Set()
	if unseen := l.pool.WorkUnseenOn(m.Node); unseen.Reason == reason.WorkUnread && l.pool.WorkFault == "" {
		l.step(m).Note = unseen
		l.putOffOn(m, unseen)
		return
	}
	if risk := r.Unretried(); fitCheck && risk.Set() && (!allSeen || l.freeRoom().Remove(m.Node.ID, r.Terms()) != nil) {
		l.passOver(m, risk)
		l.putOff(l.pool.WorkUnseen())
		return
	}
	if fitCheck && allSeen {
		l.freeRoom().Evict(m.Node.ID, r.Terms())
	}
	l.record(m, r.BeginDrain(why))
}

// reserve sets aside the room that m's work will need once a successor has joined. The
// room then holds nodes that do not exist yet, so no drain may begin after this.
func (l *ledger) reserve(m *roster.Member, successor *fit.Shape) {
	reservedRoom(l).Replace(m.Node.ID, successor, replacementTerms(l, m))
}

// misfit says why a successor of that shape would leave some of m's work without a place.
func (l *ledger) misfit(m *roster.Member, successor *fit.Shape) reason.Note {
	if l.step(m).Due.Reason == reason.Consolidate {
		// A swap saves nothing if the work has to crowd onto other nodes.
		if obstacle := reservedRoom(l).Unsuited(m.Node.ID, successor); obstacle != nil {
			return demand.Misfit(obstacle)
		}
	}
	if guardsSpareRoom(l, m) {
		return demand.Misfit(reservedRoom(l).SpareLost(demand.SparesOf(l.pool), m.Node.ID, successor, replacementTerms(l, m)))
	}
	return demand.Misfit(reservedRoom(l).CanReplace(m.Node.ID, successor, replacementTerms(l, m)))
}

// guardsSpareRoom reports whether m's replacement has to leave the room of spare_for.
// One that only improves the pool does, as the metric would otherwise launch again what it took.
func guardsSpareRoom(l *ledger, m *roster.Member) bool {
	return len(l.pool.Spec.SpareFor) > 0 && l.step(m).Due.Reason.Has(reason.Optional)
}

func replacementTerms(l *ledger, m *roster.Member) fit.Terms {
	return removal.Propose(l.setting(m), m, l.step(m).Due.Reason).Terms()
}

// reservedRoom is freeRoom after the replacements whose successors are still booting.
func reservedRoom(l *ledger) *fit.Room {
	if !l.reserved {
		l.reserved = true
		for _, old := range l.pool.Members {
			if next := l.holder(old.Slot); old.IsCurrent() && old.Node != nil && l.untouched(old) && next != nil && next != old && next.State != roster.Serving && !old.HasVolume() {
				l.reserve(old, l.shapes.After(old, next.Instance.Source, next.Instance.Offer()))
			}
		}
	}
	return l.freeRoom()
}

// closeDrains says where the work of each new removal is expected to go, which depends on all of them together.
func closeDrains(l *ledger) {
	for _, m := range l.pool.Members {
		step := l.step(m)
		if step.Action != removal.Drain && step.Action != removal.Deregister {
			continue
		}
		r := removal.Propose(l.setting(m), m, step.Reason)
		if step.Action == removal.Drain {
			step.Step = r.BeginDrain(step.Note)
		}
		step.Ends = r.Ends()
		if l.room != nil {
			step.Moves = slices.DeleteFunc(l.room.Moves(m.Node.ID), func(move fit.Move) bool { return slices.Contains(step.Ends, move.Alloc) })
		}
	}
}

// freeRoom returns the cluster's room, less what the plan has spent so far.
func (l *ledger) freeRoom() *fit.Room {
	if l.room == nil {
		l.room = fit.New(l.pool.Nodes, l.pool.WorkInPlay())
		for _, i := range l.pool.Instances {
			// Nomad calls a node ready until it has missed its heartbeats.
			if node := l.pool.NodeOf(i.ID); node != nil && node.Status == nomad.NodeReady && (i.State.Gone() || i.State.Halted()) {
				l.room.Evict(node.ID, fit.Terms{})
			}
		}
		for _, id := range slices.Sorted(maps.Keys(l.pool.LeavingTargets)) {
			// The work of another pool's node that is leaving its target groups is about to move.
			_, own := l.pool.Instance(id)
			if node := l.pool.NodeOf(id); !own && node != nil && !node.Eligible && !node.Draining() {
				l.room.Evict(node.ID, fit.Terms{LetBatchFinish: true})
			}
		}
		// The work of a node that is leaving its target groups is about to move.
		for _, m := range l.pool.Where(func(m *roster.Member) bool { return m.Deregistering && !l.stays(m) }) {
			terms := l.resume(m).Terms()
			l.misfits[m] = demand.Misfit(l.room.Remove(m.Node.ID, terms))
			l.room.Evict(m.Node.ID, terms)
		}
	}
	return l.room
}
