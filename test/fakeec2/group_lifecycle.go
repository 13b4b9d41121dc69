package fakeec2

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
)

// fill launches or terminates until the group has its desired size, or every zone refuses.
func (s *Server) fill(g *group) {
	s.followTargets(g)
	counted := lo.Filter(s.members(g), func(rec *instanceRecord, _ int) bool {
		return g.lifecycle(rec) == inService || rec.State == Pending
	})
	perZone := lo.CountValuesBy(counted, func(rec *instanceRecord) string { return rec.Zone })
	counted = s.scaleIn(g, counted, perZone)
	s.scaleOut(g, len(counted), perZone)
}

// scaleIn terminates unprotected members in the fullest zones, and returns the members that are left.
func (s *Server) scaleIn(g *group, counted []*instanceRecord, perZone map[string]int) []*instanceRecord {
	byZoneSize := func(a, b *instanceRecord) int { return perZone[a.Zone] - perZone[b.Zone] }
	for len(counted) > g.Desired {
		unprotected := lo.Reject(counted, func(rec *instanceRecord, _ int) bool { return g.member(rec.ID).Protected })
		if len(unprotected) == 0 {
			break
		}
		victim := slices.MaxFunc(unprotected, byZoneSize)
		counted = lo.Without(counted, victim)
		g.victims = append(g.victims, victim.ID)
		perZone[victim.Zone]--
		s.expel(g, victim)
	}
	return counted
}

// scaleOut launches into the emptiest zones. It gives up on a subnet at the first refusal there.
func (s *Server) scaleOut(g *group, size int, perZone map[string]int) {
	source := must(s.templates[0].at(cmp.Or(g.Version, "$Default")))
	subnets := s.subnetIDs()
	byZoneSize := func(a, b string) int { return perZone[s.subnets[a].Zone] - perZone[s.subnets[b].Zone] }
	for size < g.Desired && len(subnets) > 0 && !slices.Contains(g.Suspended, "Launch") {
		subnet := slices.MinFunc(subnets, byZoneSize)
		zone := s.subnets[subnet].Zone
		granted, refusal := s.grant(Where{zone, subnet, source.Type, OnDemand}, 1)
		if granted == 0 {
			s.record(g, activity{
				description: "Launching a new EC2 instance.  Status Reason: " + refusal.message,
				failure:     refusal.message + " Launching EC2 instance failed.",
			})
			subnets = lo.Without(subnets, subnet)
			continue
		}
		tags := map[string]string{groupTag: g.name}
		rec := s.create(Instance{Zone: zone, Subnet: subnet, State: Pending, Tags: tags}, source, nil)
		s.moveLater(rec, s.bootTime, Running, Reason{})
		s.record(g, activity{
			description: "Launching a new EC2 instance: " + rec.ID,
			running:     func() bool { return rec.State == Pending },
		})
		perZone[zone]++
		size++
	}
}

// expel terminates a member once its load balancers have let go of it, and it has passed every hook.
func (s *Server) expel(g *group, rec *instanceRecord) {
	s.record(g, activity{
		description: "Terminating EC2 instance: " + rec.ID,
		running:     func() bool { return rec.State != Terminated },
	})
	member := g.member(rec.ID)
	member.Lifecycle = "Terminating"
	s.after(s.detach(g, rec), func() {
		member.waitBegan = time.Now()
		member.heartbeats = map[string]time.Time{}
		g.waits[rec.ID] = slices.Collect(maps.Keys(g.Hooks))
		if len(g.Hooks) == 0 {
			s.terminate(rec, byUser)
		}
		for hook := range g.Hooks {
			s.restartHook(g, rec, hook)
		}
	})
}

// restartHook restarts a hook's timeout. The member passes the hook when it runs out.
func (s *Server) restartHook(g *group, rec *instanceRecord, hook string) {
	heartbeats := g.member(rec.ID).heartbeats
	now := time.Now()
	heartbeats[hook] = now
	s.after(g.Hooks[hook], func() {
		if heartbeats[hook].Equal(now) {
			s.passHook(g, rec, hook)
		}
	})
}

