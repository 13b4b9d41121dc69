package plan

import (
	"slices"
	"time"

	"aws-ec2/scaleutils/nomad"
)

// How long a removal waits for each thing, at most.
const (
	// stopGrace is on top of the drain deadline and the tasks' own stop times.
	stopGrace = 5 * time.Minute
	// The others run from the allocation's last change.
	diskWait   = 30 * time.Minute
	claimWait  = 5 * time.Minute
	healthWait = 10 * time.Minute
)

// wait is something that should happen before an instance is terminated.
type wait struct {
	Note
	// until is when it is given up on; zero means never.
	until time.Time
}

// waitFor says what a removal still waits for, and what it has given up on. It
// goes by the allocations, since Nomad closes a drain while tasks still run.
func (d *decider) waitFor(m *Member) (pending, overdue Note) {
	waits := slices.Concat(d.tasksRunning(m), d.placePending(m), d.dataMoving(m), d.healthPending(m), d.successorOwed(m))
	if i := slices.IndexFunc(waits, d.pending); i >= 0 {
		if pending = waits[i].Note; !waits[i].until.IsZero() {
			pending.Detail += "; the wait ends by " + clock(waits[i].until)
		}
		return pending, Note{}
	}
	if len(waits) > 0 {
		overdue = waits[0].Note
	}
	return d.unlisted(m), overdue
}

func (d *decider) pending(w wait) bool { return w.until.IsZero() || d.snap.Now.Before(w.until) }

func (d *decider) tasksRunning(m *Member) []wait {
	var waits []wait
	deadline := m.deadline()
	for _, a := range m.allocs {
		if !d.holdsNode(m, a) {
			continue
		}
		w := wait{Draining.note("%s still runs", a.Name), deadline.Add(a.StopTime + stopGrace)}
		if !a.Wanted() {
			// A client can report a change at any time, so that extends the wait but once.
			told := later(deadline, earlier(a.Modified, w.until))
			w = wait{TasksStopping.note("%s is stopping", a.Name), told.Add(a.StopTime + stopGrace)}
		}
		if deadline.IsZero() {
			w.Detail, w.until = w.Detail+", and the drain has no deadline", time.Time{}
		}
		waits = append(waits, w)
	}
	return waits
}

// holdsNode reports whether the instance has to stay up for a's sake. System
// jobs stop when the drain closes, so until then it is the drain that is awaited.
func (d *decider) holdsNode(m *Member, a *nomad.Alloc) bool {
	if a.Finished() {
		return a.TasksRunning && a.Status != nomad.AllocLost && !m.nodeIs(nomad.NodeDown)
	}
	group := d.snap.Work.Group(a.Group)
	stopsLast := a.JobType == nomad.System || group != nil && group.StoragePlugin
	return a.Stopping || !stopsLast || !m.removal.IgnoreSystemJobs && !d.drainOpen(m)
}

// placePending keeps the node while it may yet be needed back.
func (d *decider) placePending(m *Member) []wait {
	if a := d.stranded(m); a != nil && m.nodeIs(nomad.NodeReady) {
		return []wait{{Draining.note("%s has stopped, and has no new place", a.Name), d.strandedSince(m, a).Add(placeGrace)}}
	}
	return nil
}

func (d *decider) dataMoving(m *Member) []wait {
	if m.nodeIs(nomad.NodeDown) {
		return nil
	}
	var waits []wait
	for _, a := range m.allocs {
		group, next := d.snap.Work.Group(a.Group), d.work.next[a.Next]
		if next != nil && next.Wanted() && next.Status == nomad.AllocPending && group != nil && group.MigratesDisk {
			waits = append(waits, wait{DiskMigrating.note("the replacement of %s is fetching its disk", a.Name), a.Modified.Add(diskWait)})
		}
		if volume := d.work.claims[a.ID]; volume != "" && a.Finished() {
			waits = append(waits, wait{VolumeClaimed.note("%s has not released volume %s", a.Name, volume), a.Modified.Add(claimWait)})
		}
	}
	return waits
}

// healthPending keeps a replaced node until its services are known to be well.
func (d *decider) healthPending(m *Member) []wait {
	if !m.goingFor().voluntary() || !m.nodeIs(nomad.NodeReady) {
		return nil
	}
	var waits []wait
	for _, a := range m.allocs {
		if next := d.work.next[a.Next]; d.drained(m, a) && next != nil && liveService(next) && next.Health == nomad.Unjudged {
			waits = append(waits, wait{HealthPending.note("%s has moved, and has not reported its health", a.Name), a.Modified.Add(healthWait)})
		}
	}
	return waits
}

// successorOwed keeps a reclaimed instance until its successor is launched. The
// instance is the only record that the pool is owed one.
func (d *decider) successorOwed(m *Member) []wait {
	if m.goingFor() == Interrupted && m.counted {
		return []wait{{Replacing.note("its successor has not been launched"), m.removal.Deadline.Add(stopGrace)}}
	}
	return nil
}
