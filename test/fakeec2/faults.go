package fakeec2

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// Fault is something that goes wrong with calls.
type Fault struct {
	// Action limits the fault to one action; "" means every action.
	Action string
	// Skip is how many calls pass first. Times is how many then suffer the
	// fault; 0 means all of them.
	Skip, Times int

	// Code fails the call before it has any effect.
	Code, Message string
	// LoseReply breaks the connection after the call has had its effect.
	LoseReply bool
	// Delay holds the reply back after the call has had its effect.
	Delay time.Duration
	// Rewrite edits the XML of a successful reply. It must not call the Server.
	Rewrite func(xml string) string
	// Before and After run around the call's effect, while the caller waits.
	Before, After func(Call)
}

type faults struct {
	injected rules[Fault]
	denied   rules[string]
	// policy is nil while everything is allowed.
	policy []statement
	// buckets is nil while rate limits are off.
	buckets map[string]*rate.Limiter
}

// rules is a list from which each entry can be withdrawn.
type rules[T any] []*T

func (r *rules[T]) add(s *Server, rule T) (lift func()) {
	defer s.lock()()
	*r = append(*r, &rule)
	return func() {
		defer s.lock()()
		*r = slices.DeleteFunc(*r, func(other *T) bool { return other == &rule })
	}
}

// Inject adds a fault. A call suffers only the oldest fault that applies to it.
func (s *Server) Inject(fault Fault) (lift func()) { return s.injected.add(s, fault) }

func (s *Server) takeFault(action string) Fault {
	defer s.lock()()
	for i, fault := range s.injected {
		if fault.Action != "" && fault.Action != action {
			continue
		}
		if fault.Skip > 0 {
			fault.Skip--
			continue
		}
		if fault.Times == 1 {
			s.injected = slices.Delete(s.injected, i, i+1)
		}
		fault.Times--
		return *fault
	}
	return Fault{}
}

// Deny takes the permission for an action, such as "TerminateInstances", away.
func (s *Server) Deny(action string) (lift func()) { return s.denied.add(s, action) }

// authorize returns an error if Deny has taken the action away.
func (s *Server) authorize(action string) *apiError {
	if slices.ContainsFunc(s.denied, func(denied *string) bool { return *denied == action }) {
		return unauthorized(action)
	}
	return nil
}

func unauthorized(action string) *apiError {
	if strings.HasPrefix(action, "AssumeRole") {
		return fail("AccessDenied", "The caller is not authorized to perform: sts:%s", action)
	}
	if !strings.Contains(action, ":") {
		action = "ec2:" + action
	}
	return fail("UnauthorizedOperation", "You are not authorized to perform this operation. "+
		"The caller is not authorized to perform: %s. Encoded authorization failure message: %s",
		action, strings.Repeat("c3RhbmQtaW4", 60))
}
