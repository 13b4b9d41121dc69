package memory

import (
	"cmp"
	"time"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// plans is what the last plan, and the metric's last answer, leave for the next.
type plans struct {
	at        time.Time
	count     int
	sightings roster.Sightings

	answer     *plan.Metric
	answeredAt time.Time
	metric     roster.MetricMemory
}

// planned ignores a plan that is older than the last.
func (p plans) planned(e Planned) plans {
	if e.At.Before(p.at) {
		return p
	}
	before := p.sightings
	next := roster.Sightings{
		ProtectedBy: map[string]nomad.Protections{},
		Samples:     e.Plan.Samples,
		Overpriced:  e.Plan.Overpriced,
		HadNode:     make(map[string]bool, len(e.Plan.Steps)),
		Nodeless:    map[string]time.Time{},
		Removing:    map[string]bool{},
		WasHeld:     map[string]bool{},
		Missing:     map[string]time.Time{},
		Disputed:    map[string]time.Time{},
		JoinedHere:  before.JoinedHere,
	}
	if next.Overpriced == nil && !e.Plan.Goal.Upkeep {
		next.Overpriced = before.Overpriced
	}
	for _, s := range e.Plan.Steps {
		id := s.ID()
		ownNode := s.Node != nil && s.Claim == roster.Owned
		next.HadNode[id] = before.HadNode[id] || ownNode
		next.JoinedHere = next.JoinedHere || ownNode
		// The clock runs on once the instance is claimed, until its tag says so.
		if s.Claim == roster.Disputed || s.Claim == roster.Owned && !before.Disputed[id].IsZero() {
			next.Disputed[id] = cmp.Or(before.Disputed[id], e.At)
		}
		if len(s.ProtectedBy) > 0 {
			next.ProtectedBy[id] = s.ProtectedBy
		}
		if s.Step.Fate() != roster.Stays || before.Removing[id] && s.Node != nil && s.Node.Drain.ByClient {
			next.Removing[id] = true
		}
		if s.State == roster.Held {
			next.WasHeld[id] = true
		}
		if s.Node == nil {
			next.Nodeless[id] = cmp.Or(before.Nodeless[id], e.At)
		}
		if s.State == roster.Gone {
			next.Missing[id] = cmp.Or(before.Missing[id], e.At)
		}
	}
	p.at, p.count, p.sightings = e.At, e.Plan.After, next
	return p
}

func (p plans) measured(decided *plan.Plan, now time.Time) plans {
	p.sightings.Samples = decided.Samples
	p.answer, p.answeredAt, p.metric = decided.Metric, now, decided.Metric.Memory
	return p
}
