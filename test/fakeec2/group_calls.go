package fakeec2

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
)

// activitiesListed is the size of a page of scaling activities.
const activitiesListed = 100

func (a activity) unfinished() bool { return a.running != nil && a.running() }

// render gives an activity that has failed a progress of 100, as AWS does.
func (a activity) render() markup {
	status := lo.Ternary(a.failure == "", "Successful", "Failed")
	progress := 100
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
	return members("AutoScalingGroups", found, func(g *group) markup {
		return cmp.Or(g.frozen, s.renderGroup(g))
	}), nil
}

func (s *Server) groupARN(name string) string {
	return s.arn(serviceAutoScaling, "autoScalingGroup:0:autoScalingGroupName/"+name)
}

func (s *Server) renderGroup(g *group) markup {
	template := field("LaunchTemplateId", s.templates[0].id) + field("Version", cmp.Or(g.Version, "$Default"))
	reusePolicy := element("InstanceReusePolicy", field("ReuseOnScaleIn", true))
	renderTag := func(key string) markup { return field("Key", key) + field("Value", g.tags[key]) }
	return join(
		field("AutoScalingGroupName", g.name),
		field("AutoScalingGroupARN", s.groupARN(g.name)),
		field("DesiredCapacity", g.Desired),
		field("MinSize", g.Min),
		field("MaxSize", g.Max),
		field("DesiredCapacityType", g.CapacityType),
		members("AvailabilityZones", lo.CoalesceSliceOrEmpty(g.Zones, s.zones()), plain),
		element("LaunchTemplate", template),
		field("HealthCheckType", cmp.Or(g.HealthChecks, "EC2")),
		members("TargetGroupARNs", g.TargetGroups, plain),
		field("CapacityRebalance", g.RebalancesCapacity),
		field("MaxInstanceLifetime", int(g.MaxLifetime.Seconds())),
		when(g.ReusesWarmPool, element("WarmPoolConfiguration", reusePolicy)),
		members("Tags", slices.Sorted(maps.Keys(g.tags)), renderTag),
		members("SuspendedProcesses", g.Suspended, func(name string) markup { return field("ProcessName", name) }),
		members("Instances", s.members(g), g.renderMember),
	)
}

func (g *group) renderMember(rec *instanceRecord) markup {
	member := g.member(rec.ID)
	template := field("LaunchTemplateId", rec.Tags["aws:ec2launchtemplate:id"]) + field("Version", rec.Version)
	return join(
		field("InstanceId", rec.ID),
		field("AvailabilityZone", rec.Zone),
		field("InstanceType", rec.Type),
		field("WeightedCapacity", g.Weight),
		when(rec.Template != "", element("LaunchTemplate", template)),
		field("HealthStatus", lo.Ternary(member.Unhealthy, "Unhealthy", "Healthy")),
		field("LifecycleState", g.lifecycle(rec)),
		field("ProtectedFromScaleIn", member.Protected),
	)
}

// onGroup makes the operation for a call that names its group, and fails if that group is unknown.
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
	refresh := element("member", field("InstanceRefreshId", "refresh"), field("Status", g.Refresh))
	return element("InstanceRefreshes", when(g.Refresh != "", refresh)), nil
}

func describeHooks(_ *Server, g *group, _ form) (markup, *apiError) {
	return members("LifecycleHooks", slices.Sorted(maps.Keys(g.Hooks)), func(name string) markup {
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
	activities := slices.DeleteFunc(append(running, ended...), func(a activity) bool {
		return len(ids) > 0 && !slices.Contains(ids, a.id)
	})
	return members("Activities", lo.Slice(activities, 0, activitiesListed), activity.render), nil
}

func (s *Server) updateGroup(g *group, f form) (markup, *apiError) {
	desired := f.number("DesiredCapacity")
	if desired > g.Max {
		return "", fail("ValidationError",
			"New SetDesiredCapacity value %d is above max value %d for the AutoScalingGroup.", desired, g.Max)
	}
	if desired < g.Min {
		return "", fail("ValidationError",
			"New SetDesiredCapacity value %d is below min value %d for the AutoScalingGroup.", desired, g.Min)
	}
	g.Desired = desired
	s.fill(g)
	return "", nil
}

// terminateInGroup accepts a repeated call for a member that is already terminating, and then lowers the desired
// capacity again.
func (s *Server) terminateInGroup(f form) (markup, *apiError) {
	rec := s.byID[f.get("InstanceId")]
	if rec == nil || rec.State == Terminated || s.groups[rec.Tags[groupTag]] == nil {
		return "", fail("ValidationError",
			"Instance Id not found - No managed instance found for instance ID: %s", f.get("InstanceId"))
	}
	g := s.groups[rec.Tags[groupTag]]
	if g.lifecycle(rec) == enteringStandby {
		return "", fail("ScalingActivityInProgress", "Scaling activity is in progress and blocks this action")
	}
	if err := g.decrementIfAsked(f); err != nil {
		return "", err
	}
	s.expel(g, rec)
	reply := element("Activity", g.activities[0].render())
	s.fill(g)
	return reply, nil
}

func (g *group) activeAction(f form) (id, hook string, err *apiError) {
	id = f.get("InstanceId")
	hook = f.get("LifecycleHookName")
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
	rec := s.byID[call.Params.Get("InstanceId")]
	if rec != nil && name == "" {
		name = rec.Tags[groupTag]
	}
	if call.isRead() {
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
			return "", fail("ValidationError",
				"The tag %s has a wrong resource type, or too long a value.", tag.get("Key"))
		}
		g.tags = merge(g.tags, map[string]string{tag.get("Key"): tag.get("Value")})
	}
	return "", nil
}
