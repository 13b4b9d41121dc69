package fakeec2

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

// activitiesListed is the size of a page of scaling activities.
const activitiesListed = 100

func (a activity) unfinished() bool { return a.running != nil && a.running() }

// render gives an activity that has failed a progress of 100, as AWS does.
func (a activity) render() markup {
	status, progress := lo.Ternary(a.failure == "", "Successful", "Failed"), 100
	if a.unfinished() {
		status, progress = "InProgress", 30
	}
	return join(
		field("ActivityId", a.id),
		field("Description", a.description),
		field("StatusCode", status),
		field("StatusMessage", a.failure),
		field("Progress", progress),
		timestamp("StartTime", a.at),
		when(!a.unfinished(), timestamp("EndTime", a.at)),
	)
}

func (s *Server) describeGroups(f form) (markup, *apiError) {
	var found []*group
	for _, name := range f.strings("AutoScalingGroupNames.member") {
		if g, ok := s.groups[name]; ok {
			s.fill(g)
			found = append(found, g)
		}
	}
	return list(
		"AutoScalingGroups",
		"member",
		found,
		func(g *group) markup { return cmp.Or(g.frozen, s.renderGroup(g)) },
	), nil
}

func (s *Server) groupARN(name string) string {
	return s.arn(serviceAutoScaling, "autoScalingGroup:0:autoScalingGroupName/"+name)
}

func (s *Server) renderGroup(g *group) markup {
	return join(
		field("AutoScalingGroupName", g.name),
		field("AutoScalingGroupARN", s.groupARN(g.name)),
		field("DesiredCapacity", g.Desired),
		field(
			"MinSize",
			g.Min,
		),
		field("MaxSize", g.Max),
		field("DesiredCapacityType", g.CapacityType),
		list("AvailabilityZones", "member", lo.CoalesceSliceOrEmpty(g.Zones, s.zones()), plain),
		element(
			"LaunchTemplate",
			field("LaunchTemplateId", s.templates[0].id),
			field("Version", cmp.Or(g.Version, "$Default")),
		),
		field("HealthCheckType", cmp.Or(g.HealthChecks, "EC2")),
		list(
			"TargetGroupARNs",
			"member",
			g.TargetGroups,
			plain,
		),
		field("CapacityRebalance", g.RebalancesCapacity),
		field("MaxInstanceLifetime", int(g.MaxLifetime.Seconds())),
		when(
			g.ReusesWarmPool,
			element("WarmPoolConfiguration", element("InstanceReusePolicy", field("ReuseOnScaleIn", true))),
		),
		list(
			"Tags",
			"member",
			slices.Sorted(maps.Keys(g.tags)),
			func(key string) markup { return field("Key", key) + field("Value", g.tags[key]) },
		),
		list(
			"SuspendedProcesses",
			"member",
			g.Suspended,
			func(name string) markup { return field("ProcessName", name) },
		),
		list("Instances", "member", s.members(g), func(m *machine) markup {
			member := g.member(m.ID)
			return join(
				field("InstanceId", m.ID),
				field("AvailabilityZone", m.Zone),
				field("InstanceType", m.Type),
				field("WeightedCapacity", g.Weight),
				when(
					m.Template != "",
					element(
						"LaunchTemplate",
						field("LaunchTemplateId", m.Tags["aws:ec2launchtemplate:id"]),
						field("Version", m.Version),
					),
				),
				field(
					"HealthStatus",
					lo.Ternary(member.Unhealthy, "Unhealthy", "Healthy"),
				),
				field("LifecycleState", g.lifecycle(m)),
				field("ProtectedFromScaleIn", member.Protected),
			)
		}),
	)
}

// onGroup is for a call that names its group.
func onGroup(run func(*Server, *group, form) (markup, *apiError)) operation {
	return operation{serviceAutoScaling, func(s *Server, f form) (markup, *apiError) {
		g, err := s.group(f.get("AutoScalingGroupName"))
		if err != nil {
			return "", err
		}
		return run(s, g, f)
	}}
}

func describeRefreshes(_ *Server, g *group, _ form) (markup, *apiError) {
	return element(
		"InstanceRefreshes",
		when(g.Refresh != "", element("member", field("InstanceRefreshId", "refresh"), field("Status", g.Refresh))),
	), nil
}

