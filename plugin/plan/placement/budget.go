package placement

import (
	"cmp"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
)

// slack forgives the rounding of a sum of prices.
const slack = 1e-9

// limit is one bound on the size of a pool.
type limit struct {
	key string
	// of returns the bound, which is 0 if the policy has none.
	of func(*roster.Roster) float64
	// takes returns what an instance uses of it.
	takes func(*roster.Roster, cloud.Offer) (amount float64, known bool)
	// unit follows an amount in a message. unknown says what is missing of a type, and how to get it.
	unit, unknown string
}

var limits = [...]limit{
	{
		key: "max_vcpus",
		of:  func(r *roster.Roster) float64 { return float64(r.Spec.MaxVCPUs) },
		takes: func(r *roster.Roster, o cloud.Offer) (float64, bool) {
			t, known := r.TypeNamed(o.Type)
			return float64(t.VCPUs), known
		},
		unit:    "vCPUs",
		unknown: "size is not known; that takes ec2:DescribeInstanceTypes, and a type that the policy or the template names",
	},
	{
		key:     "max_hourly_cost",
		of:      func(r *roster.Roster) float64 { return r.Spec.MaxHourlyCost },
		takes:   func(r *roster.Roster, o cloud.Offer) (float64, bool) { return r.Prices.Of(o) },
		unit:    "an hour",
		unknown: "price is not known; that takes pricing:GetProducts, and ec2:DescribeSpotPriceHistory for spot",
	},
}

// Budget is what max_vcpus and max_hourly_cost leave of a pool. The zero Budget allows anything.
type Budget struct {
	pool *roster.Roster
	used [len(limits)]float64
	// unmeasured is, for each limit, the offer of a member whose share is not known. It is zero if all are.
	unmeasured [len(limits)]cloud.Offer
	// replaced is the offer of the instance that the next launch takes the place of, or is zero.
	replaced cloud.Offer
}

// BudgetOf counts each slot as its largest instance, since a replacement may yet be undone.
// An instance that is being removed counts until it has ended.
func BudgetOf(pool *roster.Roster) Budget {
	if pool.Spec.MaxVCPUs == 0 && pool.Spec.MaxHourlyCost == 0 {
		return Budget{}
	}
	b := Budget{pool: pool}
	for _, slot := range lo.PartitionBy(pool.Members, func(m *roster.Member) *roster.Slot { return m.Slot }) {
		b = b.plusLargest(lo.FlatMap(slot, func(m *roster.Member, _ int) []cloud.Offer { return mayBe(pool, m.Instance) }))
	}
	return b
}

// mayBe returns an instance's offer. One that stands for a launch without an answer may be of any of its types.
func mayBe(pool *roster.Roster, i cloud.Instance) []cloud.Offer {
	for _, sent := range pool.Unsettled {
		if i.State == cloud.Requested && i.LaunchID() == sent.ID {
			return offersOf(sent.Launch)
		}
	}
	return []cloud.Offer{i.Offer()}
}

func offersOf(l cloud.Launch) []cloud.Offer {
	return lo.Map(l.Types, func(t string, _ int) cloud.Offer { return cloud.Offer{Zone: l.Zone, Type: t, Market: l.Market} })
}

func (b Budget) limited() bool { return b.pool != nil }

func (b Budget) plusLargest(offers []cloud.Offer) Budget {
	for i, l := range limits {
		largest := 0.0
		for _, o := range offers {
			amount, known := l.takes(b.pool, o)
			if !known {
				b.unmeasured[i] = o
			}
			largest = max(largest, amount)
		}
		b.used[i] += largest - b.freed(l)
	}
	b.replaced = cloud.Offer{}
	return b
}

func (b Budget) freed(l limit) float64 {
	amount, _ := l.takes(b.pool, b.replaced)
	return amount
}

// Replacing returns the budget for the successor of an instance.
func (b Budget) Replacing(old cloud.Instance) Budget {
	b.replaced = old.Offer()
	return b
}

// After returns the budget once one instance of a launch has started. EC2 may choose any of its types.
func (b Budget) After(l cloud.Launch) Budget {
	if !b.limited() {
		return b
	}
	return b.plusLargest(lo.Compact(append(offersOf(l), b.replaced)))
}

// Allows reports whether an instance of the offer keeps the pool within its limits.
func (b Budget) Allows(o cloud.Offer) bool { return b.passed(o) < 0 }

// passed returns the first limit that forbids an offer, or -1. A successor that is no
// larger than its old instance passes none, so that a pool beyond a lowered limit is still repaired.
func (b Budget) passed(o cloud.Offer) int {
	likeForLike := o.Type == b.replaced.Type && o.Market == b.replaced.Market && o.Market != ""
	for i, l := range limits {
		if !b.limited() || l.of(b.pool) == 0 {
			continue
		}
		amount, known := l.takes(b.pool, o)
		more := amount - b.freed(l)
		fits := b.unmeasured[i] == cloud.Offer{} && b.used[i]+more <= l.of(b.pool)+slack
		if !likeForLike && (!known || more > slack && !fits) {
			return i
		}
	}
	return -1
}

// Objection says why an offer is not allowed.
func (b Budget) Objection(o cloud.Offer) reason.Note {
	i := b.passed(o)
	if i < 0 {
		return reason.Note{}
	}
	l := limits[i]
	amount, known := l.takes(b.pool, o)
	switch unmeasured := b.unmeasured[i]; {
	case !known:
		return reason.PoolLimit.Note("%s is set, so no %s %s is launched while its %s", l.key, o.Market, cmp.Or(o.Type, "instance"), l.unknown)
	case unmeasured != cloud.Offer{}:
		return reason.PoolLimit.Note("%s is set, and the pool has an instance (%s %s) whose %s", l.key, unmeasured.Market, unmeasured.Type, l.unknown)
	}
	return reason.PoolLimit.Note("%s is %g, the pool takes %.6g %s, and one more %s would add %.6g; raise the limit",
		l.key, l.of(b.pool), b.used[i], l.unit, o.Type, amount-b.freed(l))
}

// Usage is how much of one limit the pool takes.
type Usage struct {
	Key        string
	Used, Most float64
}

// Usage returns that of each limit which is set, and of which it is known.
func (b Budget) Usage() (all []Usage) {
	for i, l := range limits {
		if b.limited() && l.of(b.pool) > 0 && b.unmeasured[i] == (cloud.Offer{}) {
			all = append(all, Usage{Key: l.key, Used: b.used[i], Most: l.of(b.pool)})
		}
	}
	return all
}
