package fakeec2

import "cmp"

// Where selects launches. An empty field matches anything.
type Where struct{ Zone, Subnet, Type, Market string }

func (w Where) covers(offer Where) bool {
	return offer == Where{
		Zone:   cmp.Or(w.Zone, offer.Zone),
		Subnet: cmp.Or(w.Subnet, offer.Subnet),
		Type:   cmp.Or(w.Type, offer.Type),
		Market: cmp.Or(w.Market, offer.Market),
	}
}

const (
	codeSubnetFull = "InsufficientFreeAddressesInSubnet"
	subnetSize     = 16379
)

// limit refuses launches with a code once its allowance is used.
type limit struct {
	Where
	code      string
	allowance int
	// standing is true when the allowance is for live instances, so that a
	// termination frees some. Otherwise it is for further launches.
	standing bool
}

// bootFailure has the launches that it covers accepted, and then terminated while they are pending.
type bootFailure struct {
	Where
	reason Reason
}

// SetCapacity lets only that many more instances launch there.
func (s *Server) SetCapacity(where Where, instances int) (lift func()) {
	return s.limits.add(s, limit{where, "InsufficientInstanceCapacity", instances, false})
}

// SetQuota lets at most that many instances be live there, as a vCPU quota does.
func (s *Server) SetQuota(where Where, instances int) (lift func()) {
	code := "VcpuLimitExceeded"
	if where.Market == Spot {
		code = "MaxSpotInstanceCountExceeded"
	}
	return s.limits.add(s, limit{where, code, instances, true})
}

// SetAddresses lets at most that many instances be live in a subnet.
func (s *Server) SetAddresses(subnet string, instances int) (lift func()) {
	return s.limits.add(s, limit{Where{Subnet: subnet}, codeSubnetFull, instances, true})
}

// Refuse fails launches there with any code, inside a reply of status 200.
func (s *Server) Refuse(where Where, code string) (lift func()) {
	return s.limits.add(s, limit{Where: where, code: code})
}

// KillLaunches accepts launches there, and then terminates them while pending.
func (s *Server) KillLaunches(where Where, reason Reason) (lift func()) {
	return s.bootFailures.add(s, bootFailure{where, reason})
}

// left returns how many more instances a limit allows.
func (s *Server) left(l *limit) int {
	left := l.allowance
	for _, rec := range s.all {
		if l.standing && rec.Live() && l.covers(rec.where()) {
			left--
		}
	}
	return max(left, 0)
}

func (s *Server) freeAddresses(subnet string) int {
	free := subnetSize
	for _, l := range s.limits {
		if l.code == codeSubnetFull && l.Subnet == subnet {
			free = min(free, s.left(l))
		}
	}
	return free
}

// grant returns how many of the wanted instances may launch, and why no more.
func (s *Server) grant(offer Where, wanted int) (granted int, refusal *apiError) {
	granted = wanted
	for _, l := range s.limits {
		left := s.left(l)
		if l.covers(offer) && left < granted {
			granted = left
			refusal = fail(l.code, "Cannot launch more %s %s instances in %s.", offer.Market, offer.Type, offer.Zone)
		}
	}
	for i := range granted {
		if !s.draw(bucketLaunched, 1) {
			granted, refusal = i, errThrottled
			break
		}
	}
	for _, l := range s.limits {
		if !l.standing && l.covers(offer) {
			l.allowance -= granted
		}
	}
	return granted, refusal
}