func describeHooks(_ *Server, g *group, _ form) (markup, *apiError) {
	return list("LifecycleHooks", "member", slices.Sorted(maps.Keys(g.Hooks)), func(name string) markup {
		return join(
			field("LifecycleHookName", name),
			field("LifecycleTransition", "autoscaling:EC2_INSTANCE_TERMINATING"),
			field("HeartbeatTimeout", int(g.Hooks[name].Seconds())),
		)
	}), nil
}

func describeActivities(_ *Server, g *group, f form) (markup, *apiError) {
	ids := f.strings("ActivityIds.member")
	running, ended := lo.FilterReject(g.activities, func(a activity, _ int) bool { return a.unfinished() })
	activities := slices.DeleteFunc(
		append(running, ended...),
		func(a activity) bool { return len(ids) > 0 && !slices.Contains(ids, a.id) },
	)
	return list("Activities", "member", lo.Slice(activities, 0, activitiesListed), activity.render), nil
}

func (s *Server) updateGroup(g *group, f form) (markup, *apiError) {
	desired := f.number("DesiredCapacity")
	if desired > g.Max {
		return "", fail(
			"ValidationError",
			"New SetDesiredCapacity value %d is above max value %d for the AutoScalingGroup.",
			desired,
			g.Max,
		)
	} else if desired < g.Min {
		return "", fail(
			"ValidationError",
			"New SetDesiredCapacity value %d is below min value %d for the AutoScalingGroup.",
			desired,
			g.Min,
		)
	}
	g.Desired = desired
	s.fill(g)
	return "", nil
}

// terminateInGroup takes a repeat for a member that is already terminating, and decrements again.
func (s *Server) terminateInGroup(f form) (markup, *apiError) {
	m := s.byID[f.get("InstanceId")]
	if m == nil || m.State == Terminated || s.groups[m.Tags[groupTag]] == nil {
		return "", fail(
			"ValidationError",
			"Instance Id not found - No managed instance found for instance ID: %s",
			f.get("InstanceId"),
		)
	}
	g := s.groups[m.Tags[groupTag]]
	if g.lifecycle(m) == enteringStandby {
		return "", fail("ScalingActivityInProgress", "Scaling activity is in progress and blocks this action")
	}
	if err := g.decrementIfAsked(f); err != nil {
		return "", err
	}
	s.expel(g, m)
	reply := element("Activity", g.activities[0].render())
	s.fill(g)
	return reply, nil
}

func (g *group) activeAction(f form) (id, hook string, err *apiError) {
	id, hook = f.get("InstanceId"), f.get("LifecycleHookName")
	if !slices.Contains(g.waits[id], hook) || time.Since(g.member(id).waitBegan) < g.HookLag {
		return "", "", fail("ValidationError", "No active Lifecycle Action found with instance ID %s", id)
	}
	return id, hook, nil
}

func (s *Server) recordHeartbeat(g *group, f form) (markup, *apiError) {
	id, hook, err := g.activeAction(f)
	if err == nil {
		s.restartHook(g, s.byID[id], hook)
	}
	return "", err
}

// groupResource returns what IAM takes an Auto Scaling call to be about.
func (s *Server) groupResource(call Call) string {
	name := cmp.Or(call.Params.Get("AutoScalingGroupName"), call.Params.Get("Tags.member.1.ResourceId"))
	if m := s.byID[call.Params.Get("InstanceId")]; m != nil && name == "" {
		name = m.Tags[groupTag]
	}
	if strings.HasPrefix(call.Action, "Describe") {
		return "*"
	}
	return s.groupARN(name)
}

func (s *Server) completeAction(g *group, f form) (markup, *apiError) {
	id, hook, err := g.activeAction(f)
	if err != nil {
		return "", err
	}
	if f.get("LifecycleActionResult") != "CONTINUE" {
		g.waits[id] = nil // The other hooks are skipped.
	}
	s.passHook(g, s.byID[id], hook)
	return "", nil
}

func (s *Server) tagGroup(f form) (markup, *apiError) {
	for _, tag := range f.structs("Tags.member") {
		g, err := s.group(tag.get("ResourceId"))
		if err != nil {
			return "", err
		}
		if tag.get("ResourceType") != "auto-scaling-group" || len(tag.get("Value")) > maxValueLength {
			return "", fail(
				"ValidationError",
				"The tag %s has a wrong resource type, or too long a value.",
				tag.get("Key"),
			)
		}
		g.tags = merge(g.tags, map[string]string{tag.get("Key"): tag.get("Value")})
	}
	return "", nil
}
