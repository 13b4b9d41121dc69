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
	// A target turns unhealthy after this many failed checks, and takes more to recover.
	unhealthyThreshold, healthyThreshold = 2, 5
	// routingLag is how long a deregistered target goes on getting traffic.
	routingLag = 700 * time.Millisecond
)

// TargetGroup is a target group with one load balancer. Only Name is required.
type TargetGroup struct {
	Name, Type, Protocol, VPC string
	Port                      int
	Delay                     time.Duration
	// Zones are those of the load balancer, and default to all. Idle is true if there is none.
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

// AddTargetGroup returns its ARN.
func (s *Server) AddTargetGroup(g TargetGroup) string {
	defer s.lock()()
	g.Type, g.Protocol, g.Port = cmp.Or(g.Type, "instance"), cmp.Or(g.Protocol, "HTTP"), cmp.Or(g.Port, 80)
	if g.VPC = cmp.Or(g.VPC, s.subnets[SubnetA].VPC); g.Zones == nil {
		g.Zones = s.zones()
	}
	arn := s.arn(serviceELB, fmt.Sprintf("targetgroup/%s/%016x", g.Name, crc32.ChecksumIEEE([]byte(s.newID(g.Name)))))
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

// Ports returns those on which an instance is registered, and not draining.
func (s *Server) Ports(arn, instanceID string) []int {
	defer s.lock()()
	return lo.FilterMap(
		must(s.targetGroup(arn)).targets,
		func(t *target, _ int) (int, bool) { return t.port, t.id == instanceID && t.deregistered.IsZero() },
	)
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
		if t.streak++; !checked || passed == (t.state == Healthy) && t.state != Initial {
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
		return (t.deregistered.IsZero() || time.Since(t.deregistered) < routingLag) && s.byID[t.id].Zone != g.shifted
	})
	if healthy := lo.Filter(open, func(t *target, _ int) bool { return t.state == Healthy }); len(healthy) > 0 {
		open = healthy
	}
	return lo.Map(open, func(t *target, _ int) string { return t.id })
}

// targetGroup also forgets the targets whose delay is over.
func (s *Server) targetGroup(arn string) (*targetGroup, *apiError) {
	g := s.targetGroups[arn]
	if !strings.HasPrefix(arn, s.arn(serviceELB, "")) {
		return nil, fail("ValidationError", "'%s' is not a valid target group ARN", arn)
	}
	if g == nil {
		return nil, fail("TargetGroupNotFound", "Target groups '%s' not found", arn)
	}
	g.targets = slices.DeleteFunc(
		g.targets,
		func(t *target) bool { return !t.deregistered.IsZero() && time.Since(t.deregistered) > g.Delay+g.Lag },
	)
	return g, nil
}

// register does nothing for a target that is draining, which is the worst that AWS might do.
func (g *targetGroup) register(id string, port int) {
	if port = cmp.Or(
		port,
		g.Port,
	); !slices.ContainsFunc(
		g.targets,
		func(t *target) bool { return t.id == id && t.port == port },
	) {
		g.targets = append(g.targets, &target{id: id, port: port, state: Initial, registered: time.Now()})
	}
}

func (s *Server) health(g *targetGroup, t *target) (state, reason string) {
	switch m := s.byID[t.id]; {
	case !t.deregistered.IsZero() && time.Since(t.deregistered) >= g.Lag:
		return Draining, "Target.DeregistrationInProgress"
	case m.State != Running:
		return Unused, "Target.InvalidState"
	case g.Idle || !slices.Contains(g.Zones, m.Zone):
		return Unused, "Target.NotInUse"
	case g.KeepsConnections && t.state == Unhealthy:
		return "unhealthy.draining", ""
	}
	return t.state, map[string]string{Initial: "Elb.InitialHealthChecking", Unhealthy: "Target.FailedHealthChecks"}[t.state]
}

func (g *targetGroup) balancer() string { return g.arn + "-balancer" }

func (s *Server) describeTargetGroups(f form) (markup, *apiError) {
	g, err := s.targetGroup(f.get("TargetGroupArns.member.1"))
	if err != nil {
		return "", err
	}
	return element(
		"TargetGroups",
		element(
			"member",
			field("TargetGroupArn", g.arn),
			field("TargetType", g.Type),
			field("Protocol", g.Protocol),
			field(
				"Port",
				g.Port,
			),
			field("VpcId", g.VPC),
			element("LoadBalancerArns", when(!g.Idle, field("member", g.balancer()))),
		),
	), nil
}

func (s *Server) describeTargetGroupAttributes(f form) (markup, *apiError) {
	g, err := s.targetGroup(f.get("TargetGroupArn"))
	if err != nil {
		return "", err
	}
	attribute := func(key string, value int) markup { return element("member", field("Key", key), field("Value", value)) }
	return element(
		"Attributes",
		attribute("slow_start.duration_seconds", 30),
		attribute("deregistration_delay.timeout_seconds", int(g.Delay.Seconds())),
	), nil
}

func (s *Server) describeLoadBalancers(f form) (markup, *apiError) {
	groups := lo.Filter(lo.Values(s.targetGroups), func(g *targetGroup, _ int) bool {
		return slices.Contains(f.strings("LoadBalancerArns.member"), g.balancer())
	})
	return list("LoadBalancers", "member", groups, func(g *targetGroup) markup {
		return list("AvailabilityZones", "member", g.Zones, func(zone string) markup { return field("ZoneName", zone) })
	}), nil
}

func (s *Server) describeTargetHealth(f form) (markup, *apiError) {
	g, err := s.targetGroup(f.get("TargetGroupArn"))
	if err != nil {
		return "", err
	}
	listed := lo.Filter(g.targets, func(t *target, _ int) bool { return time.Since(t.registered) >= g.Lag })
	return list("TargetHealthDescriptions", "member", listed, func(t *target) markup {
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
		if m := s.listed(
			t.get("Id"),
		); m == nil || m.shown.State != Running || s.subnets[m.Subnet].VPC != g.VPC ||
			g.Type != "instance" {
			return "", fail(
				"InvalidTarget",
				"The following targets are not in a running state and cannot be registered: '%s'",
				t.get("Id"),
			)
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
		if slices.ContainsFunc(targets, func(asked form) bool {
			return asked.get("Id") == t.id && cmp.Or(asked.number("Port"), g.Port) == t.port
		}) {
			t.deregistered = cmp.Or(t.deregistered, time.Now())
		}
	}
	return "", nil
}

// refuseMadeUp gives the code that real AWS was recorded to give, and not the one that it documents.
func (s *Server) refuseMadeUp(targets []form) *apiError {
	for _, t := range targets {
		if s.byID[t.get("Id")] == nil {
			return fail("ValidationError", "Instance ID '%s' is not valid", t.get("Id"))
		}
	}
	return nil
}
