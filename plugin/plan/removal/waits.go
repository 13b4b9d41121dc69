package removal

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
)

// How long a removal waits for each thing, at most.
const (
	// stopGrace is on top of the drain deadline and the tasks' own stop times.
	stopGrace = 5 * time.Minute
	// The other waits run from the allocation's last change.

	// After diskWait, a disk that is still being fetched no longer counts as progress. Only force gives the disk up.
	diskWait = 30 * time.Minute
	// rescheduleWait outlasts the longest delay of Nomad's default reschedule policy.
	rescheduleWait = 65 * time.Minute
	claimWait      = 5 * time.Minute
	startWait      = 10 * time.Minute
	healthWait     = 10 * time.Minute
)

// wait is something that should happen before an instance is terminated.
type wait struct {
	reason.Note
	// until is when it is given up on; zero means never.
	until time.Time
}

// waitsOf returns what the termination has to wait for. It goes by the allocations, since Nomad closes a drain
// while tasks still run.
func waitsOf(r Removal) []wait {
	return slices.Concat(
		tasksRunning(r),
		placePending(r),
		dataMoving(r),
		movePending(r),
		healthPending(r),
		successorOwed(r),
	)
}

// pendingWait returns the first wait that has not run out.
func pendingWait(r Removal) reason.Note {
	for _, w := range waitsOf(r) {
		if !r.stillWaits(w) {
			continue
		}
		switch {
		case r.TakenByAWS && (w.until.IsZero() || r.Notice.At.Before(w.until)):
			return w.Ending("; the wait ends with the instance, at", r.Notice.At)
		case !w.until.IsZero():
			return w.Ending("; the wait ends by", w.until)
		}
		return w.Note
	}
	return reason.Note{}
}

func (r Removal) stillWaits(w wait) bool { return w.until.IsZero() || r.Pool.Now.Before(w.until) }

func tasksRunning(r Removal) (waits []wait) {
	deadline := forcedAt(r)
	for _, a := range r.Allocs {
		if !holdsNode(r, a) {
			continue
		}
		w := wait{reason.Draining.Note("%s still runs", a.Name), deadline.Add(a.StopTime + stopGrace)}
		if !a.Wanted() {
			// A client can report a change at any time, so that extends the wait only once.
			told := lo.Latest(deadline, lo.Earliest(r.local(a.Modified), w.until))
			w = wait{reason.TasksStopping.Note("%s is stopping", a.Name), told.Add(a.StopTime + stopGrace)}
		}
		if deadline.IsZero() {
			w.until = time.Time{}
		}
		if LiveBatch(a) && sparedBatch(r) != nil {
			w.Detail += ", and no deadline stops it"
		}
		waits = append(waits, w)
	}
	return waits
}

// holdsNode reports whether the instance has to stay up for a's sake. System
// jobs stop when the drain closes, so until then it is the drain that is awaited.
func holdsNode(r Removal, a *nomad.Alloc) bool {
	if a.Finished() {
		return a.TasksRunning && a.Status != nomad.AllocLost && !r.NodeIs(nomad.NodeDown)
	}
	group := r.Pool.Work.Group(a.Group)
	stopsLast := a.JobType == nomad.System || group != nil && group.StoragePlugin
	return a.Stopping || !stopsLast || !r.terms.IgnoreSystemJobs && !drainOpen(r)
}

// placePending keeps the node while it may yet be needed back.
func placePending(r Removal) []wait {
	a := stranded(r)
	if a != nil && r.NodeIs(nomad.NodeReady) {
		return []wait{{reason.Draining.Note("%s has stopped, and has no new place", a.Name), placeDeadline(r, a)}}
	}
	return nil
}

