package placement

import (
	"cmp"
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
)

const (
	// refusalPause is how long an offer that EC2 has refused is not asked for at all.
	refusalPause = 30 * time.Second
	// RefusalLife is how long an offer that EC2 has refused is tried last.
	RefusalLife = 3 * time.Minute
)

// liveRefusals returns the refusals that still count for a template version. An instance that EC2 launched, and then
// ended for lack of capacity, counts as a refusal too.
func liveRefusals(pool *roster.Roster, source cloud.Source, history roster.History) []roster.Refusal {
	all := slices.Clone(pool.Launches.Refusals)
	for _, i := range history.Deaths {
		if i.Death.Class == cloud.Capacity {
			offer := cloud.Offer{Zone: i.Zone, Subnet: i.Subnet, Type: i.Type, Market: i.Market}
			all = append(all, roster.Refusal{Refusal: cloud.Refuse(offer, *i.Death), At: i.Launched})
		}
	}
	return slices.DeleteFunc(all, func(refusal roster.Refusal) bool {
		// A refusal without a source applies to every template version.
		ofOtherVersion := cmp.Or(refusal.Source, source) != source
		return ofOtherVersion || expired(pool, refusal)
	})
}

func expired(pool *roster.Roster, refusal roster.Refusal) bool {
	if inThisPass(pool, refusal) {
		return false
	}
	// Throttling says nothing of what was asked for, so it counts only in the pass that met it.
	return refusal.Cause.Class == cloud.Throttle || !pool.Within(refusal.At, RefusalLife)
}

func inThisPass(pool *roster.Roster, refusal roster.Refusal) bool {
	return !refusal.At.Before(pool.Began)
}

// anyCovers reports whether any of the refusals applies to an offer.
func anyCovers(menu *Menu, refusals []cloud.Refusal, offer cloud.Offer) bool {
	return slices.ContainsFunc(refusals, func(refusal cloud.Refusal) bool {
		return refusal.Covers(offer) || sharesQuota(menu, refusal, offer)
	})
}

// sharesQuota reports whether the vCPU quota that refused one match would also refuse an offer, because the offer is
// under the same quota and no smaller. Asking for each of hundreds of matches would only run into EC2's rate limit.
func sharesQuota(menu *Menu, refusal cloud.Refusal, offer cloud.Offer) bool {
	refused := refusal.Scope
	if refusal.Cause.Class != cloud.Quota || refused.Market != offer.Market || menu.Matches == nil {
		return false
	}
	types := menu.Terms.Catalog.Types
	noSmaller := types[offer.Type].VCPUs >= types[refused.Type].VCPUs
	return noSmaller && cloud.QuotaOf(offer.Type) == cloud.QuotaOf(refused.Type)
}
