package roster

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
)

// Backend is what holds a pool's instances, as the rules need to know it.
type Backend struct {
	Abilities
	// Owner is the Auto Scaling group that the members belong to, or "".
	Owner string
	// Capacity is nil if the count is simply that of the instances.
	Capacity *Capacity
	// Refreshing is true while it replaces member after member, whose boots are then not waited for.
	Refreshing bool
	// ReplacesUnhealthy is true if it sees to a member that fails its health checks.
	ReplacesUnhealthy bool
	// Busy keeps the agent from acting, and Hold keeps any scale-in from beginning.
	Busy, Hold reason.Note
	Warnings   []reason.Note
}

// Capacity is how many members a backend is to have, and the bounds of that.
type Capacity struct{ Desired, Min, Max int }

// GroupReading is an Auto Scaling group as it was read. Each fault says why the field before it is not known.
type GroupReading struct {
	cloud.Group
	Activities      []cloud.Activity
	ActivitiesFault string
	// Refresh is the status of an instance refresh that is under way, or "".
	Refresh, RefreshFault string
	// Listed is the desired capacity as it was read, before any write that the group has yet to show.
	Listed int
	// Hook is zero unless the policy names one.
	Hook      cloud.Hook
	HookFault string
}

// backendOf returns what a group leaves to the plugin.
func (r builder) backendOf(g *GroupReading) Backend {
	if g == nil {
		return Backend{Abilities: AbilitiesOf(r.Spec)}
	}
	b := Backend{
		Abilities:  AbilitiesOf(r.Spec),
		Owner:      g.Name,
		Capacity:   &Capacity{g.Desired, g.Min, g.Max},
		Refreshing: g.Refresh != "",
		Busy:       r.groupBusy(g),

		ReplacesUnhealthy: !g.Suspends(cloud.ProcessReplaceUnhealthy),
	}
	switch {
	case g.Suspends(cloud.ProcessTerminate):
		b.Hold = reason.GroupSuspended.Note("the group's process Terminate is suspended; resume it to scale in")
	case g.Refresh != "":
		b.Hold = reason.InstanceRefresh.Note("an instance refresh of the group is under way (%s), and scale-in waits for its end", g.Refresh)
	case g.RefreshFault != "":
		b.Hold = reason.GroupUnread.Note("whether an instance refresh is under way cannot be read: %s", g.RefreshFault)
	}
	if b.Hold.Set() {
		b.Warnings = append(b.Warnings, b.Hold)
	}
	if g.HookFault != "" {
		b.Warnings = append(b.Warnings, reason.LifecycleHook.Note("what the group terminates gets no drain: %s", g.HookFault))
	}
	if g.ActivitiesFault != "" {
		b.Warnings = append(b.Warnings, reason.GroupUnread.Note("the group's activities cannot be read: %s", g.ActivitiesFault))
	}
	short := lo.CountBy(r.Instances, counted) < g.Desired
	if last, _ := lo.Find(g.Activities, func(a cloud.Activity) bool { return a.Launch && !a.Running }); short && g.Suspends(cloud.ProcessLaunch) {
		b.Warnings = append(b.Warnings, reason.GroupSuspended.Note("the group is below its desired capacity, and its process Launch is suspended; resume it"))
	} else if short && last.Failure != "" {
		b.Warnings = append(b.Warnings, reason.LaunchRefused.Note("the group is below its desired capacity, and its last launch failed: %s", last.Failure))
	}
	return b
}

// groupBusy waits for an activity no longer than for a boot, and not for the end of a node that we drained.
func (r builder) groupBusy(g *GroupReading) reason.Note {
	if g.Deleting {
		return reason.GroupActivity.Note("the group is being deleted")
	}
	i := slices.IndexFunc(g.Activities, func(a cloud.Activity) bool {
		subject, _ := r.Instance(a.Instance)
		ours := r.OwnsDrain(r.nodeOf[a.Instance]) || subject.Tags.Removal().Standby
		return a.Running && !ours && r.Within(a.Began, maxBootWait)
	})
	if i < 0 || r.Spec.IgnoreActivities || g.Refresh != "" {
		return reason.Note{}
	}
	busy := reason.GroupActivity.Note("the group is busy (%s)", g.Activities[i].Description)
	return busy.Ending("; the wait ends by", g.Activities[i].Began.Add(maxBootWait))
}

// counted reports whether an instance is part of its backend's capacity.
func counted(i cloud.Instance) bool {
	return !i.State.Gone() && i.Standing.Lifecycle != cloud.AwaitsHook && !i.Standing.Aside()
}

// Expelled reports whether the member's group is terminating it, and waits only for its drain.
func (m *Member) Expelled() bool { return m.Instance.Standing.Lifecycle == cloud.AwaitsHook }

// Unlaunched returns by how much the backend is short of its capacity. It is negative if that has too many.
func (r *Roster) Unlaunched() int {
	if r.Backend.Capacity == nil {
		return 0
	}
	// A member that is retired, or leaves beyond the capacity, takes nothing off the capacity.
	beyond := lo.CountBy(r.Members, func(m *Member) bool {
		return counted(m.Instance) && m.Fate() == Leaves && CauseIn(m.Terms).KeepsCapacity
	})
	return r.Backend.Capacity.Desired - lo.CountBy(r.Instances, counted) + beyond
}

// Absent returns the part of the count that is not live: what the backend has yet to launch,
// and the members that it finds unhealthy and is about to replace.
func (r *Roster) Absent() int {
	return r.Unlaunched() + len(r.Where(func(m *Member) bool {
		return m.Instance.Standing.Unhealthy && r.Backend.ReplacesUnhealthy && m.State != Leaving && counted(m.Instance)
	}))
}

// Floor returns the least count that the policy and the backend allow, and says which of them it is.
func (r *Roster) Floor() (int, reason.Note) {
	if least := lo.FromPtr(r.Backend.Capacity).Min; least > r.Spec.MinCount {
		return least, reason.Floor.Note("the group is at its minimum size, which is %d", least)
	}
	return r.Spec.MinCount, reason.Floor.Note("the pool is at min_count, which is %d", r.Spec.MinCount)
}

// BackendLag is how long a group may take to show a write.
const BackendLag = 15 * time.Second

// MayBeEnding says that a termination of m may have gone through unseen. A second would take
// another member with it, undrained.
func (r *Roster) MayBeEnding(m *Member) reason.Note {
	if sent := lo.Latest(r.Unanswered[m.ID()], r.otherCopyMayHaveEnded(m)); !r.Backend.RepeatsTerminations && r.Within(sent, BackendLag) {
		return reason.TerminateUnconfirmed.Note("it may have been terminated already, which the group has yet to show")
	}
	return reason.Note{}
}

// otherCopyMayHaveEnded returns the last time at which another copy of the plugin, or an earlier life of this
// one, is taken to have been about to terminate a member. It is zero if none was.
func (r *Roster) otherCopyMayHaveEnded(m *Member) time.Time {
	switch {
	case m.Node == nil:
		return r.FirstListed // It has no drain to name a copy.
	case m.State != Leaving || m.Deregistering || m.Expelled():
		return time.Time{}
	case m.Terms.Copy == r.Self.Copy:
		return m.Terms.TakenOver
	case m.Node.Draining() && m.NodeIs(nomad.NodeReady):
		return time.Time{}
	}
	return r.Now
}
