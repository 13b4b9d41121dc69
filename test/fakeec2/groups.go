package fakeec2

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	groupTag     = "aws:autoscaling:groupName"
	maxGroupSize = 100000

	inService  = "InService"
	awaitsHook = "Terminating:Wait"
)

// Group is the settings of an Auto Scaling group over every subnet.
type Group struct {
	Desired, Min, Max int
	Suspended         []string
	// Zones are those that it says it uses, if that is not all.
	Zones []string
	// Refresh is the status of its newest instance refresh, or "".
	Refresh string
	// Hooks hold the timeout of each termination hook, by name.
	Hooks map[string]time.Duration
	// CapacityType is its DesiredCapacityType, and Weight that of each member.
	CapacityType, Weight string
	// HealthChecks is its HealthCheckType, if that is not "EC2".
	HealthChecks string
	// TargetGroups are the ARNs of those that are attached.
	TargetGroups []string
	// Version is that of the template which it launches, if that is not "$Default".
	Version string
	// HookLag is how long a hook's action takes to begin once its wait is listed.
	HookLag time.Duration
	// These settings have no effect but on what is described.
	ReusesWarmPool, RebalancesCapacity bool
	MaxLifetime                        time.Duration
}

// Member is what a group knows of an instance.
type Member struct {
	// Lifecycle overrides the state that follows from the instance's, as "Standby" does.
	Lifecycle            string
	Unhealthy, Protected bool
	// waitBegan is when it began to wait on the hooks, and heartbeats is when each was last sent one.
	waitBegan  time.Time
	heartbeats map[string]time.Time
}

// group launches into its emptiest zone, and terminates in its fullest. It acts when it is
// changed or read, and never rebalances by itself.
type group struct {
	Group
	name    string
	members map[string]*Member
	// tags are the group's own. Its members do not get them.
	tags map[string]string
	// waits are the hooks that each terminating member has yet to pass.
	waits map[string][]string
	// activities are newest first.
	activities []activity
	// victims are the members that it chose itself, as its capacity had fallen.
	victims []string
	// frozen is what reads show while they lag, or "".
	frozen markup
}

type activity struct {
	id, description, failure string
	at                       time.Time
	running                  func() bool
}

// AddGroup makes an Auto Scaling group that launches from the first template.
// Its members are the instances tagged aws:autoscaling:groupName=name.
func (s *Server) AddGroup(name string, desired int) {
	defer s.lock()()
	s.groups[name] = &group{
		name:    name,
		Group:   Group{Desired: desired, Max: maxGroupSize},
		members: map[string]*Member{},
		waits:   map[string][]string{},
	}
	s.fill(s.groups[name])
}

// EditGroup changes a group as an operator would, and returns it.
func (s *Server) EditGroup(name string, edit func(*Group)) Group {
	defer s.lock()()
	g := must(s.group(name))
	edit(&g.Group)
	s.fill(g)
	return g.Group
}

// Desired returns a group's desired capacity.
func (s *Server) Desired(name string) int { return s.EditGroup(name, func(*Group) {}).Desired }

// Victims returns the members that a group has terminated, undrained, because its desired capacity fell.
func (s *Server) Victims(name string) []string {
	defer s.lock()()
	return slices.Clone(must(s.group(name)).victims)
}

// Attach puts an instance in a group, and adds one to its desired capacity.
func (s *Server) Attach(name, id string) {
	s.edit(id, func(m *machine) {
		m.Tags[groupTag] = name
		must(s.group(name)).Desired++
	})
}

// EditMember changes what its group knows of an instance.
func (s *Server) EditMember(id string, edit func(*Member)) {
	s.edit(id, func(m *machine) { edit(s.groups[m.Tags[groupTag]].member(id)) })
}

// Standby sets a member aside, and takes one off the desired capacity.
func (s *Server) Standby(id string) {
	s.edit(id, func(m *machine) {
		g := s.groups[m.Tags[groupTag]]
		g.member(id).Lifecycle, g.Desired = standby, g.Desired-1
	})
}

// Expel has its group replace an instance, as a rebalance or a refresh does.
func (s *Server) Expel(id string) {
	s.edit(id, func(m *machine) {
		g := s.groups[m.Tags[groupTag]]
		s.expel(g, m)
		s.fill(g)
	})
}

// FreezeGroup has reads show a group as it is now, until thaw is called.
func (s *Server) FreezeGroup(name string) (thaw func()) {
	defer s.lock()()
	g := must(s.group(name))
	g.frozen = s.renderGroup(g)
	return func() {
		defer s.lock()()
		g.frozen = ""
	}
}

func (s *Server) group(name string) (*group, *apiError) {
	g, ok := s.groups[name]
	if !ok {
		return nil, fail("ValidationError", "AutoScalingGroup name not found - %s", name)
	}
	return g, nil
}

