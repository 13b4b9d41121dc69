package fakeec2

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
)

func (s *Server) describeTargetGroups(f form) (markup, *apiError) {
	g, err := s.targetGroup(f.get("TargetGroupArns.member.1"))
	if err != nil {
		return "", err
	}
	member := element("member",
		field("TargetGroupArn", g.arn),
		field("TargetType", g.Type),
		field("Protocol", g.Protocol),
		field("Port", g.Port),
		field("VpcId", g.VPC),
		element("LoadBalancerArns", when(!g.Idle, field("member", g.balancer()))),
	)
	return element("TargetGroups", member), nil
}

func (s *Server) describeTargetGroupAttributes(f form) (markup, *apiError) {
	g, err := s.targetGroup(f.get("TargetGroupArn"))
	if err != nil {
		return "", err
	}
	attribute := func(key string, value int) markup {
		return element("member", field("Key", key), field("Value", value))
	}
	return element("Attributes",
		attribute("slow_start.duration_seconds", 30),
		attribute("deregistration_delay.timeout_seconds", int(g.Delay.Seconds())),
	), nil
}

func (s *Server) describeLoadBalancers(f form) (markup, *apiError) {
	groups := lo.Filter(lo.Values(s.targetGroups), func(g *targetGroup, _ int) bool {
		return slices.Contains(f.strings("LoadBalancerArns.member"), g.balancer())
	})
	return members("LoadBalancers", groups, func(g *targetGroup) markup {
		return members("AvailabilityZones", g.Zones, func(zone string) markup { return field("ZoneName", zone) })
	}), nil
}

func (s *Server) describeTargetHealth(f form) (markup, *apiError) {
	g, err := s.targetGroup(f.get("TargetGroupArn"))
	if err != nil {
		return "", err
	}
	listed := lo.Filter(g.targets, func(t *target, _ int) bool { return time.Since(t.registered) >= g.Lag })
	return members("TargetHealthDescriptions", listed, func(t *target) markup {
		state, reason := s.health(g, t)
		override := lo.Ternary(s.byID[t.id].Zone == g.shifted, "zonal_shift_active", "no_override")
		return join(
			element("Target", field("Id", t.id), field("Port", t.port)),
			element("TargetHealth", field("State", state), field("Reason", reason)),
			element("AdministrativeOverride", field("State", override)),
		)
	}), nil
}

// registerTargets registers none if any is not running in the group's VPC.
func (s *Server) registerTargets(f form) (markup, *apiError) {
	g, err := s.targetGroup(f.get("TargetGroupArn"))
	if err != nil {
		return "", err
	}
	targets := f.structs("Targets.member")
	if err := s.refuseMadeUp(targets); err != nil {
		return "", err
	}
	if len(g.targets)+len(targets) > cmp.Or(g.Capacity, 1000) {
		return "", fail("TooManyTargets", "The maximum number of targets has been reached")
	}
	for _, t := range targets {
		rec := s.listed(t.get("Id"))
		runsInVPC := rec != nil && rec.shown.State == Running && s.subnets[rec.Subnet].VPC == g.VPC
		if !runsInVPC || g.Type != "instance" {
			return "", fail("InvalidTarget",
				"The following targets are not in a running state and cannot be registered: '%s'", t.get("Id"))
		}
	}
	for _, t := range targets {
		g.register(t.get("Id"), t.number("Port"))
	}
	return "", nil
}

// deregisterTargets succeeds, and does nothing, for the wrong port.
func (s *Server) deregisterTargets(f form) (markup, *apiError) {
	g, err := s.targetGroup(f.get("TargetGroupArn"))
	if err != nil {
		return "", err
	}
	targets := f.structs("Targets.member")
	if err := s.refuseMadeUp(targets); err != nil {
		return "", err
	}
	for _, t := range g.targets {
		named := slices.ContainsFunc(targets, func(asked form) bool {
			return asked.get("Id") == t.id && cmp.Or(asked.number("Port"), g.Port) == t.port
		})
		if named {
			t.deregistered = cmp.Or(t.deregistered, time.Now())
		}
	}
	return "", nil
}

// refuseMadeUp refuses an instance that does not exist. Its code is the one that real AWS was recorded to give,
// which is not the documented one.
func (s *Server) refuseMadeUp(targets []form) *apiError {
	for _, t := range targets {
		if s.byID[t.get("Id")] == nil {
			return fail("ValidationError", "Instance ID '%s' is not valid", t.get("Id"))
		}
	}
	return nil
}
