package fakeec2

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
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
	// Zones are the zones that the group is described with. The default is all of them.
	Zones []string
	// Refresh is the status of its newest instance refresh, or "".
	Refresh string
	// Hooks hold the timeout of each termination hook, by name.
	Hooks map[string]time.Duration
	// CapacityType is its DesiredCapacityType, and Weight is each member's WeightedCapacity.
	CapacityType, Weight string
	// HealthChecks is its HealthCheckType, if that is not "EC2".
	HealthChecks string
	// TargetGroups are the ARNs of the attached target groups.
	TargetGroups []string
	// Version is the template version that the group launches. The default is "$Default".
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
	// waitBegan is when the member began to wait on the hooks.
	waitBegan time.Time
	// heartbeats is when each hook's timeout last restarted.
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
	// victims are the members that the group chose to terminate, because its desired capacity had fallen.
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
	s.edit(id, func(rec *instanceRecord) {
		rec.Tags[groupTag] = name
		must(s.group(name)).Desired++
	})
}

// EditMember changes what its group knows of an instance.
func (s *Server) EditMember(id string, edit func(*Member)) {
	s.edit(id, func(rec *instanceRecord) { edit(s.groups[rec.Tags[groupTag]].member(id)) })
}

// Standby sets a member aside, and takes one off the desired capacity.
func (s *Server) Standby(id string) {
	s.edit(id, func(rec *instanceRecord) {
		g := s.groups[rec.Tags[groupTag]]
		g.member(id).Lifecycle = standby
		g.Desired--
	})
}

// Expel has its group replace an instance, as a rebalance or a refresh does.
func (s *Server) Expel(id string) {
	s.edit(id, func(rec *instanceRecord) {
		g := s.groups[rec.Tags[groupTag]]
		s.expel(g, rec)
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

func (g *group) lifecycle(rec *instanceRecord) string {
	switch {
	case rec.State == ShuttingDown:
		return "Terminating"
	case len(g.waits[rec.ID]) > 0:
		return awaitsHook
	case rec.State == Pending:
		return "Pending"
	}
	return cmp.Or(g.member(rec.ID).Lifecycle, inService)
}

// members returns the group's instances. AWS stops listing a member as soon as it is terminated.
func (s *Server) members(g *group) []*instanceRecord {
	return lo.Filter(s.all, func(rec *instanceRecord, _ int) bool {
		return rec.State != Terminated && rec.Tags[groupTag] == g.name
	})
}
