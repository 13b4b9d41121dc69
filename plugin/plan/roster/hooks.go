package roster

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

const (
	// NoticeMargin is left between a forced drain and the loss of the instance, for the tasks to stop in.
	NoticeMargin = 30 * time.Second
	// However many heartbeats a hook gets, AWS ends its wait after 100 timeouts or 48 hours.
	maxHookTimeouts, maxHookWait = 100, 48 * time.Hour
)

// Heartbeat holds two times for a member's lifecycle hook. Sent is when the last heartbeat was sent, and Taken is when
// the last one that AWS accepted was sent.
type Heartbeat struct{ Sent, Taken time.Time }

// withHookNotices treats each member that waits on the policy's lifecycle hook as one that EC2 is about to take.
// Such a member still runs.
func withHookNotices(snap *Snapshot, nodeOf map[string]*nomad.Node) *Snapshot {
	if snap.ASG == nil || snap.ASG.Hook.Name == "" {
		return snap
	}
	with := *snap
	with.Instances = slices.Clone(snap.Instances)
	with.Notices = slices.Clone(snap.Notices)
	for n, i := range with.Instances {
		if i.Standing.Lifecycle != cloud.AwaitsHook || i.State == cloud.Terminated || snap.HookCompleted[i.ID] {
			continue
		}
		with.Instances[n].State = cloud.Running
		with.Notices = append(with.Notices, cloud.Notice{
			Instance: i.ID,
			Imminent: true,
			At:       endOfHook(snap, i, nodeOf[i.ID]),
			Code:     snap.ASG.Hook.Name,
		})
	}
	return &with
}

// endOfHook returns when the hook's timeout runs out. The node may be nil.
func endOfHook(snap *Snapshot, i cloud.Instance, node *nomad.Node) time.Time {
	timeout := snap.ASG.Hook.Timeout
	began := i.Standing.Since
	end := lo.Latest(began, snap.Heartbeats[i.ID].Taken).Add(timeout)
	// The plugin that sent the drain may have known of a later start, or of heartbeats.
	if node != nil && node.Draining() && CauseIn(node.Drain.Marker).Forced && !node.Drain.Marker.Deadline.IsZero() {
		end = lo.Latest(end, node.Drain.Marker.Deadline.Add(NoticeMargin))
	}
	return lo.Earliest(end, began.Add(min(maxHookTimeouts*timeout, maxHookWait)))
}

// HeartbeatDue reports whether a third of the hook's timeout has passed since the member's last heartbeat.
func (r *Roster) HeartbeatDue(m *Member) bool {
	return !r.Within(r.Heartbeats[m.ID()].Sent, r.ASG.Hook.Timeout/3)
}

// AwaitsFirstHeartbeat reports whether the member's drain should wait for a first heartbeat. Less than half of
// the hook's timeout is left, and a heartbeat may restart it.
func (r *Roster) AwaitsFirstHeartbeat(m *Member) bool {
	untried := m.AwaitsHook() && r.Heartbeats[m.ID()].Sent.IsZero()
	return untried && m.NodeIs(nomad.NodeReady) && m.Notice.At.Sub(r.Now) < r.ASG.Hook.Timeout/2
}
