package placement

import (
	"aws-ec2/cloud"
	"aws-ec2/zones"
)

// Request says where a new instance may go, and what it may be.
type Request struct {
	// Zones are in order of preference.
	Zones []string
	// Tally is the pool's count by zone. The emptiest zone is tried first. Among equally empty zones,
	// one where EC2 is reclaiming spot capacity comes last.
	Tally zones.Tally
	// OnDemand is the part of Tally that on-demand instances hold. A zone that lacks some of aws_on_demand_base
	// gets on-demand instances first.
	OnDemand zones.Tally
	// Market, if it is set, is the only market that will do.
	Market cloud.Market
	// RetriesRefused allows a launch that EC2 refused a little while ago, if no other launch is left.
	RetriesRefused bool
	// AllowsClosedZones allows the zones where no instance joins.
	// It is for launches whose number no metric can drive up.
	AllowsClosedZones bool
	// Replaces is the ID of the instance that the new one replaces. If that instance failed to join,
	// the failure is not held against its zone.
	Replaces string
	// Useful limits the launch to some offers. The offers that it is given have no subnet. Nil allows all.
	Useful func(cloud.Offer) bool
	// Budget is what the pool's limits leave.
	Budget Budget
	// AllTypes returns a launch with every useful type. The caller then has to call Menu.TrimTypes itself.
	AllTypes bool
}

func (r Request) allows(offer cloud.Offer) bool { return r.Useful == nil || r.Useful(offer) }

// Only returns the request with one more test of what is useful.
func (r Request) Only(test func(cloud.Offer) bool) Request {
	wider := r
	r.Useful = func(offer cloud.Offer) bool { return wider.allows(offer) && test(offer) }
	return r
}

func (r Request) withinBudget() Request {
	if !r.Budget.limited() {
		return r
	}
	return r.Only(r.Budget.Allows)
}
