package placement

import (
	"slices"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
)

// zoneLaunches are the next launches to ask for in a zone. Either launch may be nil.
type zoneLaunches struct {
	// fresh is the first launch that EC2 has not refused lately.
	fresh *cloud.Launch
	// retry is the first launch that may be asked for now, even if EC2 has refused it lately.
	retry *cloud.Launch
	// reclaiming is true if EC2 is reclaiming spot instances of every type that fresh asks for.
	reclaiming bool
}

func anyOffer(cloud.Offer) bool { return true }

func (p *Placer) launchesIn(zone string, markets []cloud.Market, useful func(cloud.Offer) bool) zoneLaunches {
	if p.pool.Backend.ChoosesLaunches && p.pool.FailedZones.Has(zone) {
		return zoneLaunches{}
	}
	launches := zoneLaunches{
		fresh: p.firstLaunch(zone, markets, useful, p.triedLast),
		retry: p.firstLaunch(zone, markets, useful, p.notTried),
	}
	launches.reclaiming = avoidReclaimedTypes(p.pool, launches.fresh)
	avoidReclaimedTypes(p.pool, launches.retry)
	return launches
}

// firstLaunch returns a launch in the first market and subnet that have any useful type which the refusals do not
// cover. The launch has all such types. It returns nil if no market and subnet have one.
func (p *Placer) firstLaunch(
	zone string, markets []cloud.Market, useful func(cloud.Offer) bool, refusals []cloud.Refusal,
) *cloud.Launch {
	for _, market := range markets {
		wanted := slices.DeleteFunc(p.menu.Types(), func(instanceType string) bool {
			offer := cloud.Offer{Zone: zone, Type: instanceType, Market: market}
			return !p.menu.Sells(offer) || !useful(offer)
		})
		for _, subnet := range p.pool.Subnets {
			if subnet.Zone != zone || subnet.Unusable != "" {
				continue
			}
			types := slices.DeleteFunc(slices.Clone(wanted), func(instanceType string) bool {
				offer := cloud.Offer{Zone: zone, Subnet: subnet.ID, Type: instanceType, Market: market}
				return anyCovers(&p.menu, refusals, offer)
			})
			if len(types) > 0 {
				return new(p.menu.Launch(subnet, market, types))
			}
		}
	}
	return nil
}

// avoidReclaimedTypes takes out of a spot launch the types that EC2 is reclaiming in the launch's zone. If no type
// would be left, it leaves the launch as it is and returns true, because a notice is not a refusal.
func avoidReclaimedTypes(pool *roster.Roster, launch *cloud.Launch) (unavoidable bool) {
	if launch == nil || launch.Market != cloud.Spot {
		return false
	}
	others := slices.Clone(launch.Types)
	for _, notice := range pool.Notices {
		instance, own := pool.Instance(notice.Instance)
		if !own || !notice.Imminent || instance.Zone != launch.Zone {
			continue
		}
		if instance.State.Gone() && !pool.Within(notice.At, RefusalLife) {
			continue
		}
		// An empty type leaves the choice to the template, which may choose the reclaimed type again.
		others = slices.DeleteFunc(others, func(t string) bool { return t == instance.Type || t == "" })
	}
	if len(others) == 0 {
		return true
	}
	launch.Types = others
	return false
}
