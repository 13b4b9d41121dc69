package memory

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
)

const (
	// targetWriteLife is how long a write to a target group is remembered. It outlasts the longest
	// deregistration delay.
	targetWriteLife = 2 * time.Hour
	// arrivalLife is how long a pool's announcement counts. A pool whose policy is gone never withdraws it.
	arrivalLife = roster.SettleTime
)

// Process is the memory that all pools of one process share.
type Process struct {
	targetWrites map[roster.TargetID]roster.TargetWrite
	// leavingTargets is when each removal tag that is still open was written, by instance.
	leavingTargets map[string]time.Time
	// arrivals show each pool what the others have launched, so that the same work grows only one pool.
	arrivals map[string]Announced
}

// Record returns the memory after an event that happened now.
func (m Process) Record(event Event, now time.Time) Process {
	switch e := event.(type) {
	case TargetsWritten:
		m.targetWrites = m.afterTargetWrite(e, now)
	case StoodBy:
		for _, g := range e.TargetGroups {
			m.targetWrites = m.afterTargetWrite(asTargetWrite(e, g), now)
		}
	case RemovalRecorded:
		m.leavingTargets = m.afterRemovalRecord(e, now)
	case Announced:
		if !e.At.Before(m.arrivals[e.Owner].At) {
			m.arrivals = lo.Assign(m.arrivals, map[string]Announced{e.Owner: e})
		}
	}
	return m
}

func (m Process) afterTargetWrite(e TargetsWritten, now time.Time) map[roster.TargetID]roster.TargetWrite {
	writes := lo.PickBy(m.targetWrites, func(_ roster.TargetID, w roster.TargetWrite) bool {
		return within(w.At, targetWriteLife, now)
	})
	causes := causesOf(e.Failures)
	portsByInstance := lo.GroupByMap(e.Targets, func(t cloud.Target) (string, int) { return t.Instance, t.Port })
	for id, ports := range portsByInstance {
		key := roster.TargetID{Group: e.TargetGroup, Instance: id}
		var last roster.TargetWrite
		if writes[key].Register == e.Register {
			last = writes[key]
		}
		write := roster.TargetWrite{Register: e.Register, At: now, First: cmp.Or(last.First, now), Ports: ports}
		if cause, failed := causes[id]; failed {
			write.Failures = last.Failures + 1
			write.Cause = cause.Error()
		}
		writes[key] = write
	}
	return writes
}

// asTargetWrite returns the write that an Auto Scaling group makes in one of its target groups, when a member
// moves to or from standby.
func asTargetWrite(e StoodBy, g cloud.TargetGroup) TargetsWritten {
	write := TargetsWritten{
		TargetGroup: g.ARN,
		Register:    !e.Enter,
		Targets:     []cloud.Target{{Instance: e.Instance, Port: g.Port}},
	}
	if e.Err != nil {
		write.Failures = []cloud.Failure{{Instance: e.Instance, Cause: cloud.AsError(e.Err)}}
	}
	return write
}

func (m Process) afterRemovalRecord(e RemovalRecorded, now time.Time) map[string]time.Time {
	if e.Err != nil && !cloud.MayHaveHappened(e.Err) {
		return m.leavingTargets
	}
	leaving := lo.PickBy(m.leavingTargets, func(id string, at time.Time) bool {
		return id != e.Instance && within(at, targetWriteLife, now)
	})
	if e.Removal.Open() {
		leaving[e.Instance] = now
	}
	return leaving
}

// Show adds what the process remembers to the snapshot of the pool with that owner.
func (m Process) Show(snap *roster.Snapshot, owner string) {
	snap.TargetWrites = m.targetWrites
	snap.LeavingTargets = lo.MapValues(m.leavingTargets, func(time.Time, string) bool { return true })
	for other, announced := range m.arrivals {
		if other != owner && within(announced.At, arrivalLife, snap.Now) {
			snap.Neighbours = append(snap.Neighbours, announced.Arrivals...)
		}
	}
	slices.SortFunc(snap.Neighbours, func(a, b roster.Arrival) int { return cmp.Compare(a.Instance, b.Instance) })
}
