package cloud

import (
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// spotShare is the share of the on-demand price that spot is assumed to cost, where a price is missing.
const spotShare = 0.89

// Prices are list prices by the hour. Any may be missing.
type Prices struct {
	Currency string
	// Hourly is by type and market, and for spot by zone too.
	Hourly map[Offer]float64
}

// Offer returns how the instance was bought.
func (i Instance) Offer() Offer { return Offer{Zone: i.Zone, Type: i.Type, Market: i.Market} }

// Of returns an offer's price, if that is known.
func (p Prices) Of(o Offer) (float64, bool) {
	// No price depends on the subnet, and an on-demand price is the same in every zone.
	o.Subnet = ""
	if o.Market == OnDemand {
		o.Zone = ""
	}
	price, known := p.Hourly[o]
	return price, known
}

// Ratio returns the price of a divided by the price of b. If either price is missing, only types
// of one family can be compared: they cost in proportion to their size, and less as spot.
func (p Prices) Ratio(a, b Offer) (ratio float64, known bool) {
	ofA, knownA := p.Of(a)
	ofB, knownB := p.Of(b)
	if knownA && knownB {
		return ofA / ofB, true
	}
	familyA, sizeA := nominal(a.Type)
	familyB, sizeB := nominal(b.Type)
	switch {
	case a.Type == b.Type:
		ratio = 1
	case familyA == familyB && sizeA > 0 && sizeB > 0:
		ratio = sizeA / sizeB
	default:
		return 0, false
	}
	share := map[Market]float64{Spot: spotShare, OnDemand: 1}
	return ratio * share[a.Market] / share[b.Market], true
}

// Likeliest returns the offer that EC2 is expected to take for a launch.
// That is the cheapest if EC2 chooses by price, and otherwise the first.
func (p Prices) Likeliest(l Launch) Offer {
	offers := lo.Map(l.Types, func(t string, _ int) Offer { return Offer{Zone: l.Zone, Type: t, Market: l.Market} })
	return lo.MinBy(offers, func(a, b Offer) bool {
		ratio, known := p.Ratio(a, b)
		return known && ratio < 1 && (l.LowestPrice || l.Market == Spot)
	})
}

// smallSizes are the sizes up to xlarge, as shares of an xlarge.
var smallSizes = map[string]float64{
	"nano":   1. / 32,
	"micro":  1. / 16,
	"small":  1. / 8,
	"medium": 1. / 4,
	"large":  1. / 2,
	"xlarge": 1,
}

// nominal reads the family and the size, in xlarges, from a type's name.
// The size is 0 if the name does not tell it, as for metal.
func nominal(instanceType string) (family string, size float64) {
	family, name, _ := strings.Cut(instanceType, ".")
	n, err := strconv.Atoi(strings.TrimSuffix(name, "xlarge"))
	if err == nil {
		return family, float64(n)
	}
	return family, smallSizes[name]
}
