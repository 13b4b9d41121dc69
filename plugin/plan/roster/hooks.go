package roster

import (
	"slices"

	"aws-ec2/cloud"
)

// withHookNotices treats each member that waits on the policy's lifecycle hook as one that EC2 is about to take.
// Such a member still runs, and the hook's timeout began when it entered that state.
func withHookNotices(snap *Snapshot) *Snapshot {
	if snap.Group == nil || snap.Group.Hook.Name == "" {
		return snap
	}
	hook, with := snap.Group.Hook, *snap
	with.Instances, with.Notices = slices.Clone(snap.Instances), slices.Clone(snap.Notices)
	for n, i := range with.Instances {
		if i.Standing.Lifecycle != cloud.AwaitsHook || i.State == cloud.Terminated || snap.HookCompleted[i.ID] {
			continue
		}
		with.Instances[n].State = cloud.Running
		notice := cloud.Notice{Instance: i.ID, Imminent: true, At: i.Standing.Since.Add(hook.Timeout), Code: hook.Name}
		with.Notices = append(with.Notices, notice)
	}
	return &with
}
