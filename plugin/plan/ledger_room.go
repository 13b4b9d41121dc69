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

// remove begins to remove all of the members, or else removes none and returns what keeps them.
// Every removal that the plugin chooses goes through here.
func (l *ledger) remove(why reason.Note, members ...*roster.Member) reason.Note {
	var removals []removal.Removal
	var nodes []string
	var terms fit.Terms
	for _, m := range members {
		r := l.propose(m, why.Reason)
		if blocker := r.Blocker(); blocker.Set() {
			return blocker
		}
		removals = append(removals, r)
		if m.Node != nil {
			nodes = append(nodes, m.Node.ID)
			// The last node's terms hold for all of the nodes, but each node adds its abandoned allocations.
			abandoned := terms.Abandoned
			terms = r.FitTerms()
			terms.Abandoned = append(terms.Abandoned, abandoned...)
		}
	}
	if l.batchNeedsRoom {
		terms.LetBatchFinish = false
	}
	if l.pool.Spec.FitCheck && len(nodes) > 0 {
		obstacle := l.freeRoom().RemoveAll(nodes, terms)
		if obstacle != nil {
			return demand.NoteOfObstacle(obstacle)
		}
	}
	for _, r := range removals {
		l.record(r.Member, r.Begin(why))
	}
	return reason.Note{}
}

// evict begins a removal that no blocker can stop. The node's work takes what room it finds.
// The drain waits until the plugin has tried to read that work. If Nomad would not try again to place one of the
// node's services, the drain also waits until there is room, or until the instance ends.
func (l *ledger) evict(m *roster.Member, why reason.Note) {
	r := l.propose(m, why.Reason)
	fitCheck := l.pool.Spec.FitCheck
	allSeen := !l.pool.WorkUnseen().Set()
	unseen := l.pool.WorkUnseenOn(m.Node)
	if unseen.Reason == reason.WorkUnread && l.pool.WorkFault == "" {
		l.step(m).Note = unseen
		l.putOffOn(m, unseen)
		return
	}
	risk := r.WouldStayDown()
	if fitCheck && risk.Set() {
		fits := false
		if allSeen {
			obstacle := l.freeRoom().Remove(m.Node.ID, r.FitTerms())
			fits = obstacle == nil
		}
		if !fits {
			l.passOver(m, risk)
			l.putOff(l.pool.WorkUnseen())
			return
		}
	}
	if fitCheck && allSeen {
		l.freeRoom().ForceRemove(m.Node.ID, r.FitTerms())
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
	room := reservedRoom(l)
	if l.step(m).Due.Reason == reason.Consolidate {
		// A swap saves nothing if the work has to crowd onto other nodes.
		if obstacle := room.Unsuited(m.Node.ID, successor); obstacle != nil {
			return demand.NoteOfObstacle(obstacle)
		}
	}
	terms := replacementTerms(l, m)
	if guardsSpareRoom(l, m) {
		return demand.NoteOfObstacle(room.SpareLost(demand.SparesOf(l.pool), m.Node.ID, successor, terms))
	}
	return demand.NoteOfObstacle(room.CanReplace(m.Node.ID, successor, terms))
}

// guardsSpareRoom reports whether m's replacement has to leave the room of spare_for free. An optional replacement
// has to, since the metric would otherwise launch a node to get that room back.
func guardsSpareRoom(l *ledger, m *roster.Member) bool {
	return len(l.pool.Spec.SpareFor) > 0 && l.step(m).Due.Reason.Has(reason.Optional)
}

func replacementTerms(l *ledger, m *roster.Member) fit.Terms {
	return l.propose(m, l.step(m).Due.Reason).FitTerms()
}

// reservedRoom returns freeRoom as it will be after the replacements whose successors are still booting.
func reservedRoom(l *ledger) *fit.Room {
	if l.reserved {
		return l.freeRoom()
	}
	l.reserved = true
	for _, old := range l.pool.Members {
		next := l.holder(old.Slot)
		successorBoots := next != nil && next != old && next.State != roster.Serving
		if successorBoots && old.IsCurrent() && old.Node != nil && l.untouched(old) && !old.HasVolume() {
			l.reserve(old, l.shapes.OfSuccessor(old, next.Instance.Source, next.Instance.Offer()))
		}
	}
	return l.freeRoom()
}

// closeDrains records where the work of each new removal is expected to go.
// That depends on all of the removals together, so it runs after the last of them has begun.
func closeDrains(l *ledger) {
	for _, m := range l.pool.Members {
		step := l.step(m)
		if step.Action != removal.Drain && step.Action != removal.Deregister {
			continue
		}
		r := l.propose(m, step.Reason)
		if step.Action == removal.Drain {
			step.Step = r.BeginDrain(step.Note)
		}
		step.StoppedBatch = r.StoppedBatch()
		if l.room != nil {
			step.Moves = slices.DeleteFunc(l.room.Moves(m.Node.ID), func(move fit.Move) bool {
				return slices.Contains(step.StoppedBatch, move.Alloc)
			})
		}
	}
}

// freeRoom returns the cluster's room, less what the plan has spent so far. The first call builds the room, and moves
// the work that is about to move whatever the plan does.
func (l *ledger) freeRoom() *fit.Room {
	if l.room != nil {
		return l.room
	}
	l.room = fit.New(l.pool.Nodes, l.pool.WorkInPlay())

	// Nomad calls the node of an ended or stopped instance ready until the node has missed its heartbeats.
	for _, i := range l.pool.Instances {
		node := l.pool.NodeOf(i.ID)
		if node != nil && node.Status == nomad.NodeReady && (i.State.Gone() || i.State.Halted()) {
			l.room.ForceRemove(node.ID, fit.Terms{})
		}
	}
	// Another pool's node that is leaving its target groups is about to be drained.
	for _, id := range slices.Sorted(maps.Keys(l.pool.LeavingTargets)) {
		_, own := l.pool.Instance(id)
		node := l.pool.NodeOf(id)
		if !own && node != nil && !node.Eligible && !node.Draining() {
			l.room.ForceRemove(node.ID, fit.Terms{LetBatchFinish: true})
		}
	}
	// This pool's deregistering nodes are about to be drained too. If the work of one no longer fits, goOnToDrain finds
	// that in misfits.
	for _, m := range l.pool.Members {
		if !m.Deregistering || l.stays(m) {
			continue
		}
		terms := l.resume(m).FitTerms()
		obstacle := l.room.Remove(m.Node.ID, terms)
		l.misfits[m] = demand.NoteOfObstacle(obstacle)
		l.room.ForceRemove(m.Node.ID, terms)
	}
	return l.room
}
