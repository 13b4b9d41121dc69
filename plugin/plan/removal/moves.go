package removal

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

const (
	// placeGrace is how long stopped work may wait for a place before its drain
	// is undone. Room that another allocation is just giving up arrives within it.
	placeGrace = 10 * time.Second
	// startSlack allows for error in the measured skew between Nomad's clock and the plugin's.
	startSlack = 10 * time.Second
	// startTime is the least that a moved allocation gets to start in, beside min_healthy_time.
	startTime = 30 * time.Second
	// stallMargin is on top of a group's healthy_deadline, for Nomad to act on that.
	stallMargin = time.Minute
)

// Moving reports whether work that must leave the node has no new place yet.
func (r Removal) Moving() bool {
	if r.Deregistering || stranded(r) != nil {
		return true
	}
	if !r.NodeIs(nomad.NodeReady) {
		return false
	}
	return r.Runs(LiveService) || r.Runs(LiveBatch) && !r.FitTerms().LetBatchFinish
}

// HandedOver reports whether the node's services run elsewhere, and are healthy.
func (r Removal) HandedOver() bool {
	if r.Deregistering || workUnseen(r).Set() || r.Runs(LiveService) || stranded(r) != nil {
		return false
	}
	waits := slices.Concat(movePending(r), healthPending(r))
	return !slices.ContainsFunc(waits, r.stillWaits)
}

// awaitsTurn reports whether a is a service that the drainer has yet to stop.
func (r Removal) awaitsTurn(a *nomad.Alloc) bool { return a.Wanted() && r.Pool.Service(a) != nil }

// needsTurn reports whether a awaits its turn, and can expect a new place when that comes.
func (r Removal) needsTurn(a *nomad.Alloc) bool { return r.awaitsTurn(a) && !abandoned(r, a) }

// needsNoPlace reports whether a is tied to a volume that no other node has, so that the removal does not wait
// for it to move.
func needsNoPlace(r Removal, a *nomad.Alloc) bool {
	return abandoned(r, a) || r.cause.NeedsSuccessor && followsVolume(r, a)
}

// drained reports whether this removal, and not an earlier one, stopped a.
func (r Removal) drained(a *nomad.Alloc) bool {
	return a.Migrating && a.Stopping && r.local(a.Modified).After(r.terms.Started.Add(-startSlack))
}

// unplaced returns the allocations that the drain stopped and that got no replacement,
// while their group is short. A failed or paused deployment leaves nothing queued.
func unplaced(r Removal) []*nomad.Alloc {
	return lo.Filter(r.Allocs, func(a *nomad.Alloc, _ int) bool {
		if !r.drained(a) || a.Next != "" || needsNoPlace(r, a) {
			return false
		}
		if s := r.Pool.Service(a); s != nil {
			return s.Placed < s.Count
		}
		return r.Pool.Moved.Queued[a.Group]
	})
}

// stranded returns an unplaced allocation that the backlog does not excuse, or nil.
// Each task group in the backlog excuses one allocation.
func stranded(r Removal) *nomad.Alloc {
	excused := backlog(r)
	for _, a := range unplaced(r) {
		i := slices.Index(excused, a.Group)
		if i < 0 {
			return a
		}
		excused = slices.Delete(excused, i, i+1)
	}
	return nil
}

func placeDeadline(r Removal, a *nomad.Alloc) time.Time {
	return lo.Latest(r.local(a.Modified), r.terms.Started).Add(placeGrace)
}

func workUnplaced(r Removal) reason.Note {
	a := stranded(r)
	if a != nil && !r.Pool.Now.Before(placeDeadline(r, a)) {
		return reason.Unplaced.Note("Nomad stopped %s, and has found no place for it", a.Name)
	}
	return reason.Note{}
}

// worsened reports whether a's replacement is unhealthy, and a was not.
func worsened(r Removal, a *nomad.Alloc) bool {
	next := r.Pool.Moved.Next[a.Next]
	if next == nil || a.JobType != nomad.Service || a.Health == nomad.Unhealthy {
		return false
	}
	return next.Health == nomad.Unhealthy || next.Status == nomad.AllocFailed
}

// workUnhealthy ends a rollout that made a service worse. It also stops any drain from moving more of that service,
// since Nomad's drainer goes on once a replacement has reported its health, even if that is unhealthy.
func workUnhealthy(r Removal) reason.Note {
	for _, a := range r.Allocs {
		if r.cause.AwaitsHealth && r.State == roster.Leaving && r.drained(a) && worsened(r, a) {
			return reason.Unhealthy.Note("%s moved, and is not healthy in its new place", a.Name)
		}
		if !r.awaitsTurn(a) || a.Health != nomad.Healthy {
			continue
		}
		for _, moved := range r.Pool.Service(a).Moves {
			if worsened(r, moved) && r.Pool.Moved.Next[moved.Next].Wanted() {
				return reason.Unhealthy.Note("%s moved and is not healthy in its new place, and %s would be next",
					moved.Name, a.Name)
			}
		}
	}
	return reason.Note{}
}

// stallTime is how long a service may make no move. After its healthy_deadline nothing
// is left to wait for, and the policy's deadline may be shorter still.
func stallTime(r Removal, s *roster.Service) time.Duration {
	limit := s.HealthyDeadline + stallMargin
	if r.terms.Timeout != 0 {
		limit = min(limit, r.terms.Timeout)
	}
	return max(limit, s.MinHealthyTime+startTime)
}

// movesStalled ends a drain on which a service waits for a turn that does not come.
func movesStalled(r Removal) reason.Note {
	for _, a := range r.Allocs {
		if !r.needsTurn(a) || !r.Node.Draining() {
			continue
		}
		s := r.Pool.Service(a)
		last := lo.Latest(r.terms.Started, r.local(s.LastMove))
		stillMoving := func(moved *nomad.Alloc) bool {
			stopping := !moved.Finished() && r.Pool.Within(r.local(moved.Modified), moved.StopTime+stopGrace)
			return stopping || fetchesDisk(r, moved) && r.Pool.Within(r.local(moved.Modified), diskWait)
		}
		if !r.Pool.Within(last, stallTime(r, s)) && !slices.ContainsFunc(s.Moves, stillMoving) {
			return reason.Stalled.Note("%s waits for its turn, and no allocation of its group has moved since %s; "+
				"see nomad job status, or raise node_drain_deadline if it starts slowly",
				a.Name, words.Clock(last))
		}
	}
	return reason.Note{}
}
