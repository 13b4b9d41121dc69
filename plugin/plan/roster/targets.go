package roster

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

const (
	// targetLag is how long a load balancer may take to show a write.
	targetLag = 10 * time.Second
	// A write that failed is sent again after a pause that doubles.
	firstTargetPause, maxTargetPause = 5 * time.Second, 5 * time.Minute
)

// TargetGroup is a target group as it was read.
type TargetGroup struct {
	// Only the ARN and the default delay are set until it has been described.
	cloud.TargetGroup
	Targets []cloud.Target
	// ReadAt is when the read of the targets began. Fault says why they are not known.
	ReadAt time.Time
	Fault  string
	// FaultSince is when the current run of failed reads began.
	FaultSince time.Time
}

// Name returns the target group's name.
func (g TargetGroup) Name() string { return cloud.TargetGroupName(g.ARN) }

// TargetID is an instance in a target group.
type TargetID struct{ Group, Instance string }

// TargetWrite is a registration or a deregistration.
type TargetWrite struct {
	Register bool
	// At is when the write was sent. First is when the first of an unbroken run of writes of this kind was.
	At, First time.Time
	// Ports are the ports that the write named.
	Ports []int
	// Failures counts the failed writes in a row, and Cause is the error of the last one.
	Failures int
	Cause    string
}

// UsableTargetGroup is a target group that the pool's instances can be registered in, with its targets by instance.
type UsableTargetGroup struct {
	TargetGroup
	byInstance map[string][]cloud.Target
	// Healthy are the instances that get its traffic, whoever owns them.
	Healthy []string
}

// Target is how an instance stands in one target group, once our own writes show.
type Target struct {
	Group  *UsableTargetGroup
	State  cloud.TargetState
	Reason string
	// Ports are the ports on which the instance is registered. A target in an unknown state has the target group's.
	Ports []int
	// Former are the ports on which it is draining, or that our last write named. An undo registers it on those.
	Former []int
	// Last is our last write for it, and Paused is true if it is too soon for another.
	Last   TargetWrite
	Paused bool
}

// Registered reports whether the target group may send the target new traffic.
func (t Target) Registered() bool {
	return t.State != cloud.TargetAbsent && t.State != cloud.TargetDraining
}

// Refused reports whether our last write was a registration, and failed.
func (t Target) Refused() bool { return t.Last.Register && t.Last.Failures > 0 }

// Serves reports whether the target gets traffic. A target whose health is unavailable is taken to get it.
func (t Target) Serves() bool {
	return t.State == cloud.TargetHealthy || t.State == cloud.TargetUnavailable
}

// Unhealthy reports whether the target fails its health checks.
func (t Target) Unhealthy() bool {
	return t.State == cloud.TargetUnhealthy || t.State == cloud.TargetUnhealthyDraining
}

// findTargets indexes the usable target groups, and says how each member stands in them.
func (r builder) findTargets() {
	for _, g := range r.TargetGroups {
		if g.Unusable != "" {
			continue
		}
		group := &UsableTargetGroup{
			TargetGroup: g,
			byInstance:  lo.GroupBy(g.Targets, func(t cloud.Target) string { return t.Instance }),
		}
		for _, id := range slices.Sorted(maps.Keys(group.byInstance)) {
			if r.TargetOf(group, id).Serves() {
				group.Healthy = append(group.Healthy, id)
			}
		}
		r.UsableGroups = append(r.UsableGroups, group)
	}
	if len(r.UsableGroups) > 0 {
		r.instanceOf = lo.MapEntries(r.nodeOf, func(id string, n *nomad.Node) (string, string) { return n.ID, id })
	}
	for _, m := range r.Members {
		m.Targets = r.TargetsOf(m.ID())
		if m.Record.Ports == "" {
			continue
		}
		for i, t := range m.Targets {
			m.Targets[i].Former = lo.CoalesceSliceOrEmpty(t.Former, recordedPorts(m.Record.Ports, t.Group.ARN))
		}
	}
}

