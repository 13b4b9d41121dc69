package assumptions

import (
	"regexp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

var accountID = regexp.MustCompile(`:\d{12}:`)

var ofLoadBalancers = []Assumption{
	{"a made-up instance proves the rights to change a target group", func(t *trial) {
		t.NoError(t.balancers.CanChange(t.ctx, t.TargetGroup))
	}},
	{"a target group that does not exist is not found", func(t *trial) {
		_, err := t.balancers.TargetGroup(t.ctx, t.TargetGroup[:len(t.TargetGroup)-16]+"0000000000000000")
		t.Error(err)
		t.Equal(cloud.CodeTargetGroupNotFound, cloud.AsError(err).Code)
	}},
	{"a target group of another account is refused as invalid", func(t *trial) {
		group, err := t.balancers.TargetGroup(t.ctx, accountID.ReplaceAllString(t.TargetGroup, ":000000000000:"))
		t.NoError(err)
		t.Contains(group.Unusable, "another account")
	}},
	{"registering twice is harmless", func(t *trial) {
		target := t.registered()
		t.Empty(t.balancers.Register(t.ctx, t.TargetGroup, []cloud.Target{target}))
		t.Equal([]int{target.Port}, t.ports(target.Instance))
	}},
	{"deregistering on another port does nothing", func(t *trial) {
		target := t.registered()
		otherPort := cloud.Target{Instance: target.Instance, Port: target.Port + 1}
		t.Empty(t.balancers.Deregister(t.ctx, t.TargetGroup, []cloud.Target{otherPort}))
		t.Equal([]int{target.Port}, t.ports(target.Instance))
	}},
	{"deregistering on its own port takes a target out", func(t *trial) {
		target := t.registered()
		t.Empty(t.balancers.Deregister(t.ctx, t.TargetGroup, []cloud.Target{target}))
		t.until("the target to leave", func() bool { return len(t.ports(target.Instance)) == 0 })
	}},
}

// ports returns the ports on which an instance is registered, and not draining.
func (t *trial) ports(id string) []int {
	targets, err := t.balancers.Targets(t.ctx, t.TargetGroup)
	t.NoError(err)
	return lo.FilterMap(targets, func(target cloud.Target, _ int) (int, bool) {
		return target.Port, target.Instance == id && target.State != cloud.TargetDraining
	})
}

func (t *trial) registered() cloud.Target {
	target := cloud.Target{Instance: t.running(t.request()), Port: 8080}
	t.until("the registration to be taken", func() bool {
		return len(t.balancers.Register(t.ctx, t.TargetGroup, []cloud.Target{target})) == 0
	})
	t.until("the target to show", func() bool { return slices.Contains(t.ports(target.Instance), target.Port) })
	return target
}
