package fakeec2

import (
	"slices"
	"time"
)

const (
	enteringStandby = "EnteringStandby"
	standby         = "Standby"
)

// attach registers a member in its group's target groups.
func (s *Server) attach(g *group, m *machine) {
	for _, arn := range g.TargetGroups {
		must(s.targetGroup(arn)).register(m.ID, 0)
	}
}

// detach deregisters it, and returns how long that takes.
func (s *Server) detach(g *group, m *machine) (delay time.Duration) {
	for _, arn := range g.TargetGroups {
		tg := must(s.targetGroup(arn))
		for _, t := range tg.targets {
			if t.id == m.ID && t.deregistered.IsZero() {
				t.deregistered, delay = time.Now(), max(delay, tg.Delay+tg.Lag)
			}
		}
	}
	return delay
}

// followTargets registers the members that are in service. With the health check type ELB, it replaces
// one that has been deregistered behind the group's back.
func (s *Server) followTargets(g *group) {
	for _, m := range s.members(g) {
		if g.lifecycle(m) != inService {
			continue
		}
		leaving := slices.ContainsFunc(g.TargetGroups, func(arn string) bool {
			return slices.ContainsFunc(
				must(s.targetGroup(arn)).targets,
				func(t *target) bool { return t.id == m.ID && !t.deregistered.IsZero() },
			)
		})
		if leaving && g.HealthChecks == "ELB" {
			s.expel(g, m)
		} else {
			s.attach(g, m)
		}
	}
}

// memberIn returns the one instance that a call names, if the group has it in that state.
func (s *Server) memberIn(g *group, f form, lifecycle string) (*machine, *apiError) {
	id := f.get("InstanceIds.member.1")
	m := s.byID[id]
	if m == nil || m.Tags[groupTag] != g.name {
		return nil, fail("ValidationError", "The instance %s is not part of Auto Scaling group %s.", id, g.name)
	}
	if g.lifecycle(m) != lifecycle {
		return nil, fail("ValidationError", "The instance %s is not in %s.", id, lifecycle)
	}
	return m, nil
}

func (s *Server) enterStandby(g *group, f form) (markup, *apiError) {
	m, err := s.memberIn(g, f, inService)
	if err == nil {
		err = g.decrementIfAsked(f)
	}
	if err != nil {
		return "", err
	}
	member := g.member(m.ID)
	member.Lifecycle = enteringStandby
	s.record(g, activity{
		description: "Moving EC2 instance to Standby: " + m.ID,
		running:     func() bool { return member.Lifecycle == enteringStandby },
	})
	s.after(s.detach(g, m), func() { member.Lifecycle = standby })
	s.fill(g)
	return "", nil
}

func (s *Server) exitStandby(g *group, f form) (markup, *apiError) {
	m, err := s.memberIn(g, f, standby)
	if err != nil {
		return "", err
	}
	if g.Desired >= g.Max {
		return "", fail(
			"ValidationError",
			"AutoScalingGroup %s has max-size=%d, and desired-size=%d.",
			g.name,
			g.Max,
			g.Desired,
		)
	}
	g.Desired++
	g.member(m.ID).Lifecycle = ""
	s.fill(g)
	return "", nil
}

func (g *group) decrementIfAsked(f form) *apiError {
	if f.get("ShouldDecrementDesiredCapacity") != "true" {
		return nil
	}
	if g.Desired <= g.Min {
		return fail(
			"ValidationError",
			"Currently, desiredSize equals minSize (%d). Terminating instance without replacement will violate group's min size constraint.",
			g.Min,
		)
	}
	g.Desired--
	return nil
}
