// Package placement says where and what to launch, given what EC2 has refused and
// where instances do not join.
package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/words"
	"aws-ec2/zones"
)

// Placer answers requests for one pool. Asking changes nothing.
type Placer struct {
	roster   *roster.Roster
	menu     Menu
	history  roster.History
	refusals []roster.Refusal
	// lately are those that are tried last, and justNow those that are not tried at all.
	lately, justNow []cloud.Refusal
	offers          map[string]zoneOffers
	// fault stops every launch.
	fault Obstacle
	// fallback launches the version that serves, while the policy's fails to join.
	fallback *Placer
}

// Request is where a new instance may go.
type Request struct {
	// Zones are in order of preference.
	Zones []string
	// Tally is what put them in that order. Among equals, one where EC2 is
	// taking spot capacity back comes last.
	Tally zones.Tally
	// OnDemand is its on-demand part. A zone that lacks some of aws_on_demand_base gets that market first.
	OnDemand zones.Tally
	// Market, if it is set, is the only one that will do.
	Market cloud.Market
	// Urgent lets it ask again for what was refused a little while ago.
	Urgent bool
	// Bounded lets it go where instances do not join. It is for launches whose
	// number no metric can drive up.
	Bounded bool
	// Replaces is an instance whose own failure to join is not held against its zone.
	Replaces string
	// Useful limits the launch to some offers, which have no subnet. Nil allows all.
	Useful func(cloud.Offer) bool
	// Budget is what the pool's limits leave.
	Budget Budget
	// AllTypes leaves it to the caller to bound the launch's types.
	AllTypes bool
}

func (r Request) allows(o cloud.Offer) bool { return r.Useful == nil || r.Useful(o) }

// Only returns the request with one more test of what is useful.
func (r Request) Only(test func(cloud.Offer) bool) Request {
	wider := r
	r.Useful = func(o cloud.Offer) bool { return wider.allows(o) && test(o) }
	return r
}

func (r Request) withinBudget() Request {
	if !r.Budget.limited() {
		return r
	}
	return r.Only(r.Budget.Allows)
}

// Obstacle is why nothing can be launched.
type Obstacle struct {
	reason.Note
	// Deliberate is true if the plugin holds back, and false if EC2 or the policy is at fault.
	Deliberate bool
	// Warned is true if Warnings says the same.
	Warned bool
}

// New returns the placer for a pool.
func New(r *roster.Roster) *Placer {
	p := newPlacer(r, r.Template, r.History)
	if r.FailingVersion != nil && r.FailingVersion.Read && r.Spec.ReplaceDrifted {
		if older := newPlacer(r, r.FailingVersion.Serving, r.FailingVersion.History); older.sound() {
			p.fallback = older
		}
	}
	return p
}

// ForVersion returns a placer that launches another template version than the policy's.
func ForVersion(r *roster.Roster, template cloud.Template) *Placer {
	return newPlacer(r, template, roster.HistoryOf(r, template))
}

func newPlacer(r *roster.Roster, template cloud.Template, history roster.History) *Placer {
	p := &Placer{roster: r, history: history, refusals: liveRefusals(r, template.Source, history)}
	p.menu = NewMenu(r.Spec, template, r.Zones, r.Catalog, r.Prices)
	p.offers, p.fault = p.listOffers(), Obstacle{Note: p.cannotLaunch(), Deliberate: r.TemplateSharesID, Warned: true}
	if until := r.Launches.IDs.TakenUntil; r.Now.Before(until) {
		why := reason.OtherCopy.Note("another copy of the plugin may just have launched, so this one waits until EC2 lists that, or until %s", words.Clock(until))
		p.fault = Obstacle{Note: why, Deliberate: true}
	}
	if dying, paused := history.Dying(); paused {
		p.fault = Obstacle{Note: dying, Deliberate: true, Warned: true}
	}
	return p
}

// sound reports whether the version can be launched, as far as its settings and EC2's answers tell.
func (p *Placer) sound() bool {
	refused := slices.ContainsFunc(p.refusals, func(r roster.Refusal) bool { return r.Source == p.menu.Template.Source })
	offered := slices.ContainsFunc(p.roster.Zones, func(zone string) bool { return p.offers[zone].fresh != nil })
	return !p.cannotLaunch().Set() && len(p.menu.Template.Traps) == 0 && (offered || !refused)
}

// ForCapacity returns the placer for instances that the pool needs. Those that it could
// do without go on trying the policy's version.
func (p *Placer) ForCapacity() *Placer { return cmp.Or(p.fallback, p) }

// Menu is what the placer may launch.
func (p *Placer) Menu() Menu { return p.menu }

// History is that of the version which the placer launches.
func (p *Placer) History() roster.History { return p.history }

// Place returns the launch of one instance, or says why there is none.
func (p *Placer) Place(r Request) (*cloud.Launch, Obstacle) {
	if p.fault.Set() {
		return nil, p.fault
	}
	launch := p.find(r.withinBudget())
	switch {
	case launch != nil && (r.AllTypes || p.menu.Matches == nil):
		return launch, Obstacle{}
	case launch != nil:
		return new(p.menu.Bound(*launch, r.allows)), Obstacle{}
	}
	if r.Budget.limited() {
		if beyond := p.find(r); beyond != nil {
			return nil, Obstacle{Note: r.Budget.Objection(beyond.Offer()), Deliberate: true}
		}
	}
	return nil, p.explain(r)
}

