package placement

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
)

const (
	// refusalPause is how long what EC2 refused is not asked for at all.
	refusalPause = 30 * time.Second
	// RefusalLife is how long it is tried last.
	RefusalLife = 3 * time.Minute
)

// zoneOffers are the next things to ask for in a zone. Either may be nil.
type zoneOffers struct {
	// fresh is the first choice that nothing has refused lately.
	fresh *cloud.Launch
	// retry is the first choice that may be asked for again.
	retry *cloud.Launch
	// reclaiming is true if EC2 is taking back all that fresh asks for.
	reclaiming bool
}

// liveRefusals returns those that still count. Throttling says nothing of what was
// asked for, so it counts only in the pass that met it.
func liveRefusals(r *roster.Roster, source cloud.Source, history roster.History) []roster.Refusal {
	all := slices.Clone(r.Launches.Refusals)
	for _, i := range history.Deaths {
		if i.Death.Class == cloud.Capacity {
			offer := cloud.Offer{Zone: i.Zone, Subnet: i.Subnet, Type: i.Type, Market: i.Market}
			all = append(all, roster.Refusal{Refusal: cloud.Refuse(offer, *i.Death), At: i.Launched})
		}
	}
	return slices.DeleteFunc(all, func(refusal roster.Refusal) bool {
		return cmp.Or(refusal.Source, source) != source || refusal.At.Before(r.Began) && (refusal.Cause.Class == cloud.Throttle || !r.Within(refusal.At, RefusalLife))
	})
}

func (p *Placer) listOffers() map[string]zoneOffers {
	r := p.roster
	for _, refusal := range p.refusals {
		if p.lately = append(p.lately, refusal.Refusal); !refusal.At.Before(r.Began) || r.Within(refusal.At, refusalPause) {
			p.justNow = append(p.justNow, refusal.Refusal)
		}
	}
	return lo.SliceToMap(r.Zones, func(zone string) (string, zoneOffers) {
		return zone, p.offersIn(zone, p.menu.Markets(), Request{}.allows)
	})
}

func (p *Placer) offersIn(zone string, markets []cloud.Market, useful func(cloud.Offer) bool) zoneOffers {
	if p.roster.Backend.ChoosesLaunches && p.roster.FailedZones.Has(zone) {
		return zoneOffers{}
	}
	o := zoneOffers{fresh: p.firstOffer(zone, markets, useful, p.lately), retry: p.firstOffer(zone, markets, useful, p.justNow)}
	o.reclaiming = p.avoidReclaims(o.fresh)
	p.avoidReclaims(o.retry)
	return o
}

// avoidReclaims leaves out the types that EC2 is taking back in the launch's zone. If that
// would be all of them it leaves them in, and says so: a notice is no refusal.
func (p *Placer) avoidReclaims(l *cloud.Launch) (unavoidable bool) {
	if l == nil || l.Market != cloud.Spot {
		return false
	}
	r, others := p.roster, slices.Clone(l.Types)
	for _, notice := range r.Notices {
		if i, ok := r.Instance(notice.Instance); ok && notice.Imminent && i.Zone == l.Zone && (!i.State.Gone() || r.Within(notice.At, RefusalLife)) {
			others = slices.DeleteFunc(others, func(t string) bool { return t == i.Type || t == "" })
		}
	}
	if len(others) > 0 {
		l.Types = others
	}
	return len(others) == 0
}

// firstOffer falls back through types, then subnets, then markets.
func (p *Placer) firstOffer(zone string, markets []cloud.Market, useful func(cloud.Offer) bool, refused []cloud.Refusal) *cloud.Launch {
	for _, market := range markets {
		wanted := slices.DeleteFunc(p.menu.Types(), func(t string) bool {
			offer := cloud.Offer{Zone: zone, Type: t, Market: market}
			return !p.menu.Sells(offer) || !useful(offer)
		})
		for _, subnet := range p.roster.Subnets {
			if subnet.Zone != zone || subnet.Unusable != "" {
				continue
			}
			types := slices.DeleteFunc(slices.Clone(wanted), func(t string) bool {
				offer := cloud.Offer{Zone: zone, Subnet: subnet.ID, Type: t, Market: market}
				return slices.ContainsFunc(refused, func(r cloud.Refusal) bool { return r.Covers(offer) || p.sharesQuota(r, offer) })
			})
			if len(types) > 0 {
				return new(p.menu.Launch(subnet, market, types))
			}
		}
	}
	return nil
}

// sharesQuota reports whether the quota of vCPUs that refused one match would refuse another, which is no smaller.
// Asking for each of hundreds in turn would only run into EC2's rate limit.
func (p *Placer) sharesQuota(r cloud.Refusal, o cloud.Offer) bool {
	if r.Cause.Class != cloud.Quota || r.Scope.Market != o.Market || p.menu.Matches == nil {
		return false
	}
	types := p.menu.Terms.Catalog.Types
	return types[o.Type].VCPUs >= types[r.Scope.Type].VCPUs && cloud.QuotaOf(o.Type) == cloud.QuotaOf(r.Scope.Type)
}
