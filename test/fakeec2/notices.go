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
	s.edit(id, func(rec *instanceRecord) { rec.events = events })
}

// Impair has an instance fail its "system" or "instance" status check, since that long ago.
func (s *Server) Impair(id, check string, since time.Duration) {
	s.edit(id, func(rec *instanceRecord) { rec.impaired = map[string]time.Time{check: time.Now().Add(-since)} })
}

func (rec *instanceRecord) status(check string) string {
	return lo.Ternary(rec.impaired[check].IsZero(), "ok", "impaired")
}

func (rec *instanceRecord) renderStatus(check string) markup {
	since := rec.impaired[check]
	detail := join(
		field("name", "reachability"),
		field("status", lo.Ternary(since.IsZero(), "passed", "failed")),
		when(!since.IsZero(), timestamp("impairedSince", since)),
	)
	return element(check+"Status", field("status", rec.status(check)), element("details", element("item", detail)))
}

// Reclaim gives notice for a spot instance, and terminates it after grace, which
// is two minutes on EC2. As there, the request reads as closed at once.
func (s *Server) Reclaim(id string, grace time.Duration) {
	defer s.lock()()
	rec := s.instanceRecord(id)
	rec.spotStatus = spotStatus{"closed", "instance-terminated-no-capacity", time.Now()}
	s.after(grace, func() { s.terminate(rec, Reason{"Server.SpotInstanceTermination", "Spot instance termination"}) })
}

// SetSpotStatus sets the status code of a spot request, and does nothing more.
func (s *Server) SetSpotStatus(id, code string) {
	s.edit(id, func(rec *instanceRecord) { rec.spotStatus.code, rec.spotStatus.updated = code, time.Now() })
}

func (s *Server) describeSpotRequests(f form) (markup, *apiError) {
	return listing[*instanceRecord]{
		set:   "spotInstanceRequestSet",
		items: slices.DeleteFunc(slices.Clone(s.all), func(rec *instanceRecord) bool { return rec.Market != Spot }),
		filters: map[string]func(*instanceRecord) []string{
			"instance-id": func(rec *instanceRecord) []string { return []string{rec.ID} },
			"state":       func(rec *instanceRecord) []string { return []string{rec.spotStatus.state} },
			"status-code": func(rec *instanceRecord) []string { return []string{rec.spotStatus.code} },
		},
		render: func(rec *instanceRecord) markup {
			return join(
				field("spotInstanceRequestId", spotRequestID(rec.ID)),
				field("instanceId", rec.ID),
				field("state", rec.spotStatus.state),
				element("status", field("code", rec.spotStatus.code), timestamp("updateTime", rec.spotStatus.updated)),
			)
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
		picked = slices.DeleteFunc(picked, func(rec *instanceRecord) bool { return rec.shown.State != Running })
	}
	return listing[*instanceRecord]{
		set:   "instanceStatusSet",
		items: picked,
		filters: map[string]func(*instanceRecord) []string{
			"event.code":             (*instanceRecord).eventCodes,
			"system-status.status":   func(rec *instanceRecord) []string { return []string{rec.status("system")} },
			"instance-status.status": func(rec *instanceRecord) []string { return []string{rec.status("instance")} },
		},
		render: func(rec *instanceRecord) markup {
			return join(
				field("instanceId", rec.ID),
				renderState("instanceState", rec.shown.State),
				rec.renderStatus("system"),
				rec.renderStatus("instance"),
				set("eventsSet", rec.events, Event.render),
			)
		},
	}.reply(s, f)
}

func (rec *instanceRecord) eventCodes() []string {
	return lo.Map(rec.events, func(e Event, _ int) string { return e.Code })
}

func (e Event) render() markup {
	return field("code", e.Code) + field("description", e.Description) + timestamp("notBefore", e.NotBefore)
}
