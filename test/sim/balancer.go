package sim

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

const (
	balancerDown trouble = "the load balancers' API is down"

	// checkTime is how long a target takes to be found healthy.
	checkTime = 30 * time.Second
)

// targetGroup sends traffic to one port, on which one job answers.
type targetGroup struct {
	arn  string
	port int
}

// targetGroups are the two that a scenario can have. The first job answers in the first, and the second job in the
// second.
var targetGroups = []targetGroup{
	{"arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/web/0123456789abcdef", 80},
	{"arn:aws:elasticloadbalancing:us-east-1:123456789012:targetgroup/api/0123456789abcdef", 81},
}

func targetGroupOf(arn string) targetGroup {
	return targetGroups[slices.IndexFunc(targetGroups, func(g targetGroup) bool { return g.arn == arn })]
}

// target records when an instance was registered in one target group, and when it was deregistered.
type target struct{ registered, deregistered time.Time }

func (s *scenario) goBehindBalancer(d *dice) {
	s.targetGroups = targetGroups[:oneOf(d, 1, 1, 2)]
	s.deregistrationDelay = oneOf(d, 0, 30*time.Second, 30*time.Second, 2*time.Minute)
	if d.chance(0.5) {
		s.storming.crash = 0.2 // Removals behind a load balancer have the most writes to die between.
	}
	s.policy["aws_target_group_arns"] = strings.Join(s.targetGroupARNs(), ",")
	if d.chance(0.3) {
		s.mishaps = append(s.mishaps, briefTrouble(balancerDown))
	}
	if d.chance(0.2) {
		s.mishaps = append(s.mishaps, ownPool(mishap{strike: (*world).shiftZone}))
	}
}

// targetState returns a target's state at a given time. A listing that lags asks for a time in the past.
func (w *world) targetState(g targetGroup, i *instance, at time.Time) cloud.TargetState {
	answers := i.booted && i.node != nil && slices.ContainsFunc(i.node.allocs, func(a *alloc) bool {
		return slices.Contains(a.Ports, nomad.BoundPort{Port: g.port}) && a.Status == nomad.AllocRunning &&
			at.Sub(a.Created) > checkTime
	})
	t := i.targets[g.arn]
	deregistered := !t.deregistered.IsZero() && !t.deregistered.After(at)
	switch {
	case t.registered.IsZero() || t.registered.After(at):
		return cloud.TargetAbsent
	case deregistered && at.Sub(t.deregistered) >= w.deregistrationDelay:
		return cloud.TargetAbsent
	case deregistered:
		return cloud.TargetDraining
	case i.State != cloud.Running:
		return cloud.TargetUnused
	case w.suffers(shiftedAway(i.Zone)):
		return cloud.TargetShifted
	case at.Sub(t.registered) < checkTime:
		return cloud.TargetInitial
	case answers:
		return cloud.TargetHealthy
	}
	return cloud.TargetUnhealthy
}

func (s *scenario) targetGroupARNs() []string {
	return lo.Map(s.targetGroups, func(g targetGroup, _ int) string { return g.arn })
}
