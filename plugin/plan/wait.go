package plan

import (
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

// waitFor says what has to happen before the instance may be terminated. It goes
// by the allocations, since Nomad closes a drain while tasks still run.
func (d *decider) waitFor(m *Member) Note {
	return firstOf(
		func() Note { return d.tasksRunning(m) },
		func() Note { return d.placePending(m) },
		func() Note { return d.dataMoving(m) },
		func() Note { return d.healthPending(m) },
		func() Note { return d.successorOwed(m) },
		func() Note { return d.unlisted(m) },
	)
}

func (d *decider) tasksRunning(m *Member) Note {
	deadline := m.deadline()
	for _, a := range m.allocs {
		if !d.holdsNode(m, a) {
			continue
		}
		if a.Wanted() && deadline.IsZero() {
			return Draining.note("%s still runs, and the drain has no deadline", a.Name)
		}
		if a.Wanted() && d.within(deadline, a.StopTime+stopGrace) {
			return Draining.note("%s still runs, until %s at the latest", a.Name, clock(m.removal.Deadline))
		}
		// A client can report a change at any time, so Modified may extend the
		// wait but once.
		told := later(deadline, earlier(a.Modified, deadline.Add(a.StopTime+stopGrace)))
		if !a.Wanted() && (deadline.IsZero() || d.within(told, a.StopTime+stopGrace)) {
			return TasksStopping.note("%s is stopping", a.Name)
		}
	}
	return Note{}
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
func (d *decider) placePending(m *Member) Note {
	if a := d.stranded(m); a != nil && m.nodeIs(nomad.NodeReady) && d.within(d.strandedSince(m, a), placeGrace) {
		return Draining.note("%s has stopped, and waits for a place", a.Name)
	}
	return Note{}
}

func (d *decider) dataMoving(m *Member) Note {
	if m.nodeIs(nomad.NodeDown) {
		return Note{}
	}
	for _, a := range m.allocs {
		group, next := d.snap.Work.Group(a.Group), d.work.next[a.Next]
		fetching := next != nil && next.Wanted() && next.Status == nomad.AllocPending
		if fetching && group != nil && group.MigratesDisk && d.within(a.Modified, diskWait) {
			return DiskMigrating.note("the replacement of %s is fetching its disk, until %s at the latest", a.Name, clock(a.Modified.Add(diskWait)))
		}
		if volume := d.work.claims[a.ID]; volume != "" && a.Finished() && d.within(a.Modified, claimWait) {
			return VolumeClaimed.note("%s has not released volume %s, and has until %s", a.Name, volume, clock(a.Modified.Add(claimWait)))
		}
	}
	return Note{}
}

// healthPending keeps a replaced node until its services are known to be well.
func (d *decider) healthPending(m *Member) Note {
	if !m.goingFor().voluntary() || !m.nodeIs(nomad.NodeReady) {
		return Note{}
	}
	for _, a := range m.allocs {
		next := d.work.next[a.Next]
		if d.drained(m, a) && next != nil && liveService(next) && next.Health == nomad.Unjudged && d.within(a.Modified, healthWait) {
			return HealthPending.note("%s has moved, and has until %s to report its health", a.Name, clock(a.Modified.Add(healthWait)))
		}
	}
	return Note{}
}

// successorOwed keeps a reclaimed instance until its successor is launched. The
// instance is the only record that the pool is owed one.
func (d *decider) successorOwed(m *Member) Note {
	if m.goingFor() == Interrupted && m.counted && d.within(m.removal.Deadline, stopGrace) {
		return Replacing.note("its successor has not been launched")
	}
	return Note{}
}
