package fakeec2

import (
	"slices"
	"time"

	"github.com/samber/lo"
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

// Impair has an instance fail its "system" or "instance" status check, since that long ago.
func (s *Server) Impair(id, check string, since time.Duration) {
	s.edit(id, func(m *machine) { m.impaired = map[string]time.Time{check: time.Now().Add(-since)} })
}

func (m *machine) status(check string) string {
	return lo.Ternary(m.impaired[check].IsZero(), "ok", "impaired")
}

func (m *machine) renderStatus(check string) markup {
	since := m.impaired[check]
	detail := join(field("name", "reachability"), field("status", lo.Ternary(since.IsZero(), "passed", "failed")),
		when(!since.IsZero(), timestamp("impairedSince", since)))
	return element(check+"Status", field("status", m.status(check)), element("details", element("item", detail)))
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
		filters: map[string]func(*machine) []string{
			"event.code":             func(m *machine) []string { return lo.Map(m.events, func(e Event, _ int) string { return e.Code }) },
			"system-status.status":   func(m *machine) []string { return []string{m.status("system")} },
			"instance-status.status": func(m *machine) []string { return []string{m.status("instance")} },
		},
		render: func(m *machine) markup {
			return field(
				"instanceId",
				m.ID,
			) + renderState(
				"instanceState",
				m.shown.State,
			) + m.renderStatus(
				"system",
			) + m.renderStatus(
				"instance",
			) +
				set(
					"eventsSet",
					m.events,
					func(e Event) markup {
						return field(
							"code",
							e.Code,
						) + field(
							"description",
							e.Description,
						) + timestamp(
							"notBefore",
							e.NotBefore,
						)
					},
				)
		},
	}.reply(s, f)
}
