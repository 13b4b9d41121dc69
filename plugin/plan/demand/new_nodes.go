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

// useful tells whether a node of an offer would be of use.
type useful = func(cloud.Offer) bool

// addNodes gives new nodes to the work that is expected to fit one, and then sees to the rest.
func (p *planner) addNodes() {
	left := lo.Filter(p.lines, func(line *fit.Line, _ int) bool { return line.Len() > 0 })
	if len(left) > 0 && p.Pool.Fault != "" {
		p.Unknown = reason.CannotLaunch.Note("work waits, and what a new node would be is not known: %s", p.Pool.Fault)
		for _, line := range left {
			p.report.drop(line, reason.CannotLaunch.Note("%s", p.Pool.Fault))
		}
		return
	}
	tryWhatTypesHave(p, left)
	if p.contest != nil {
		p.contest.addNodes(p, left)
	} else {
		p.addNodesFor(left)
	}
	for _, line := range left {
		if line.Len() > 0 {
			p.report.drop(line, p.probeOrExplain(line))
		}
	}
	addMargin(p)
}

func (p *planner) addNodesFor(lines []*fit.Line) {
	for _, line := range lines {
		for more := !p.retrying(line); more && line.Len() > 0; {
			more = p.addNodeFor(line)
		}
	}
}

func (p *planner) fitting(line *fit.Line) useful {
	fits := func(offer cloud.Offer) bool { return p.queue.Fits(line, p.shapeOf(offer)) }
	if !line.WantsDevices() {
		return fits
	}
	// Nomad judges all nodes that are alike by the first that it looks at, and does not count a device's health as a
	// difference. So work may never be offered a sound node that is just like one whose device has failed.
	shadowed := map[cloud.Offer]bool{}
	for _, m := range p.Pool.Where(hasFailedDevice) {
		shadowed[m.Instance.Offer()] = true
	}
	unshadowed := func(offer cloud.Offer) bool { return !shadowed[offer] && fits(offer) }
	if slices.ContainsFunc(p.Pool.Zones, func(zone string) bool { return slices.ContainsFunc(p.offersIn(zone), unshadowed) }) {
		return unshadowed
	}
	return fits
}

func hasFailedDevice(m *roster.Member) bool {
	return m.State == roster.Serving && slices.ContainsFunc(m.Node.Devices, func(g nomad.DeviceGroup) bool { return len(g.Unhealthy) > 0 })
}

// choice is a new node: the one that can be launched, or else the one that would be.
type choice struct {
	Need
	zone   string
	market cloud.Market
	shape  *fit.Shape
}

// of returns the offer of another type in the choice's zone and market.
func (c choice) of(instanceType string) cloud.Offer {
	return cloud.Offer{Zone: c.zone, Type: instanceType, Market: c.market}
}

// atLimit reports whether a limit of the pool forbids the node. It is then no part of the count, so that the pool settles.
func (c choice) atLimit() bool { return c.Obstacle.Reason == reason.PoolLimit }

// choose takes the emptiest zone where a node is of use, and the first listed type that is.
func (p *planner) choose(test useful) (c choice, found bool) {
	zones := lo.Filter(p.Tally.EmptiestFirst(p.Pool.Zones), func(zone string, _ int) bool { return slices.ContainsFunc(p.offersIn(zone), test) })
	if len(zones) == 0 {
		return c, false
	}
	offer, _ := lo.Find(p.offersIn(zones[0]), test)
	request := placement.Request{Zones: zones, Tally: p.Tally, OnDemand: p.OnDemand, Budget: p.Budget, Urgent: true, Useful: test, AllTypes: true}
	c.Launch, c.Obstacle = p.narrow.Place(request)
	if c.Launch != nil {
		offer = c.Launch.Offer()
	}
	c.zone, c.market, c.shape = offer.Zone, offer.Market, p.shapeOf(offer)
	return c, true
}

// add fills the node. EC2 may then pick any of the launch's types that holds the same work.
func (p *planner) add(c choice, lead *fit.Line, why reason.Note) {
	filled, chosen := c.shape, lo.FromPtr(c.Launch).Types
	if lead != nil && c.shape.Best != nil && !p.queue.Fits(lead, c.shape) {
		filled = c.shape.Best
	}
	load := p.queue.FillNew(filled, lead)
	reported := p.report.addNode(load, c.shape.Type, c.Obstacle.Note)
	// A probe may be given no work, and is then of use only if it could turn out to run its line.
	mayTake := func(offer cloud.Offer) bool {
		return slices.Contains(load.Lines, lead) || slices.Contains(chosen, offer.Type)
	}
	c.Note = why
	if c.Launch != nil {
		settleTypes(p, c.Launch, func(offer cloud.Offer) bool { return p.queue.Holds(p.shapeOf(offer), load) && mayTake(offer) })
		p.coming = append(p.coming, c.shape)
		p.added = append(p.added, newNode{c.Launch, c.shape, load, lo.Ternary(why.Reason == reason.Probe, lead, nil), reported})
	}
	p.need(c.zone, load, c.Need)
}

// chooseFor prefers the types of the contest, if there is one.
func (p *planner) chooseFor(line *fit.Line) (c choice, found bool) {
	c, found = p.choose(p.contest.narrow(p.fitting(line)))
	if c.Launch == nil && p.contest != nil {
		return p.choose(p.fitting(line))
	}
	return c, found
}

func (p *planner) addNodeFor(line *fit.Line) bool {
	c, found := p.chooseFor(line)
	if !found {
		return false
	}
	if c.atLimit() {
		p.report.drop(line, c.Obstacle.Note)
		return false
	}
	// While EC2 refuses all that is known to do, a type of unknown size is worth a probe.
	if c.Launch == nil {
		if probe, _ := p.choose(p.promising(line)); probe.Launch != nil {
			return false
		}
	}
	p.add(cheapestIfAsked(p, c, line), line, waitingFor(line))
	return true
}
