// Package placement says where and what to launch, given what EC2 has refused, where instances do not join,
// and the pool's limits. How many instances to launch, and for which work, is for its callers to say.
//
// The package does no I/O and reads no clock. Of the planner's packages it may import roster, match and reason.
// It may also import spec, cloud, zones and words.
package placement

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
)

// Placer says what one pool would launch from one template version. Asking it changes nothing.
type Placer struct {
	pool    *roster.Roster
	menu    Menu
	history roster.History

	// refusals are those that still count.
	refusals []roster.Refusal
	// triedLast are the same refusals. What they cover is asked for only when nothing else is left.
	triedLast []cloud.Refusal
	// notTried are the newest of them. What they cover is not asked for at all.
	notTried []cloud.Refusal

	// defaults hold each zone's launches for a request that accepts any offer.
	defaults map[string]zoneLaunches
	// obstacle, if it is set, stops every launch.
	obstacle Obstacle
	// fallback launches the template version that serves, while instances of the policy's version fail to join.
	fallback *Placer
}

// Obstacle is why nothing can be launched.
type Obstacle struct {
	reason.Note
	// Deliberate is true if the plugin holds back, and false if EC2 or the policy is at fault.
	Deliberate bool
	// Warned is true if Warnings gives the same note.
	Warned bool
}

// New returns the placer for the policy's template version.
func New(pool *roster.Roster) *Placer {
	p := newPlacer(pool, pool.Template, pool.History)
	failing := pool.FailingVersion
	if failing != nil && failing.Read && pool.Spec.ReplaceDrifted {
		older := newPlacer(pool, failing.Serving, failing.History)
		if older.launchable() {
			p.fallback = older
		}
	}
	return p
}

// ForVersion returns a placer that launches another template version than the policy's.
func ForVersion(pool *roster.Roster, template cloud.Template) *Placer {
	return newPlacer(pool, template, roster.HistoryOf(pool, template))
}

func newPlacer(pool *roster.Roster, template cloud.Template, history roster.History) *Placer {
	p := &Placer{
		pool:     pool,
		menu:     NewMenu(pool.Spec, template, pool.Zones, pool.Catalog, pool.Prices),
		history:  history,
		refusals: liveRefusals(pool, template.Source, history),
		defaults: make(map[string]zoneLaunches, len(pool.Zones)),
	}
	for _, refusal := range p.refusals {
		p.triedLast = append(p.triedLast, refusal.Refusal)
		if inThisPass(pool, refusal) || pool.Within(refusal.At, refusalPause) {
			p.notTried = append(p.notTried, refusal.Refusal)
		}
	}
	for _, zone := range pool.Zones {
		p.defaults[zone] = p.launchesIn(zone, p.menu.Markets(), anyOffer)
	}
	p.obstacle = obstacleToAll(p)
	return p
}

// launchable reports whether the template version can be launched, as far as its settings and EC2's answers tell.
func (p *Placer) launchable() bool {
	if p.cannotLaunch().Set() || len(p.menu.Template.PoolFaults) > 0 {
		return false
	}
	source := p.menu.Template.Source
	refused := slices.ContainsFunc(p.refusals, func(r roster.Refusal) bool { return r.Source == source })
	offered := slices.ContainsFunc(p.pool.Zones, func(zone string) bool { return p.defaults[zone].fresh != nil })
	return offered || !refused
}

// ForCapacity returns the placer for instances that the pool needs, which is the fallback if there is one.
// Instances that the pool could do without go on trying the policy's version.
func (p *Placer) ForCapacity() *Placer { return cmp.Or(p.fallback, p) }

// Menu returns what the placer may launch.
func (p *Placer) Menu() Menu { return p.menu }

// History returns how the instances of the placer's template version have fared.
func (p *Placer) History() roster.History { return p.history }