func (s *Server) passHook(g *group, rec *instanceRecord, hook string) {
	g.waits[rec.ID] = lo.Without(g.waits[rec.ID], hook)
	if len(g.waits[rec.ID]) == 0 {
		s.terminate(rec, byUser)
	}
}

func (s *Server) record(g *group, a activity) {
	a.id, a.at = s.newID("activity"), time.Now()
	g.activities = slices.Insert(g.activities, 0, a)
}

// attach registers a member in its group's target groups.
func (s *Server) attach(g *group, rec *instanceRecord) {
	for _, arn := range g.TargetGroups {
		must(s.targetGroup(arn)).register(rec.ID, 0)
	}
}

// detach deregisters a member from its group's target groups, and returns how long that takes.
func (s *Server) detach(g *group, rec *instanceRecord) (delay time.Duration) {
	for _, arn := range g.TargetGroups {
		tg := must(s.targetGroup(arn))
		for _, t := range tg.targets {
			if t.id == rec.ID && t.deregistered.IsZero() {
				t.deregistered = time.Now()
				delay = max(delay, tg.Delay+tg.Lag)
			}
		}
	}
	return delay
}

// followTargets registers the members that are in service. With the health check type ELB, it replaces
// one that has been deregistered behind the group's back.
func (s *Server) followTargets(g *group) {
	for _, rec := range s.members(g) {
		if g.lifecycle(rec) != inService {
			continue
		}
		leaving := slices.ContainsFunc(g.TargetGroups, func(arn string) bool {
			return slices.ContainsFunc(must(s.targetGroup(arn)).targets, func(t *target) bool {
				return t.id == rec.ID && !t.deregistered.IsZero()
			})
		})
		if leaving && g.HealthChecks == "ELB" {
			s.expel(g, rec)
		} else {
			s.attach(g, rec)
		}
	}
}

// memberIn returns the one instance that a call names, if the group has it in that state.
func (s *Server) memberIn(g *group, f form, lifecycle string) (*instanceRecord, *apiError) {
	id := f.get("InstanceIds.member.1")
	rec := s.byID[id]
	if rec == nil || rec.Tags[groupTag] != g.name {
		return nil, fail("ValidationError", "The instance %s is not part of Auto Scaling group %s.", id, g.name)
	}
	if g.lifecycle(rec) != lifecycle {
		return nil, fail("ValidationError", "The instance %s is not in %s.", id, lifecycle)
	}
	return rec, nil
}

func (s *Server) enterStandby(g *group, f form) (markup, *apiError) {
	rec, err := s.memberIn(g, f, inService)
	if err == nil {
		err = g.decrementIfAsked(f)
	}
	if err != nil {
		return "", err
	}
	member := g.member(rec.ID)
	member.Lifecycle = enteringStandby
	s.record(g, activity{
		description: "Moving EC2 instance to Standby: " + rec.ID,
		running:     func() bool { return member.Lifecycle == enteringStandby },
	})
	s.after(s.detach(g, rec), func() { member.Lifecycle = standby })
	s.fill(g)
	return "", nil
}

func (s *Server) exitStandby(g *group, f form) (markup, *apiError) {
	rec, err := s.memberIn(g, f, standby)
	if err != nil {
		return "", err
	}
	if g.Desired >= g.Max {
		return "", fail("ValidationError",
			"AutoScalingGroup %s has max-size=%d, and desired-size=%d.", g.name, g.Max, g.Desired)
	}
	g.Desired++
	g.member(rec.ID).Lifecycle = ""
	s.fill(g)
	return "", nil
}

func (g *group) decrementIfAsked(f form) *apiError {
	if f.get("ShouldDecrementDesiredCapacity") != "true" {
		return nil
	}
	if g.Desired <= g.Min {
		return fail("ValidationError", "Currently, desiredSize equals minSize (%d). "+
			"Terminating instance without replacement will violate group's min size constraint.", g.Min)
	}
	g.Desired--
	return nil
}
