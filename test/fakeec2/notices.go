package fakeec2

import (
	"slices"
	"time"
)

const maxStatusIDs = 100

// Event is scheduled maintenance.
type Event struct {
	// Code is "instance-retirement", "instance-stop", "system-reboot" or the like.
	Code string
	// Description starts with "[Completed]" or "[Canceled]" once the event is over.
	Description string
	NotBefore   time.Time
}

// spotStatus is the state of an instance's spot request.
type spotStatus struct {
	state, code string
	updated     time.Time
}

func spotRequestID(instanceID string) string { return "sir" + instanceID[1:] }

// SetEvents replaces an instance's scheduled events.
func (s *Server) SetEvents(id string, events ...Event) {
	s.edit(id, func(m *machine) { m.events = events })
}

// Reclaim gives notice for a spot instance, and terminates it after grace, which
// is two minutes on EC2. As there, the request reads as closed at once.
func (s *Server) Reclaim(id string, grace time.Duration) {
	defer s.lock()()
	m := s.machine(id)
	m.spotStatus = spotStatus{"closed", "instance-terminated-no-capacity", time.Now()}
	s.after(grace, func() { s.terminate(m, Reason{"Server.SpotInstanceTermination", "Spot instance termination"}) })
}

// SetSpotStatus sets the status code of a spot request, and does nothing more.
func (s *Server) SetSpotStatus(id, code string) {
	s.edit(id, func(m *machine) { m.spotStatus.code, m.spotStatus.updated = code, time.Now() })
}

func (s *Server) describeSpotRequests(f form) (markup, *apiError) {
	return listing[*machine]{
		set:   "spotInstanceRequestSet",
		items: slices.DeleteFunc(slices.Clone(s.all), func(m *machine) bool { return m.Market != Spot }),
		filters: map[string]func(*machine) []string{
			"instance-id": func(m *machine) []string { return []string{m.ID} },
			"state":       func(m *machine) []string { return []string{m.spotStatus.state} },
			"status-code": func(m *machine) []string { return []string{m.spotStatus.code} },
		},
		render: func(m *machine) markup {
			return join(field("spotInstanceRequestId", spotRequestID(m.ID)), field("instanceId", m.ID),
				field("state", m.spotStatus.state),
				element("status", field("code", m.spotStatus.code), timestamp("updateTime", m.spotStatus.updated)))
		},
	}.reply(s, f)
}

func (s *Server) describeInstanceStatus(f form) (markup, *apiError) {
	if len(f.strings("InstanceId")) > maxStatusIDs {
		return "", fail("InvalidParameterValue", "A request may name at most %d instances.", maxStatusIDs)
	}
	picked, err := s.pick(f)
	if err != nil {
		return "", err
	}
	if f.get("IncludeAllInstances") != "true" {
		picked = slices.DeleteFunc(picked, func(m *machine) bool { return m.shown.State != Running })
	}
	return listing[*machine]{
		set:   "instanceStatusSet",
		items: picked,
		filters: map[string]func(*machine) []string{"event.code": func(m *machine) (codes []string) {
			for _, event := range m.events {
				codes = append(codes, event.Code)
			}
			return codes
		}},
		render: func(m *machine) markup {
			return field("instanceId", m.ID) + renderState("instanceState", m.shown.State) +
				set("eventsSet", m.events, func(e Event) markup {
					return field("code", e.Code) + field("description", e.Description) + timestamp("notBefore", e.NotBefore)
				})
		},
	}.reply(s, f)
}
