package demand

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// offerTest reports whether a node of an offer would be of use.
type offerTest = func(cloud.Offer) bool

func anyOffer(cloud.Offer) bool { return true }

// choice is a new node. If the node cannot be launched, the Need has the obstacle, and the other fields describe
// the node that would have been launched.
type choice struct {
	Need
	zone   string
	market cloud.Market
	shape  *fit.Shape
}

// offerOf returns the offer of an instance type in the choice's zone and market.
func (c choice) offerOf(instanceType string) cloud.Offer {
	return cloud.Offer{Zone: c.zone, Type: instanceType, Market: c.market}
}

// atLimit reports whether max_vcpus or max_hourly_cost forbids the node. Such a node is left out of the count,
// so that the pool settles at its limit.
func (c choice) atLimit() bool { return c.Obstacle.Reason == reason.PoolLimit }

// choose takes the emptiest zone that has a useful offer, and the first useful type there.
// It finds nothing if no offer is useful.
func (p *planner) choose(useful offerTest) (c choice, found bool) {
	usefulZones := lo.Filter(p.Tally.EmptiestFirst(p.Pool.Zones), func(zone string, _ int) bool {
		return slices.ContainsFunc(p.offersByZone[zone], useful)
	})
	if len(usefulZones) == 0 {
		return choice{}, false
	}

	offer, _ := lo.Find(p.offersByZone[usefulZones[0]], useful)
	c.Launch, c.Obstacle = p.shortlist.Place(placement.Request{
		Zones:          usefulZones,
		Tally:          p.Tally,
		OnDemand:       p.OnDemand,
		Budget:         p.Budget,
		RetriesRefused: true,
		Useful:         useful,
		AllTypes:       true,
	})
	if c.Launch != nil {
		offer = c.Launch.Offer()
	}
	c.zone = offer.Zone
	c.market = offer.Market
	c.shape = p.shapeOf(offer)
	return c, true
}

// chooseFor chooses a node that the line fits. It prefers the types of the contest, if there is one.
func (p *planner) chooseFor(line *fit.Line) (c choice, found bool) {
	c, found = p.choose(p.contest.narrow(p.fitting(line)))
	if c.Launch == nil && p.contest != nil {
		return p.choose(p.fitting(line))
	}
	return c, found
}

// fitting returns the test of whether a new node of an offer would take the line's next allocation.
func (p *planner) fitting(line *fit.Line) offerTest {
	fits := func(offer cloud.Offer) bool { return p.queue.Fits(line, p.shapeOf(offer)) }
	if !line.WantsDevices() {
		return fits
	}

	// Nomad judges all nodes that are alike by the first that it looks at, and does not count a device's health as
	// a difference. So Nomad may never offer the work a sound node that is just like a node whose device has failed.
	// The offers of such nodes are avoided, unless no other offer fits.
	hasFailed := map[cloud.Offer]bool{}
	for _, m := range p.Pool.Where(hasFailedDevice) {
		hasFailed[m.Instance.Offer()] = true
	}
	fitsAndHasNotFailed := func(offer cloud.Offer) bool { return !hasFailed[offer] && fits(offer) }
	for _, zone := range p.Pool.Zones {
		if slices.ContainsFunc(p.offersByZone[zone], fitsAndHasNotFailed) {
			return fitsAndHasNotFailed
		}
	}
	return fits
}

func hasFailedDevice(m *roster.Member) bool {
	hasUnhealthy := func(devices nomad.DeviceGroup) bool { return len(devices.Unhealthy) > 0 }
	return m.State == roster.Serving && slices.ContainsFunc(m.Node.Devices, hasUnhealthy)
}