// find returns nil if no zone takes the request. Zones where instances do not join come last.
func (p *Placer) find(r Request) *cloud.Launch {
	offersIn := func(zone string) zoneOffers {
		markets := p.marketsFor(r, zone)
		if r.Useful == nil && slices.Equal(markets, p.menu.Markets()) {
			return p.offers[zone]
		}
		return p.offersIn(zone, markets, r.allows)
	}
	for _, stalled := range []bool{false, true} {
		zones := slices.DeleteFunc(slices.Clone(r.Zones), func(zone string) bool {
			return p.stalled(zone, r.Replaces) != stalled || stalled && p.closed(zone, r)
		})
		slices.SortStableFunc(zones, func(a, b string) int {
			return cmp.Or(cmp.Compare(r.Tally[a], r.Tally[b]), roster.TrueFirst(!p.offers[a].reclaiming, !p.offers[b].reclaiming))
		})
		for _, zone := range zones {
			if launch := offersIn(zone).fresh; launch != nil {
				return launch
			}
		}
		for _, zone := range zones {
			if launch := offersIn(zone).retry; launch != nil && r.Urgent {
				return launch
			}
		}
	}
	return nil
}

// FillsBase reports whether aws_on_demand_base calls for the request's instance in a zone.
func (p *Placer) FillsBase(r Request, zone string) bool {
	base := p.roster.Spec.OnDemandBase
	if base == 0 {
		return false
	}
	after := r.Tally.With(zone, 1)
	// A successor keeps what its old instance held, even where the base is not yet even.
	return r.Replaces != "" && r.OnDemand.Total() < min(base, after.Total()) || after.Shortfall(base, r.OnDemand.With(zone, 1)).Total() < after.Shortfall(base, r.OnDemand).Total()
}

func (p *Placer) marketsFor(r Request, zone string) []cloud.Market {
	switch {
	case r.Market != "":
		return p.menu.workable(r.Market)
	case p.FillsBase(r, zone):
		return p.menu.workable(append([]cloud.Market{cloud.OnDemand}, p.menu.Markets()...)...)
	}
	return p.menu.Markets()
}

// Healthy returns the policy's zones in which nothing speaks against a launch.
func (p *Placer) Healthy() []string {
	return slices.DeleteFunc(slices.Clone(p.roster.Zones), func(zone string) bool {
		return p.offers[zone].fresh == nil || p.offers[zone].reclaiming || p.stalled(zone, "")
	})
}

func (p *Placer) stalled(zone, except string) bool {
	return slices.ContainsFunc(p.history.Stalls[zone], func(i cloud.Instance) bool { return i.ID != except })
}

// closed reports whether a zone gets no scale-out at all. The metric cannot see
// instances that do not join, and would go on asking for more.
func (p *Placer) closed(zone string, r Request) bool {
	return !r.Bounded && p.history.NoneJoins(zone)
}

// explain says why none of the request's zones can take an instance.
func (p *Placer) explain(r Request) Obstacle {
	// Choices that failed with one code are named together, with the last of its messages.
	scopes, messages := map[string][]string{}, map[string]string{}
	for _, refusal := range p.refusals {
		if refusal.Scope.Zone == "" || slices.Contains(r.Zones, refusal.Scope.Zone) {
			code := cmp.Or(refusal.Cause.Code, refusal.Cause.Message)
			scopes[code], messages[code] = append(scopes[code], refusal.Scope.String()), refusal.Cause.Error()
		}
	}
	causes := lo.MapToSlice(scopes, func(code string, scopes []string) string {
		return strings.TrimPrefix(words.List(slices.Sorted(slices.Values(lo.Uniq(lo.Compact(scopes)))), ", ")+": ", ": ") + messages[code]
	})
	for _, subnet := range p.roster.Subnets {
		if subnet.Unusable != "" && slices.Contains(r.Zones, subnet.Zone) {
			causes = append(causes, subnet.ID+": "+subnet.Unusable)
		}
	}
	for _, failure := range p.roster.FailedZones {
		if slices.Equal(r.Zones, []string{failure.Zone}) {
			return Obstacle{Note: failure.Note(), Deliberate: true}
		}
		if slices.Contains(r.Zones, failure.Zone) {
			causes = append(causes, failure.Note().Detail)
		}
	}
	if len(causes) == 0 && p.menu.Matches != nil {
		causes = append(causes, "no type that matches and would do is sold in "+words.List(r.Zones, " or "))
	}
	causes = slices.Compact(slices.Sorted(slices.Values(causes)))
	if slices.ContainsFunc(r.Zones, func(zone string) bool { return p.closed(zone, r) }) {
		unjoined := p.roster.Where(func(m *roster.Member) bool { return m.State != roster.Booting && !m.Joined })
		note := reason.NotJoining.Note("instances from %s do not join (%s), so scale-out waits until one does, the version changes, or they are terminated",
			p.menu.Template.Title(), roster.IDs(unjoined))
		if slices.ContainsFunc(unjoined, func(m *roster.Member) bool { return m.Node != nil && m.Node.NeverEligible }) {
			causes = slices.Insert(causes, 0, "their nodes start ineligible, as with default_ineligible in the client's config")
		}
		note.Detail = words.List(append([]string{note.Detail}, causes...), "; ")
		return Obstacle{Note: note, Deliberate: true}
	}
	return Obstacle{Note: reason.LaunchRefused.Note("%s", words.List(causes, "; "))}
}
