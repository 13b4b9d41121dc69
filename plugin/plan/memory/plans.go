package memory

import (
	"cmp"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// plans is what the last plan, and the metric's last answer, leave for the next.
type plans struct {
	// servers are those of the cluster in which the sightings were made.
	servers   nomad.Servers
	at        time.Time
	count     int
	sightings roster.Sightings

	answer     *plan.Metric
	answeredAt time.Time
	metric     roster.MetricMemory
}

// planned keeps what a plan saw, for the next plan. It ignores a plan that is older than the last.
func (p plans) planned(e Planned) plans {
	if e.At.Before(p.at) {
		return p
	}
	before := p.sightingsIn(e.Plan.Servers)
	if e.Plan.Servers.Known() {
		p.servers = e.Plan.Servers
	}
	next := roster.Sightings{
		Orders:      e.Plan.Orders,
		ProtectedBy: map[string]nomad.Protections{},
		Samples:     e.Plan.Samples,
		Overpriced:  e.Plan.Overpriced,
		HadNode:     make(map[string]bool, len(e.Plan.Steps)),
		Nodeless:    map[string]time.Time{},
		Removing:    map[string]bool{},
		WasHeld:     map[string]bool{},
		Missing:     map[string]time.Time{},
		Disputed:    map[string]time.Time{},
		Suspected:   map[string]time.Time{},
		EverHealthy: map[roster.TargetID]bool{},
		JoinedHere:  before.JoinedHere,

		JoinedElsewhere: before.JoinedElsewhere,
	}
	if next.Overpriced == nil && !e.Plan.Goal.Upkeep {
		next.Overpriced = before.Overpriced
	}
	for _, failure := range e.Plan.FailedZones {
		next.Suspected[failure.Zone] = cmp.Or(before.Suspected[failure.Zone], e.At)
	}
	for _, s := range e.Plan.Steps {
		addSightings(&next, before, s, e.At)
	}
	p.at = e.At
	p.count = e.Plan.After
	p.sightings = next
	return p
}

// addSightings adds what a plan saw of one member.
func addSightings(next *roster.Sightings, before roster.Sightings, s *plan.Step, now time.Time) {
	id := s.ID()
	for _, t := range s.Targets {
		target := roster.TargetID{Group: t.Group.ARN, Instance: id}
		if t.State == cloud.TargetHealthy || before.EverHealthy[target] {
			next.EverHealthy[target] = true
		}
	}
	ownNode := s.Node != nil && s.Claim == roster.Owned
	next.HadNode[id] = before.HadNode[id] || ownNode
	next.JoinedHere = next.JoinedHere || ownNode
	// The time of a dispute is kept after the instance is claimed, since its tag may still name the other cluster.
	if s.Claim == roster.Disputed || s.Claim == roster.Owned && !before.Disputed[id].IsZero() {
		next.Disputed[id] = cmp.Or(before.Disputed[id], now)
	}
	if len(s.ProtectedBy) > 0 {
		next.ProtectedBy[id] = s.ProtectedBy
	}
	overwrittenByClient := s.Node != nil && s.Node.Drain.ByClient && before.Removing[id]
	if s.Step.Fate() != roster.Stays || overwrittenByClient {
		next.Removing[id] = true
	}
	if s.State == roster.Held {
		next.WasHeld[id] = true
	}
	if s.Node == nil {
		next.Nodeless[id] = cmp.Or(before.Nodeless[id], now)
	}
	if s.State == roster.Gone {
		next.Missing[id] = cmp.Or(before.Missing[id], now)
	}
}

// sightingsIn returns the sightings that hold in the cluster of these servers.
func (p plans) sightingsIn(servers nomad.Servers) roster.Sightings {
	sightings := p.sightings
	switch {
	case !servers.Known():
	case !p.servers.Known():
		// Nothing shows in which cluster the nodes were seen, so they prove nothing about this one.
		sightings.JoinedHere = false
		sightings.HadNode = nil
	case !servers.MatchesMark(p.servers.Mark()):
		// All that carries over from another cluster is which instances had a node there.
		return roster.Sightings{JoinedElsewhere: sightings.HadNode}
	}
	return sightings
}

func (p plans) measured(decided *plan.Plan, now time.Time) plans {
	p.sightings.Samples = decided.Samples
	p.answer = decided.Metric
	p.answeredAt = now
	p.metric = decided.Metric.Memory
	return p
}
