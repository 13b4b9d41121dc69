package placement

import (
	"cmp"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
)

// roundingError is by how much a sum of prices may pass a limit and still count as within it.
const roundingError = 1e-9

// limit is one bound on the size of a pool.
type limit struct {
	// key is the policy's key that sets the limit.
	key string
	// most returns the bound, which is 0 if the policy has none.
	most func(*roster.Roster) float64
	// usedBy returns how much of the limit one instance uses.
	usedBy func(*roster.Roster, cloud.Offer) (amount float64, known bool)
	// unit follows an amount in a message.
	unit string
	// whenUnknown ends a message. It says what is not known of a type, and what the plugin needs to know it.
	whenUnknown string
}

var limits = [...]limit{
	{
		key:  "max_vcpus",
		most: func(pool *roster.Roster) float64 { return float64(pool.Spec.MaxVCPUs) },
		usedBy: func(pool *roster.Roster, offer cloud.Offer) (float64, bool) {
			t, known := pool.TypeNamed(offer.Type)
			return float64(t.VCPUs), known
		},
		unit: "vCPUs",
		whenUnknown: "size is not known; that takes ec2:DescribeInstanceTypes, " +
			"and a type that the policy or the template names",
	},
	{
		key:         "max_hourly_cost",
		most:        func(pool *roster.Roster) float64 { return pool.Spec.MaxHourlyCost },
		usedBy:      func(pool *roster.Roster, offer cloud.Offer) (float64, bool) { return pool.Prices.Of(offer) },
		unit:        "an hour",
		whenUnknown: "price is not known; that takes pricing:GetProducts, and ec2:DescribeSpotPriceHistory for spot",
	},
}

// Budget is what max_vcpus and max_hourly_cost leave of a pool. The zero Budget allows anything.
type Budget struct {
	pool *roster.Roster
	// used is how much of each limit the pool uses.
	used [len(limits)]float64
	// unmeasured holds, for each limit, the offer of a member whose use of it is not known, or the zero offer.
	unmeasured [len(limits)]cloud.Offer
	// replaced is the offer of the instance that the next launch replaces, or the zero offer.
	replaced cloud.Offer
}

// BudgetOf returns what the pool's members leave. A slot counts as the largest of its instances, because
// a replacement may yet be undone. An instance that is being removed counts until it has ended.
func BudgetOf(pool *roster.Roster) Budget {
	if pool.Spec.MaxVCPUs == 0 && pool.Spec.MaxHourlyCost == 0 {
		return Budget{}
	}
	b := Budget{pool: pool}
	bySlot := lo.PartitionBy(pool.Members, func(m *roster.Member) *roster.Slot { return m.Slot })
	for _, members := range bySlot {
		var offers []cloud.Offer
		for _, m := range members {
			offers = append(offers, possibleOffers(pool, m.Instance)...)
		}
		b = b.plusLargest(offers)
	}
	return b
}

// possibleOffers returns an instance's own offer. An instance that stands for a launch which EC2 has not answered
// may be of any of that launch's types.
func possibleOffers(pool *roster.Roster, instance cloud.Instance) []cloud.Offer {
	for _, sent := range pool.Unsettled {
		if instance.State == cloud.Requested && instance.LaunchID() == sent.ID {
			return offersOf(sent.Launch)
		}
	}
	return []cloud.Offer{instance.Offer()}
}

func offersOf(launch cloud.Launch) []cloud.Offer {
	return lo.Map(launch.Types, func(instanceType string, _ int) cloud.Offer {
		return cloud.Offer{Zone: launch.Zone, Type: instanceType, Market: launch.Market}
	})
}

func (b Budget) limited() bool { return b.pool != nil }

// measured reports whether it is known how much of limits[i] the pool uses.
func (b Budget) measured(i int) bool { return b.unmeasured[i] == cloud.Offer{} }

// plusLargest counts one more instance, as the largest of the offers, in place of the instance that is replaced.
func (b Budget) plusLargest(offers []cloud.Offer) Budget {
	for i, l := range limits {
		largest := 0.0
		for _, offer := range offers {
			amount, known := l.usedBy(b.pool, offer)
			if !known {
				b.unmeasured[i] = offer
			}
			largest = max(largest, amount)
		}
		b.used[i] += largest - b.freed(l)
	}
	b.replaced = cloud.Offer{}
	return b
}

// freed returns how much of a limit the instance that is replaced uses.
func (b Budget) freed(l limit) float64 {
	amount, _ := l.usedBy(b.pool, b.replaced)
	return amount
}

// Replacing returns the budget for the successor of an instance.
func (b Budget) Replacing(old cloud.Instance) Budget {
	b.replaced = old.Offer()
	return b
}

// After returns the budget once one instance of a launch has started. It counts the largest of the launch's types,
// because EC2 may choose any of them. A successor counts as no smaller than the instance that it replaces.
func (b Budget) After(launch cloud.Launch) Budget {
	if !b.limited() {
		return b
	}
	offers := append(offersOf(launch), b.replaced)
	return b.plusLargest(lo.Compact(offers))
}

// Allows reports whether an instance of the offer keeps the pool within its limits.
func (b Budget) Allows(offer cloud.Offer) bool {
	_, forbidden := b.forbiddenBy(offer)
	return !forbidden
}

// forbiddenBy returns the index of the first limit that forbids an offer. No limit forbids a successor that is no
// larger than its old instance, so that a pool is still repaired after a limit has been lowered below its size.
func (b Budget) forbiddenBy(offer cloud.Offer) (index int, forbidden bool) {
	likeForLike := offer.Type == b.replaced.Type && offer.Market == b.replaced.Market && offer.Market != ""
	if !b.limited() || likeForLike {
		return 0, false
	}
	for i, l := range limits {
		most := l.most(b.pool)
		if most == 0 {
			continue
		}
		amount, known := l.usedBy(b.pool, offer)
		growth := amount - b.freed(l)
		fits := b.measured(i) && b.used[i]+growth <= most+roundingError
		if !known || (growth > roundingError && !fits) {
			return i, true
		}
	}
	return 0, false
}

// Objection says why an offer is not allowed, or returns the zero note.
func (b Budget) Objection(offer cloud.Offer) reason.Note {
	i, forbidden := b.forbiddenBy(offer)
	if !forbidden {
		return reason.Note{}
	}
	l := limits[i]
	amount, known := l.usedBy(b.pool, offer)
	if !known {
		return reason.PoolLimit.Note("%s is set, so no %s %s is launched while its %s",
			l.key, offer.Market, cmp.Or(offer.Type, "instance"), l.whenUnknown)
	}
	if !b.measured(i) {
		return reason.PoolLimit.Note("%s is set, and the pool has an instance (%s %s) whose %s",
			l.key, b.unmeasured[i].Market, b.unmeasured[i].Type, l.whenUnknown)
	}
	return reason.PoolLimit.Note("%s is %g, the pool takes %.6g %s, and one more %s would add %.6g; raise the limit",
		l.key, l.most(b.pool), b.used[i], l.unit, offer.Type, amount-b.freed(l))
}

// Usage is how much of one limit the pool uses.
type Usage struct {
	Key  string
	Used float64
	Most float64
}

// Usage returns the usage of each limit that is set. It leaves out a limit whose usage is not known.
func (b Budget) Usage() (all []Usage) {
	if !b.limited() {
		return nil
	}
	for i, l := range limits {
		most := l.most(b.pool)
		if most > 0 && b.measured(i) {
			all = append(all, Usage{Key: l.key, Used: b.used[i], Most: most})
		}
	}
	return all
}