func dataMoving(r Removal) (waits []wait) {
	if r.NodeIs(nomad.NodeDown) {
		return nil
	}
	for _, a := range r.Allocs {
		if fetchesDisk(r, a) {
			fetching := wait{Note: reason.DiskMigrating.Note("the replacement of %s is fetching its disk", a.Name)}
			if r.RetiredByForce() {
				fetching.until = r.local(a.Modified).Add(diskWait)
			} else if r.overdueDisk(a) {
				fetching.Detail += "; it has not started in " + diskWait.String()
				fetching.Detail += ", and to give the disk up, " + wayToForce(r)
			}
			waits = append(waits, fetching)
		}
		if a.DiskAwaited && a.Next == "" {
			note := reason.DiskMigrating.Note("%s has failed, and its replacement will fetch its disk", a.Name)
			waits = append(waits, wait{note, r.local(a.Modified).Add(rescheduleWait)})
		}
		volume := r.Pool.Moved.Claims[a.ID]
		if volume != "" && a.Finished() {
			note := reason.VolumeClaimed.Note("%s has not released volume %s", a.Name, volume)
			waits = append(waits, wait{note, r.local(a.Modified).Add(claimWait)})
		}
	}
	return waits
}

func (r Removal) overdueDisk(a *nomad.Alloc) bool {
	return fetchesDisk(r, a) && !r.Pool.Within(r.local(a.Modified), diskWait)
}

func fetchesDisk(r Removal, a *nomad.Alloc) bool {
	group := r.Pool.Work.Group(a.Group)
	next := r.Pool.Moved.Next[a.Next]
	return next != nil && next.Wanted() && next.Status == nomad.AllocPending && group != nil && group.MigratesDisk
}

// canWaitForMoves reports whether the node is up, and goes by the plugin's choice.
// Only then is it kept for the sake of services that have left it.
func canWaitForMoves(r Removal) bool {
	return !r.TakenByAWS && !r.cause.Forced && r.NodeIs(nomad.NodeReady)
}

// movePending keeps the node until each service that it gave up runs elsewhere: in its
// replacement, or else in as many allocations as its group should have.
func movePending(r Removal) (waits []wait) {
	if !canWaitForMoves(r) {
		return nil
	}
	for _, a := range r.Allocs {
		s := r.Pool.Service(a)
		next := r.Pool.Moved.Next[a.Next]
		if s == nil || !r.drained(a) || next != nil && next.Status == nomad.AllocRunning {
			continue
		}
		owed := min(s.Count, s.Placed)
		if s.Running < owed || a.Next != "" && s.Running < s.Count {
			note := reason.MovePending.Note("%s has stopped, and does not run elsewhere yet", a.Name)
			waits = append(waits, wait{note, r.local(a.Modified).Add(startWait)})
		}
	}
	return waits
}

// healthPending keeps a replaced node until the services that it gave up have reported their health. Any other node is
// kept only while more allocations of such a service wait to move. Those moves are judged by the last one, which only
// this node's allocations show.
func healthPending(r Removal) (waits []wait) {
	if !canWaitForMoves(r) {
		return nil
	}
	for _, a := range r.Allocs {
		s := r.Pool.Service(a)
		next := r.Pool.Moved.Next[a.Next]
		matters := r.cause.AwaitsHealth || s != nil && s.Draining > 0
		unreported := next != nil && LiveService(next) && next.Health == nomad.HealthUnset
		if matters && unreported && r.drained(a) && a.Health != nomad.Unhealthy {
			note := reason.HealthPending.Note("%s has moved, and has not reported its health", a.Name)
			waits = append(waits, wait{note, r.local(a.Modified).Add(healthWait)})
		}
	}
	return waits
}

// successorOwed keeps a reclaimed instance until its successor is launched. The
// instance is the only record that the pool is owed one.
func successorOwed(r Removal) []wait {
	if r.cause.Forced && r.Holder == r.Member {
		until := lo.Latest(r.terms.Started, r.terms.Deadline).Add(stopGrace)
		return []wait{{reason.Replacing.Note("its successor has not been launched"), until}}
	}
	return nil
}
