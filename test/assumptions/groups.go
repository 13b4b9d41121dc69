package assumptions

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

var ofGroups = []Assumption{
	{"a made-up instance proves the rights to standby and to a hook", func(t *trial) {
		t.NoError(t.groups.CanStandBy(t.ctx, Name))
		t.NoError(t.groups.CanComplete(t.ctx, Name, Name))
		t.NoError(t.groups.CanHeartbeat(t.ctx, Name, Name))
	}},
	{"a new member has the group's template version, and an activity that names it", func(t *trial) {
		id := t.newMember()
		t.Equal(t.group().Source, t.member(id).Source)
		activities, err := t.groups.Activities(t.ctx, Name)
		t.NoError(err)
		t.True(slices.ContainsFunc(activities, func(a cloud.Activity) bool { return a.Launch && a.Instance == id }))
	}},
	{"standby takes one off the capacity, once, and its end adds one", func(t *trial) {
		id, desired := t.onStandby()
		t.Error(t.groups.EnterStandby(t.ctx, Name, id, true))
		t.Equal(desired, t.group().Desired)
		t.NoError(t.groups.ExitStandby(t.ctx, Name, id))
		t.untilMemberIs(id, cloud.InService)
		t.Equal(desired+1, t.group().Desired)
	}},
	{"a member on standby is terminated with no change of capacity, and no replacement", func(t *trial) {
		id, desired := t.onStandby()
		t.NoError(t.groups.Terminate(t.ctx, id, false))
		t.untilMemberIs(id, cloud.AwaitsHook)
		t.Equal(desired, t.group().Desired)
		active := lo.CountBy(t.group().Members, func(m cloud.Instance) bool {
			return !m.State.Gone() && !m.Standing.OnStandby()
		})
		t.Equal(desired, active)
	}},
	{"a termination takes one off the capacity, and waits for the hook", func(t *trial) {
		id := t.newMember()
		desired := t.group().Desired
		t.NoError(t.groups.Terminate(t.ctx, id, true))
		t.untilMemberIs(id, cloud.AwaitsHook)
		t.Equal(desired-1, t.group().Desired)
		t.until("a heartbeat to be taken", func() bool { return t.groups.Heartbeat(t.ctx, Name, Name, id) == nil })
		t.NoError(t.groups.Complete(t.ctx, Name, Name, id))
		t.until("the wait to end", func() bool { return t.member(id).Standing.Lifecycle != cloud.AwaitsHook })
	}},
	{"a hook that is not active is told apart by its message", func(t *trial) {
		t.failsAs(cloud.Busy, t.groups.Complete(t.ctx, Name, Name, t.newMember()))
	}},
}

func (t *trial) group() cloud.ASG {
	g, err := t.groups.Group(t.ctx, Name)
	t.NoError(err)
	return g
}

func (t *trial) member(id string) cloud.Instance {
	return lo.FindOrElse(t.group().Members, cloud.Instance{}, func(m cloud.Instance) bool { return m.ID == id })
}

func (t *trial) untilMemberIs(id, lifecycle string) {
	t.until(lifecycle, func() bool { return t.member(id).Standing.Lifecycle == lifecycle })
}

func (t *trial) newMember() (id string) {
	before := t.group()
	t.NoError(t.groups.SetDesired(t.ctx, Name, before.Desired+1))
	t.until("a new member", func() bool {
		for _, m := range t.group().Members {
			if !slices.ContainsFunc(before.Members, func(old cloud.Instance) bool { return old.ID == m.ID }) {
				id = m.ID
			}
		}
		return id != ""
	})
	t.untilMemberIs(id, cloud.InService)
	return id
}

// onStandby returns a new member that is on standby, and the capacity without it.
func (t *trial) onStandby() (id string, desired int) {
	desired = t.group().Desired
	id = t.newMember()
	t.NoError(t.groups.EnterStandby(t.ctx, Name, id, true))
	t.untilMemberIs(id, cloud.Standby)
	return id, desired
}