// Place returns the launch of one instance, or says why there is none.
func (p *Placer) Place(r Request) (*cloud.Launch, Obstacle) {
	if p.obstacle.Set() {
		return nil, p.obstacle
	}
	launch := p.find(r.withinBudget())
	if launch == nil {
		return nil, obstacleTo(p, r)
	}
	if r.AllTypes || p.menu.Matches == nil {
		return launch, Obstacle{}
	}
	return new(p.menu.TrimTypes(*launch, r.allows)), Obstacle{}
}

// find returns the best launch for a request, or nil. The zones where instances have failed to join come last.
func (p *Placer) find(r Request) *cloud.Launch {
	stalled, others := lo.FilterReject(r.Zones, func(zone string, _ int) bool { return p.stalled(zone, r.Replaces) })
	if launch := p.findIn(others, r); launch != nil {
		return launch
	}
	open := slices.DeleteFunc(stalled, func(zone string) bool { return p.closed(zone, r) })
	return p.findIn(open, r)
}

// findIn sorts the zones, and returns the first launch in them that EC2 has not refused lately.
// If there is none, an urgent request gets the first launch that may be asked for again.
func (p *Placer) findIn(zones []string, r Request) *cloud.Launch {
	slices.SortStableFunc(zones, func(a, b string) int {
		return cmp.Or(
			cmp.Compare(r.Tally[a], r.Tally[b]),
			roster.TrueFirst(!p.defaults[a].reclaiming, !p.defaults[b].reclaiming),
		)
	})
	var retry *cloud.Launch
	for _, zone := range zones {
		launches := p.launchesFor(r, zone)
		if launches.fresh != nil {
			return launches.fresh
		}
		if r.RetriesRefused && retry == nil {
			retry = launches.retry
		}
	}
	return retry
}

func (p *Placer) launchesFor(r Request, zone string) zoneLaunches {
	markets := p.marketsFor(r, zone)
	if r.Useful == nil && slices.Equal(markets, p.menu.Markets()) {
		return p.defaults[zone]
	}
	return p.launchesIn(zone, markets, r.allows)
}

// marketsFor returns the markets that a request may use in a zone, in order of preference.
func (p *Placer) marketsFor(r Request, zone string) []cloud.Market {
	switch {
	case r.Market != "":
		return p.menu.workable(r.Market)
	case p.FillsBase(r, zone):
		onDemandFirst := append([]cloud.Market{cloud.OnDemand}, p.menu.Markets()...)
		return p.menu.workable(onDemandFirst...)
	}
	return p.menu.Markets()
}

// FillsBase reports whether aws_on_demand_base calls for the request's instance to be on-demand in a zone.
func (p *Placer) FillsBase(r Request, zone string) bool {
	base := p.pool.Spec.OnDemandBase
	if base == 0 {
		return false
	}
	after := r.Tally.With(zone, 1)
	// A successor is on-demand whenever the pool is short of its base, even if that leaves the base uneven.
	if r.Replaces != "" && r.OnDemand.Total() < min(base, after.Total()) {
		return true
	}
	shortIfOnDemand := after.Shortfall(base, r.OnDemand.With(zone, 1)).Total()
	shortIfSpot := after.Shortfall(base, r.OnDemand).Total()
	return shortIfOnDemand < shortIfSpot
}

// HealthyZones returns the policy's zones in which nothing speaks against a launch.
func (p *Placer) HealthyZones() []string {
	return slices.DeleteFunc(slices.Clone(p.pool.Zones), func(zone string) bool {
		launches := p.defaults[zone]
		return launches.fresh == nil || launches.reclaiming || p.stalled(zone, "")
	})
}

// stalled reports whether an instance has failed to join in a zone. The instance with the given ID does not count.
func (p *Placer) stalled(zone, exceptID string) bool {
	return slices.ContainsFunc(p.history.Stalls[zone], func(i cloud.Instance) bool { return i.ID != exceptID })
}

// closed reports whether a zone gets no scale-out at all, because no instance joins there.
// The metric cannot see instances that do not join, and would go on asking for more.
func (p *Placer) closed(zone string, r Request) bool {
	return !r.AllowsClosedZones && p.history.NoneJoins(zone)
}