func (g *group) member(id string) *Member {
	g.members[id] = cmp.Or(g.members[id], &Member{})
	return g.members[id]
}

func (g *group) lifecycle(m *machine) string {
	switch {
	case m.State == ShuttingDown:
		return "Terminating"
	case len(g.waits[m.ID]) > 0:
		return awaitsHook
	case m.State == Pending:
		return "Pending"
	}
	return cmp.Or(g.member(m.ID).Lifecycle, inService)
}

// members leave the list as soon as they are terminated.
func (s *Server) members(g *group) []*machine {
	return slices.DeleteFunc(
		slices.Clone(s.all),
		func(m *machine) bool { return m.State == Terminated || m.Tags[groupTag] != g.name },
	)
}

// fill launches or terminates until the group has its desired size, or every zone refuses.
func (s *Server) fill(g *group) {
	s.followTargets(g)
	members := slices.DeleteFunc(
		s.members(g),
		func(m *machine) bool { return g.lifecycle(m) != inService && m.State != Pending },
	)
	tally := map[string]int{}
	for _, m := range members {
		tally[m.Zone]++
	}
	for len(members) > g.Desired {
		unprotected := slices.DeleteFunc(
			slices.Clone(members),
			func(m *machine) bool { return g.member(m.ID).Protected },
		)
		if len(unprotected) == 0 {
			break
		}
		victim := slices.MaxFunc(unprotected, func(a, b *machine) int { return tally[a.Zone] - tally[b.Zone] })
		members, g.victims = slices.DeleteFunc(
			members,
			func(m *machine) bool { return m == victim },
		), append(
			g.victims,
			victim.ID,
		)
		tally[victim.Zone]--
		s.expel(g, victim)
	}
	source, subnets := must(s.templates[0].at(cmp.Or(g.Version, "$Default"))), s.subnetIDs()
	for size := len(members); size < g.Desired && len(subnets) > 0 && !slices.Contains(g.Suspended, "Launch"); {
		id := slices.MinFunc(
			subnets,
			func(a, b string) int { return tally[s.subnets[a].Zone] - tally[s.subnets[b].Zone] },
		)
		offer := Where{s.subnets[id].Zone, id, source.Type, OnDemand}
		if granted, refusal := s.grant(offer, 1); granted == 0 {
			s.record(
				g,
				activity{
					description: "Launching a new EC2 instance.  Status Reason: " + refusal.message,
					failure:     refusal.message + " Launching EC2 instance failed.",
				},
			)
			subnets = slices.DeleteFunc(subnets, func(other string) bool { return other == id })
			continue
		}
		m := s.create(
			Instance{Zone: offer.Zone, Subnet: id, State: Pending, Tags: map[string]string{groupTag: g.name}},
			source,
			nil,
		)
		s.moveLater(m, s.bootTime, Running, Reason{})
		s.record(
			g,
			activity{
				description: "Launching a new EC2 instance: " + m.ID,
				running:     func() bool { return m.State == Pending },
			},
		)
		tally[offer.Zone]++
		size++
	}
}

// expel terminates a member once its load balancers have let go of it, and it has passed every hook.
func (s *Server) expel(g *group, m *machine) {
	s.record(
		g,
		activity{
			description: "Terminating EC2 instance: " + m.ID,
			running:     func() bool { return m.State != Terminated },
		},
	)
	member := g.member(m.ID)
	member.Lifecycle = "Terminating"
	s.after(s.detach(g, m), func() {
		member.waitBegan, member.heartbeats = time.Now(), map[string]time.Time{}
		if g.waits[m.ID] = slices.Collect(maps.Keys(g.Hooks)); len(g.Hooks) == 0 {
			s.terminate(m, byUser)
		}
		for hook := range g.Hooks {
			s.restartHook(g, m, hook)
		}
	})
}

func (s *Server) restartHook(g *group, m *machine, hook string) {
	heartbeats, now := g.member(m.ID).heartbeats, time.Now()
	heartbeats[hook] = now
	s.after(g.Hooks[hook], func() {
		if heartbeats[hook].Equal(now) {
			s.passHook(g, m, hook)
		}
	})
}

func (s *Server) passHook(g *group, m *machine, hook string) {
	if g.waits[m.ID] = slices.DeleteFunc(
		g.waits[m.ID],
		func(name string) bool { return name == hook },
	); len(
		g.waits[m.ID],
	) == 0 {
		s.terminate(m, byUser)
	}
}

func (s *Server) record(g *group, a activity) {
	a.id, a.at = s.newID("activity"), time.Now()
	g.activities = slices.Insert(g.activities, 0, a)
}
