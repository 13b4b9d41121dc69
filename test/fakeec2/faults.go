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

// The buckets that are counted in instances rather than in requests.
const (
	bucketLaunched   = "instances launched"
	bucketTerminated = "instances terminated"
)

// bucketBalancerReads is shared by all of that service's Describe calls.
const bucketBalancerReads = "reads of load balancers"

// EnforceRateLimits turns on EC2's default token buckets, full.
func (s *Server) EnforceRateLimits() {
	defer s.lock()()
	s.buckets = map[string]*rate.Limiter{
		"CreateFleet":        rate.NewLimiter(5, 50),
		"RunInstances":       rate.NewLimiter(2, 5),
		"TerminateInstances": rate.NewLimiter(5, 100),
		"CreateTags":         rate.NewLimiter(10, 100),
		"CreateVolume":       rate.NewLimiter(5, 100),
		"AttachVolume":       rate.NewLimiter(5, 100),
		"ModifyVolume":       rate.NewLimiter(5, 50),
		bucketBalancerReads:  rate.NewLimiter(10, 40),
		bucketLaunched:       rate.NewLimiter(2, 1000),
		bucketTerminated:     rate.NewLimiter(20, 1000),
	}
}

func (s *Server) throttled(call Call) bool {
	if operations[call.Action].service == serviceELB && strings.HasPrefix(call.Action, "Describe") {
		return !s.draw(bucketBalancerReads, 1)
	}
	if s.buckets == nil || operations[call.Action].service != serviceEC2 {
		return false
	}
	bucket, refill, burst := call.Action, rate.Limit(20), 100
	if call.Action == "DescribeInstances" && !call.Params.Has("Filter.1.Name") && !call.Params.Has("MaxResults") {
		bucket, refill, burst = "unfiltered "+bucket, 10, 50
	}
	if s.buckets[bucket] == nil {
		s.buckets[bucket] = rate.NewLimiter(refill, burst)
	}
	return !s.draw(bucket, 1)
}

func (s *Server) draw(bucket string, tokens int) bool {
	return s.buckets == nil || s.buckets[bucket].AllowN(time.Now(), tokens)
}
