package cloud

import (
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// spotShare is what spot is taken to cost of on-demand, where no price says.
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
	if o.Subnet = ""; o.Market == OnDemand {
		o.Zone = ""
	}
	price, known := p.Hourly[o]
	return price, known
}

// Ratio returns what a costs for each unit that b does. Without both prices, only the sizes
// of one family can be compared: they cost in proportion, and less as spot.
func (p Prices) Ratio(a, b Offer) (ratio float64, known bool) {
	ofA, knownA := p.Of(a)
	if ofB, knownB := p.Of(b); knownA && knownB {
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

// Likeliest returns the offer that EC2 is expected to take for a launch: the first, or the cheapest where it goes by price.
func (p Prices) Likeliest(l Launch) Offer {
	offers := lo.Map(l.Types, func(t string, _ int) Offer { return Offer{Zone: l.Zone, Type: t, Market: l.Market} })
	return lo.MinBy(offers, func(a, b Offer) bool {
		ratio, known := p.Ratio(a, b)
		return known && ratio < 1 && (l.LowestPrice || l.Market == Spot)
	})
}

// smallSizes are shares of an xlarge.
var smallSizes = map[string]float64{"nano": 1. / 32, "micro": 1. / 16, "small": 1. / 8, "medium": 1. / 4, "large": 1. / 2, "xlarge": 1}

// nominal reads a type's name. The size is 0 if that does not tell it, as for metal.
func nominal(instanceType string) (family string, size float64) {
	family, name, _ := strings.Cut(instanceType, ".")
	if n, err := strconv.Atoi(strings.TrimSuffix(name, "xlarge")); err == nil {
		return family, float64(n)
	}
	return family, smallSizes[name]
}
