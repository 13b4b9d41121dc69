package plan

import (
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
	for _, m := range members {
		r := removal.Propose(l.setting(m), m, why.Reason)
		if blocker := r.Blocker(); blocker.Set() {
			return blocker
		}
		if removals = append(removals, r); m.Node != nil {
			nodes = append(nodes, m.Node.ID)
		}
	}
	if l.pool.Spec.FitCheck && len(nodes) > 0 {
		if obstacle := l.freeRoom().RemoveAll(nodes, removals[0].Terms()); obstacle != nil {
			return misfit(obstacle)
		}
	}
	for _, r := range removals {
		l.record(r.Member, r.Begin(why))
	}
	return reason.Note{}
}

// evict begins a removal that nothing can stop. Its work takes what room it finds.
func (l *ledger) evict(m *roster.Member) {
	r, unseen := removal.Propose(l.setting(m), m, m.Trigger.Reason), l.pool.WorkUnseen()
	if l.record(m, r.Begin(m.Trigger)); l.pool.Spec.FitCheck {
		if l.putOff(unseen); !unseen.Set() {
			l.freeRoom().Evict(m.Node.ID, r.Terms())
		}
	}
}

// reserve sets aside the room that m's work will need once a successor has joined in
// the zone, or says why there is none. The room then holds nodes that do not exist
// yet, so no drain may begin after this.
func (l *ledger) reserve(m *roster.Member, zone string) reason.Note {
	if !l.pool.Spec.FitCheck || m.Node == nil {
		return reason.Note{}
	}
	if !l.reserved {
		l.reserved = true
		for _, old := range l.pool.Members {
			if next := l.holder(old.Slot); old.IsCurrent() && l.untouched(old) && next != nil && next != old && next.State != roster.Serving {
				l.reserve(old, next.Zone())
			}
		}
	}
	terms := removal.Propose(l.setting(m), m, l.step(m).Due.Reason).Terms()
	if obstacle := l.freeRoom().Replace(m.Node.ID, zone, terms); obstacle != nil {
		return misfit(obstacle)
	}
	return reason.Note{}
}

// noteMoves records where the work of each new drain is expected to go. It runs
// after the last of them, as a later removal can move that work again.
func (l *ledger) noteMoves() {
	for _, m := range l.pool.Members {
		if step := l.step(m); l.room != nil && step.Action == removal.Drain {
			step.Moves = l.room.Moves(m.Node.ID)
		}
	}
}

// freeRoom returns the cluster's room, less what the plan has spent so far.
func (l *ledger) freeRoom() *fit.Room {
	if l.room == nil {
		l.room = fit.New(l.pool.Nodes, l.pool.Work)
		for _, i := range l.pool.Instances {
			// Nomad calls a node ready until it has missed its heartbeats.
			if node := l.pool.NodeOf(i.ID); node != nil && node.Status == nomad.NodeReady && (i.State.Gone() || i.State.Halted()) {
				l.room.Evict(node.ID, fit.Terms{})
			}
		}
	}
	return l.room
}

// misfits are the reasons that the fit check gives.
var misfits = map[fit.Kind]reason.Reason{fit.NoRoom: reason.NoRoom, fit.NoMatch: reason.NoMatch, fit.Unjudged: reason.Unjudged}

func misfit(obstacle *fit.Obstacle) reason.Note {
	return reason.Note{Reason: misfits[obstacle.Kind], Detail: obstacle.Detail}
}
