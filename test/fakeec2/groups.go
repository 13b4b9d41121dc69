package fakeec2

import (
	"slices"
	"time"
)

const (
	groupTag     = "aws:autoscaling:groupName"
	maxGroupSize = 100000
	// activitiesListed is the size of a page of scaling activities.
	activitiesListed = 100
)

// group is an Auto Scaling group over every subnet. It launches into its
// emptiest zone, and has zone rebalancing suspended.
type group struct {
	name    string
	desired int
	// activities are newest first, and all complete.
	activities []activity
}

type activity struct {
	id, description string
	at              time.Time
}

// AddGroup makes an Auto Scaling group that launches from the first template.
// Its members are the instances tagged aws:autoscaling:groupName=name.
func (s *Server) AddGroup(name string, desired int) {
	defer s.lock()()
	s.groups[name] = &group{name: name, desired: desired}
	s.fill(s.groups[name])
}

func (s *Server) group(name string) (*group, *apiError) {
	g, ok := s.groups[name]
	if !ok {
		return nil, fail("ValidationError", "AutoScalingGroup name not found - %s", name)
	}
	return g, nil
}

func (s *Server) members(g *group) []*machine {
	return slices.DeleteFunc(slices.Clone(s.all), func(m *machine) bool { return !m.Live() || m.Tags[groupTag] != g.name })
}

// fill launches until the group has its desired size, or every zone refuses.
func (s *Server) fill(g *group) {
	members, tally := s.members(g), map[string]int{}
	for _, m := range members {
		tally[m.Zone]++
	}
	source, subnets := must(s.templates[0].at("$Default")), s.subnetIDs()
	for size := len(members); size < g.desired && len(subnets) > 0; {
		id := slices.MinFunc(subnets, func(a, b string) int { return tally[s.subnets[a].Zone] - tally[s.subnets[b].Zone] })
		offer := Where{s.subnets[id].Zone, id, source.Type, OnDemand}
		if granted, _ := s.grant(offer, 1); granted == 0 {
			subnets = slices.DeleteFunc(subnets, func(other string) bool { return other == id })
			continue
		}
		m := s.create(Instance{Zone: offer.Zone, Subnet: id, State: Pending, Tags: map[string]string{groupTag: g.name}}, source, nil)
		s.boot(m, source)
		s.record(g, "Launching a new EC2 instance: "+m.ID)
		tally[offer.Zone]++
		size++
	}
}

func (s *Server) record(g *group, description string) {
	g.activities = slices.Insert(g.activities, 0, activity{s.newID("activity"), description, time.Now()})
}

func (a activity) render() markup {
	return join(field("ActivityId", a.id), field("Description", a.description), field("StatusCode", "Successful"),
		field("Progress", 100), timestamp("StartTime", a.at), timestamp("EndTime", a.at))
}

func (s *Server) describeGroups(f form) (markup, *apiError) {
	var found []*group
	for _, name := range f.strings("AutoScalingGroupNames.member") {
		if g, ok := s.groups[name]; ok {
			s.fill(g)
			found = append(found, g)
		}
	}
	return list("AutoScalingGroups", "member", found, func(g *group) markup {
		return join(field("AutoScalingGroupName", g.name), field("DesiredCapacity", g.desired),
			field("MinSize", 0), field("MaxSize", maxGroupSize), list("AvailabilityZones", "member", s.zones(), plain),
			list("Instances", "member", s.members(g), func(m *machine) markup {
				return join(field("InstanceId", m.ID), field("AvailabilityZone", m.Zone), field("HealthStatus", "Healthy"),
					field("LifecycleState", "InService"), field("ProtectedFromScaleIn", false))
			}))
	}), nil
}

func (s *Server) describeRefreshes(f form) (markup, *apiError) {
	_, err := s.group(f.get("AutoScalingGroupName"))
	return element("InstanceRefreshes"), err
}

func (s *Server) describeActivities(f form) (markup, *apiError) {
	g, err := s.group(f.get("AutoScalingGroupName"))
	if err != nil {
		return "", err
	}
	activities := g.activities[:min(len(g.activities), activitiesListed)]
	if ids := f.strings("ActivityIds.member"); len(ids) > 0 {
		activities = slices.DeleteFunc(slices.Clone(g.activities), func(a activity) bool { return !slices.Contains(ids, a.id) })
	}
	return list("Activities", "member", activities, activity.render), nil
}

func (s *Server) updateGroup(f form) (markup, *apiError) {
	g, err := s.group(f.get("AutoScalingGroupName"))
	if err != nil {
		return "", err
	}
	if f.number("DesiredCapacity") < g.desired {
		return "", fail("ValidationError", "The stand-in shrinks a group only through TerminateInstanceInAutoScalingGroup.")
	}
	g.desired = f.number("DesiredCapacity")
	s.fill(g)
	return "", nil
}

func (s *Server) terminateInGroup(f form) (markup, *apiError) {
	m := s.byID[f.get("InstanceId")]
	if m == nil || !m.Live() || s.groups[m.Tags[groupTag]] == nil {
		return "", fail("ValidationError", "Instance Id not found - No managed instance found for instance ID: %s", f.get("InstanceId"))
	}
	g := s.groups[m.Tags[groupTag]]
	s.terminate(m, byUser)
	s.record(g, "Terminating EC2 instance: "+m.ID)
	reply := element("Activity", g.activities[0].render())
	if f.get("ShouldDecrementDesiredCapacity") == "true" {
		g.desired--
	} else {
		s.fill(g)
	}
	return reply, nil
}

// tagGroup checks the tags with which aws-asg records its progress. No call
// that is served here reads them back.
func (s *Server) tagGroup(f form) (markup, *apiError) {
	for _, tag := range f.structs("Tags.member") {
		if _, err := s.group(tag.get("ResourceId")); err != nil {
			return "", err
		}
	}
	return "", nil
}
