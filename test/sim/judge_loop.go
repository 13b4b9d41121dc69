package sim

import (
	"cmp"
	"slices"

	"aws-ec2/scaleutils/nomad"
)

// judgeLoop checks that a closed loop neither runs away nor oscillates.
func (p *process) judgeLoop(from, to int) {
	if len(p.counted()) >= maxCount {
		p.breaks(staysStable, "", "the pool has run to its max of %d", maxCount)
	}
	// Repairs that back off, and scheduled events, can outlast the recovery and move the metric.
	repairing := slices.ContainsFunc(p.members(), func(i *instance) bool {
		dead := !i.reachable() && i.Launched.Before(p.began.Add(p.storm)) && !p.repairRuledOut(i) && !i.lostItsMarker()
		return dead || p.underNotice(i)
	})
	if !p.calm || p.since(p.began) < p.storm+recovery || p.since(p.agentsBack) < recovery || repairing {
		p.turns = nil
		return
	}
	// The work no longer changes, so one overshoot and its correction is all it takes.
	direction := cmp.Compare(to, from)
	p.turns = slices.Compact(append(p.turns, direction))
	if len(p.turns) > 2 && !p.oscillatesOverLostMarker() {
		p.breaks(staysStable, "", "the pool oscillates under a steady load")
	}
}

// oscillatesOverLostMarker reports whether the strategy oscillates because the count includes a dead member. The
// client's own drain has replaced the plugin's marker on that member, so the plugin takes the node for an
// operator's.
func (w *world) oscillatesOverLostMarker() bool {
	return len(w.turns) > 2 && slices.ContainsFunc(w.members(), (*instance).lostItsMarker)
}

// lostItsMarker reports whether the client's own drain has replaced an earlier drain, and with it any marker.
func (i *instance) lostItsMarker() bool {
	n := i.node
	return n != nil && n.drain.byClient() && n.drain.before == nomad.Drained && !n.eligible
}

// repairRuledOut reports whether an operator has ruled out the repair of an instance. Termination protection on a
// failed successor does that too, because a failed successor has to go before the next is launched.
func (w *world) repairRuledOut(i *instance) bool {
	protected := i.terminationProtected || i.node != nil && i.node.protected
	successorStuck := slices.ContainsFunc(w.members(), func(successor *instance) bool {
		return successor.terminationProtected && !successor.reachable() && w.oldOf(successor) == i
	})
	return w.spec.JoinTimeout == 0 || protected || w.mayHoldData(i) || successorStuck
}
