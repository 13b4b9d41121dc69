package fakeec2

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

// Call is one HTTP request. Each retry by the SDK is a Call of its own.
type Call struct {
	Action string
	Params url.Values
	DryRun bool
	// AccessKey signed the request; it is "" if nothing did.
	AccessKey string
	// Code is the error that was returned, or "".
	Code string
	At   time.Time

	region string
}

func (c Call) isRead() bool { return strings.HasPrefix(c.Action, "Describe") }

// Calls returns the calls of the given actions, or all calls, oldest first.
func (s *Server) Calls(actions ...string) []Call {
	defer s.lock()()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c Call) bool {
		return len(actions) > 0 && !slices.Contains(actions, c.Action)
	})
}

// noInstance is the made-up ID with which the plugin tests its rights in a service that has no dry run.
const noInstance = "i-00000000000000000"

// Writes returns the calls that asked to change something for real.
func (s *Server) Writes() []Call {
	calls := s.Calls(
		"CreateFleet",
		"RunInstances",
		"CreateTags",
		"TerminateInstances",
		"CreateVolume",
		"AttachVolume",
		"ModifyVolume",
		"RegisterTargets",
		"DeregisterTargets",
		"UpdateAutoScalingGroup",
		"TerminateInstanceInAutoScalingGroup",
		"CreateOrUpdateTags",
		"CompleteLifecycleAction",
		"RecordLifecycleActionHeartbeat",
		"EnterStandby",
		"ExitStandby",
	)
	return slices.DeleteFunc(calls, func(c Call) bool {
		instanceID := cmp.Or(
			c.Params.Get("Targets.member.1.Id"),
			c.Params.Get("InstanceId"),
			c.Params.Get("InstanceIds.member.1"),
		)
		return c.DryRun || instanceID == noInstance
	})
}

// Busy returns the time spent on answering calls, for benchmarks to subtract.
func (s *Server) Busy() time.Duration {
	defer s.lock()()
	return s.busy
}

// ResetCalls empties the log of calls and zeroes Busy.
func (s *Server) ResetCalls() {
	defer s.lock()()
	s.calls, s.busy = nil, 0
}

// Types returns the instance types that a CreateFleet call offers, in order.
func (c Call) Types() []string {
	overrides := form(c.Params).structs("LaunchTemplateConfigs")[0].structs("Overrides")
	return lo.Map(overrides, func(o form, _ int) string { return o.get("InstanceType") })
}