// NewToTraffic reports whether m is still given time to turn healthy in its target groups. That time
// runs from its launch, or from a registration that came later.
func (r *Roster) NewToTraffic(m *Member) bool {
	patience := r.JoinWait()
	if r.Within(m.Instance.Launched, patience) || r.WarmsUp(m) {
		return true
	}
	return m.State == Serving && slices.ContainsFunc(m.Targets, func(t Target) bool {
		awaitsRegistration := t.Last.At.IsZero() && !t.Registered()
		latelyRegistered := t.Last.Register && t.Last.Failures == 0 && r.Within(t.Last.First, patience)
		return awaitsRegistration || latelyRegistered
	})
}

// WarmsUp reports whether m has lately got the work that answers on a target's port, and has yet to be healthy there.
// A target that failed its checks while it had no such work must pass several in a row.
func (r *Roster) WarmsUp(m *Member) bool {
	return slices.ContainsFunc(m.Targets, func(t Target) bool { return r.WarmsUpIn(m, t) })
}

// WarmsUpIn is WarmsUp for one of m's targets.
func (r *Roster) WarmsUpIn(m *Member, t Target) bool {
	if t.Serves() || r.EverHealthy[TargetID{t.Group.ARN, m.ID()}] {
		return false
	}
	// The allocations of a node that is not leaving are read without their ports, so the job has to tell.
	onPort := func(p nomad.Port) bool { return slices.Contains(t.Ports, p.Static) }
	return m.Runs(func(a *nomad.Alloc) bool {
		if !a.Wanted() || !r.Within(a.Created, r.JoinWait()) {
			return false
		}
		taskGroup := r.Work.Group(a.Group)
		return taskGroup != nil && slices.ContainsFunc(taskGroup.Ports, onPort)
	})
}

// AnsweredBy reports whether an allocation has one of the target's ports.
func (t Target) AnsweredBy(a *nomad.Alloc) bool {
	return slices.ContainsFunc(a.Ports, func(p nomad.BoundPort) bool { return slices.Contains(t.Ports, p.Port) })
}

// InstanceOfNode returns the ID of a node's instance, or "". It knows none unless there are target groups.
func (r *Roster) InstanceOfNode(nodeID string) string { return r.instanceOf[nodeID] }

// TargetsOf returns how any instance stands in each target group.
func (r *Roster) TargetsOf(instanceID string) []Target {
	if len(r.UsableGroups) == 0 {
		return nil
	}
	return lo.Map(r.UsableGroups, func(g *UsableTargetGroup, _ int) Target { return r.TargetOf(g, instanceID) })
}

// TargetOf returns how any instance stands in one target group. An instance that is registered on several ports
// counts as healthy if any of them is.
func (r *Roster) TargetOf(g *UsableTargetGroup, instanceID string) Target {
	t := Target{Group: g, State: cloud.TargetAbsent, Last: r.TargetWrites[TargetID{g.ARN, instanceID}]}
	for _, listed := range g.byInstance[instanceID] {
		if listed.State != cloud.TargetDraining {
			t.Ports = append(t.Ports, listed.Port)
		} else {
			t.Former = append(t.Former, listed.Port)
		}
		if !t.Registered() || listed.State == cloud.TargetHealthy {
			t.State = listed.State
			t.Reason = listed.Reason
		}
	}
	slices.Sort(t.Ports)
	t.Former = lo.Union(t.Former, t.Last.Ports)
	if g.Fault != "" {
		t = t.assumed(cloud.TargetUnknown)
	}
	last := t.Last
	switch {
	case last.At.IsZero():
	case last.Failures > 0:
		t.Paused = r.Within(last.At, ExponentialBackoff(firstTargetPause, last.Failures, maxTargetPause))
	case g.Fault != "" && !last.Register:
		// The target group cannot be read, so the deregistration is taken to last for its whole delay.
		t.State = lo.Ternary(r.Within(last.At, g.Delay), cloud.TargetDraining, cloud.TargetAbsent)
	case g.Fault != "":
	case t.Registered() != last.Register && g.ReadAt.Before(last.At.Add(targetLag)):
		// The reading is too old to show our last write.
		t = t.assumed(lo.Ternary(last.Register, cloud.TargetInitial, cloud.TargetDraining))
	}
	return t
}

// assumed returns the target in a state that was not read, on its target group's own port.
func (t Target) assumed(state cloud.TargetState) Target {
	t.State = state
	t.Reason = ""
	t.Ports = []int{t.Group.Port}
	return t
}
