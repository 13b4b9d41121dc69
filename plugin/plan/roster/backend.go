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
	// Refreshing is true during an instance refresh. The agent then does not wait for members to boot.
	Refreshing bool
	// ReplacesUnhealthy is true if the back end itself replaces a member that fails its health checks.
	ReplacesUnhealthy bool
	// Busy keeps the agent from acting, and Hold keeps any scale-in from beginning.
	Busy, Hold reason.Note
	Warnings   []reason.Note
}

// Capacity is how many members a backend is to have, and the bounds of that.
type Capacity struct{ Desired, Min, Max int }

// ASGReading is an Auto Scaling group as it was read. Each fault says why the field before it is not known.
type ASGReading struct {
	cloud.ASG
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

// backendOf describes the pool's back end. The reading is nil unless that is an Auto Scaling group.
func (r builder) backendOf(g *ASGReading) Backend {
	if g == nil {
		return Backend{Abilities: AbilitiesOf(r.Spec)}
	}
	b := Backend{
		Abilities:  AbilitiesOf(r.Spec),
		Owner:      g.Name,
		Capacity:   &Capacity{Desired: g.Desired, Min: g.Min, Max: g.Max},
		Refreshing: g.Refresh != "",
		Busy:       groupBusy(r.Roster, g),
		Hold:       scaleInHold(g),

		ReplacesUnhealthy: !g.Suspends(cloud.ProcessReplaceUnhealthy),
	}
	if b.Hold.Set() {
		b.Warnings = append(b.Warnings, b.Hold)
	}
	if g.HookFault != "" {
		warning := reason.LifecycleHook.Note("what the group terminates gets no drain: %s", g.HookFault)
		b.Warnings = append(b.Warnings, warning)
	}
	if g.ActivitiesFault != "" {
		warning := reason.GroupUnread.Note("the group's activities cannot be read: %s", g.ActivitiesFault)
		b.Warnings = append(b.Warnings, warning)
	}
	if warning := whyBelowCapacity(r.Roster, g); warning.Set() {
		b.Warnings = append(b.Warnings, warning)
	}
	return b
}

// scaleInHold says why no scale-in of an Auto Scaling group may begin.
func scaleInHold(g *ASGReading) reason.Note {
	switch {
	case g.Suspends(cloud.ProcessTerminate):
		return reason.GroupSuspended.Note("the group's process Terminate is suspended; resume it to scale in")
	case g.Refresh != "":
		return reason.InstanceRefresh.Note(
			"an instance refresh of the group is under way (%s), and scale-in waits for its end", g.Refresh)
	case g.RefreshFault != "":
		return reason.GroupUnread.Note("whether an instance refresh is under way cannot be read: %s", g.RefreshFault)
	}
	return reason.Note{}
}

// whyBelowCapacity says what keeps an Auto Scaling group from launching up to its desired capacity.
func whyBelowCapacity(r *Roster, g *ASGReading) reason.Note {
	if lo.CountBy(r.Instances, counted) >= g.Desired {
		return reason.Note{}
	}
	lastLaunch, _ := lo.Find(g.Activities, func(a cloud.Activity) bool { return a.Launch && !a.Running })
	switch {
	case g.Suspends(cloud.ProcessLaunch):
		return reason.GroupSuspended.Note(
			"the group is below its desired capacity, and its process Launch is suspended; resume it")
	case lastLaunch.Failure != "":
		return reason.LaunchRefused.Note(
			"the group is below its desired capacity, and its last launch failed: %s", lastLaunch.Failure)
	}
	return reason.Note{}
}

// groupBusy says that the agent should wait for a scaling activity. The wait is no longer than that for a boot.
// An activity on an instance that the plugin drained, or put on standby, causes no wait.
func groupBusy(r *Roster, g *ASGReading) reason.Note {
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
	return !i.State.Gone() && i.Standing.Lifecycle != cloud.AwaitsHook && !i.Standing.OnStandby()
}

// AwaitsHook reports whether the member's group is terminating it, and waits only for its drain.
func (m *Member) AwaitsHook() bool { return m.Instance.Standing.Lifecycle == cloud.AwaitsHook }

// Unlaunched returns by how much the back end is short of its capacity. It is negative if there are too many members.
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

// Floor returns the least count that the policy and the back end allow, and says which of them sets it.
func (r *Roster) Floor() (int, reason.Note) {
	least := lo.FromPtr(r.Backend.Capacity).Min
	if least > r.Spec.MinCount {
		return least, reason.Floor.Note("the group is at its minimum size, which is %d", least)
	}
	return r.Spec.MinCount, reason.Floor.Note("the pool is at min_count, which is %d", r.Spec.MinCount)
}

// BackendLag is how long a group may take to show a write.
const BackendLag = 15 * time.Second

// MayBeEnding says that a termination of m may have gone through unseen. In an Auto Scaling group, a second
// termination would lower the capacity again, and so end another member without a drain.
func (r *Roster) MayBeEnding(m *Member) reason.Note {
	sent := lo.Latest(r.Unanswered[m.ID()], r.otherCopyMayHaveEnded(m))
	if !r.Backend.RepeatsTerminations && r.Within(sent, BackendLag) {
		return reason.TerminateUnconfirmed.Note("it may have been terminated already, which the group has yet to show")
	}
	return reason.Note{}
}

// otherCopyMayHaveEnded returns the last time at which another process may have sent the member's termination. That
// process is another copy of the plugin, or this copy before a restart. The time is zero if no process can have.
func (r *Roster) otherCopyMayHaveEnded(m *Member) time.Time {
	switch {
	case m.Node == nil:
		return r.FirstListed // Without a node, there is no drain marker to name the copy.
	case m.State != Leaving || m.Deregistering || m.AwaitsHook():
		return time.Time{}
	case m.Terms.Copy == r.Self.Copy:
		return m.Terms.TakenOver
	case m.Node.Draining() && m.NodeIs(nomad.NodeReady):
		return time.Time{}
	}
	return r.Now
}
