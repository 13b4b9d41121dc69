package fakeec2

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

// The states of a target.
const (
	Initial   = "initial"
	Healthy   = "healthy"
	Unhealthy = "unhealthy"
	Draining  = "draining"
	Unused    = "unused"
)

const (
	// unhealthyThreshold is how many checks in a row a target must fail to turn unhealthy.
	unhealthyThreshold = 2
	// healthyThreshold is how many checks in a row it must pass to recover.
	healthyThreshold = 5
	// routingLag is how long a deregistered target goes on getting traffic.
	routingLag = 700 * time.Millisecond
)

// TargetGroup is a target group with one load balancer. Only Name is required.
type TargetGroup struct {
	Name, Type, Protocol, VPC string
	Port                      int
	Delay                     time.Duration
	// Zones are those of the load balancer, and default to all. Idle is true if the group has no load balancer.
	Zones []string
	Idle  bool
	// Lag is how long a change takes to be listed.
	Lag time.Duration
	// Capacity is how many targets it takes, if that is not 1,000.
	Capacity int
	// KeepsConnections has a Network Load Balancer list a target that fails as "unhealthy.draining".
	KeepsConnections bool
}

type targetGroup struct {
	TargetGroup
	arn     string
	targets []*target
	// shifted is the zone that a zonal shift keeps traffic from, or "".
	shifted string
}

type target struct {
	id    string
	port  int
	state string
	// streak counts the checks in a row that disagree with the state.
	streak                   int
	registered, deregistered time.Time
}

// AddTargetGroup makes a target group, and returns its ARN.
func (s *Server) AddTargetGroup(g TargetGroup) string {
	defer s.lock()()
	g.Type = cmp.Or(g.Type, "instance")
	g.Protocol = cmp.Or(g.Protocol, "HTTP")
	g.Port = cmp.Or(g.Port, 80)
	g.VPC = cmp.Or(g.VPC, s.subnets[SubnetA].VPC)
	if g.Zones == nil {
		g.Zones = s.zones()
	}
	suffix := crc32.ChecksumIEEE([]byte(s.newID(g.Name)))
	arn := s.arn(serviceELB, fmt.Sprintf("targetgroup/%s/%016x", g.Name, suffix))
	s.targetGroups[arn] = &targetGroup{TargetGroup: g, arn: arn}
	return arn
}

// SetDelay changes a group's deregistration delay, for the targets that are draining too.
func (s *Server) SetDelay(arn string, delay time.Duration) {
	defer s.lock()()
	must(s.targetGroup(arn)).Delay = delay
}

// ShiftAway begins a zonal shift of a group's load balancer. An empty zone ends it.
func (s *Server) ShiftAway(arn, zone string) {
	defer s.lock()()
	must(s.targetGroup(arn)).shifted = zone
}

// Ports returns the ports on which an instance is registered, and not draining.
func (s *Server) Ports(arn, instanceID string) []int {
	defer s.lock()()
	return lo.FilterMap(must(s.targetGroup(arn)).targets, func(t *target, _ int) (int, bool) {
		return t.port, t.id == instanceID && t.deregistered.IsZero()
	})
}

// DeleteTargetGroup makes a group unknown.
func (s *Server) DeleteTargetGroup(arn string) {
	defer s.lock()()
	delete(s.targetGroups, arn)
}

// Register adds a target as an operator would. Port 0 is the group's.
func (s *Server) Register(arn, instanceID string, port int) {
	defer s.lock()()
	must(s.targetGroup(arn)).register(instanceID, port)
}

// Targets returns the state of each instance that is registered or draining.
func (s *Server) Targets(arn string) map[string]string {
	defer s.lock()()
	g := must(s.targetGroup(arn))
	return lo.SliceToMap(g.targets, func(t *target) (string, string) {
		state, _ := s.health(g, t)
		return t.id, state
	})
}

// CheckTargets makes one round of health checks.
func (s *Server) CheckTargets(arn string, passes func(instanceID string) bool) {
	results := lo.MapValues(s.Targets(arn), func(_, id string) bool { return passes(id) })
	defer s.lock()()
	for _, t := range must(s.targetGroup(arn)).targets {
		passed, checked := results[t.id]
		agrees := t.state != Initial && passed == (t.state == Healthy)
		t.streak++
		if !checked || agrees {
			t.streak = 0
		}
		switch {
		case passed && (t.state == Initial || t.streak >= healthyThreshold):
			t.state, t.streak = Healthy, 0
		case !passed && t.streak >= unhealthyThreshold:
			t.state, t.streak = Unhealthy, 0
		}
	}
}

// Routes returns the instances that get traffic: the healthy, or all if none is.
func (s *Server) Routes(arn string) []string {
	defer s.lock()()
	g := must(s.targetGroup(arn))
	open := lo.Filter(g.targets, func(t *target, _ int) bool {
		routed := t.deregistered.IsZero() || time.Since(t.deregistered) < routingLag
		return routed && s.byID[t.id].Zone != g.shifted
	})
	healthy := lo.Filter(open, func(t *target, _ int) bool { return t.state == Healthy })
	if len(healthy) > 0 {
		open = healthy
	}
	return lo.Map(open, func(t *target, _ int) string { return t.id })
}

// targetGroup looks a target group up, and forgets its targets whose deregistration delay is over.
func (s *Server) targetGroup(arn string) (*targetGroup, *apiError) {
	g := s.targetGroups[arn]
	if !strings.HasPrefix(arn, s.arn(serviceELB, "")) {
		return nil, fail("ValidationError", "'%s' is not a valid target group ARN", arn)
	}
	if g == nil {
		return nil, fail("TargetGroupNotFound", "Target groups '%s' not found", arn)
	}
	g.targets = slices.DeleteFunc(g.targets, func(t *target) bool {
		return !t.deregistered.IsZero() && time.Since(t.deregistered) > g.Delay+g.Lag
	})
	return g, nil
}

// register does nothing for a target that is draining, which is the worst that AWS might do.
func (g *targetGroup) register(id string, port int) {
	port = cmp.Or(port, g.Port)
	known := slices.ContainsFunc(g.targets, func(t *target) bool { return t.id == id && t.port == port })
	if !known {
		g.targets = append(g.targets, &target{id: id, port: port, state: Initial, registered: time.Now()})
	}
}

func (s *Server) health(g *targetGroup, t *target) (state, reason string) {
	rec := s.byID[t.id]
	switch {
	case !t.deregistered.IsZero() && time.Since(t.deregistered) >= g.Lag:
		return Draining, "Target.DeregistrationInProgress"
	case rec.State != Running:
		return Unused, "Target.InvalidState"
	case g.Idle || !slices.Contains(g.Zones, rec.Zone):
		return Unused, "Target.NotInUse"
	case g.KeepsConnections && t.state == Unhealthy:
		return "unhealthy.draining", ""
	}
	reasons := map[string]string{Initial: "Elb.InitialHealthChecking", Unhealthy: "Target.FailedHealthChecks"}
	return t.state, reasons[t.state]
}

func (g *targetGroup) balancer() string { return g.arn + "-balancer" }
