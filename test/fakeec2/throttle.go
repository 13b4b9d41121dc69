package fakeec2

import (
	"time"

	"golang.org/x/time/rate"
)

// The buckets that are counted in instances rather than in requests.
const (
	bucketLaunched   = "instances launched"
	bucketTerminated = "instances terminated"
)

// bucketBalancerReads is shared by all the Describe calls of Elastic Load Balancing.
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
	if operations[call.Action].service == serviceELB && call.isRead() {
		return !s.draw(bucketBalancerReads, 1)
	}
	if s.buckets == nil || operations[call.Action].service != serviceEC2 {
		return false
	}
	bucket := call.Action
	refill := rate.Limit(20)
	burst := 100
	if call.Action == "DescribeInstances" && !call.Params.Has("Filter.1.Name") && !call.Params.Has("MaxResults") {
		bucket = "unfiltered " + bucket
		refill = 10
		burst = 50
	}
	if s.buckets[bucket] == nil {
		s.buckets[bucket] = rate.NewLimiter(refill, burst)
	}
	return !s.draw(bucket, 1)
}

// draw takes tokens from a bucket, and reports whether it had enough.
func (s *Server) draw(bucket string, tokens int) bool {
	return s.buckets == nil || s.buckets[bucket].AllowN(time.Now(), tokens)
}
