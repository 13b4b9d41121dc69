package sim

import (
	"context"
	"strconv"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// listPrices are by the hour, on demand.
var listPrices = map[string]float64{
	"c5.large":  0.085,
	"m5.large":  0.096,
	"m6i.large": 0.096,
	"m7i.large": 0.1008,
	"m5.xlarge": 0.192,
}

// addCostKeys gives a policy the keys about cost.
func (s *scenario) addCostKeys(d *dice) {
	s.policy["consolidate"] = strconv.FormatBool(d.chance(0.8))
	if d.chance(0.6) {
		s.policy["aws_capacity_types"] = "spot,on-demand"
		s.mishaps = append(s.mishaps, briefTrouble(soldOut("a", "spot"), soldOut("b", "spot"), soldOut("c", "spot")))
	}
	if d.chance(0.4) {
		s.policy["aws_on_demand_base"] = oneOf(d, "1", "2", "4")
	}
	if d.chance(0.5) {
		s.policy["aws_allocation_strategy"] = "lowest-price"
	}
	if s.ownMetric {
		s.policy["aws_instance_types"] = "m5.xlarge,m5.large,c5.large"
	}
}

// priceOf returns what an offer costs now. A spot price is 30 to 50 per cent of the list price. It moves every twenty
// minutes, in the calm too.
func (w *world) priceOf(o cloud.Offer) float64 {
	if o.Market == cloud.OnDemand {
		return listPrices[o.Type]
	}
	period := uint64(w.since(w.began) / (20 * time.Minute))
	if w.steadyPrices {
		period = 0
	}
	return listPrices[o.Type] * float64(30+newDice(w.seed, period, o.Zone, o.Type).below(21)) / 100
}

// readPrices is denied to an older role.
func (p *process) readPrices(ctx context.Context, op string, look func()) error {
	return p.read(ctx, call{op, "", ec2Down}, func(*dice) error {
		if p.olderRole {
			return errDenied
		}
		look()
		return nil
	})
}

func (e ec2API) SpotPrices(ctx context.Context, types []string) (map[cloud.Offer]float64, error) {
	prices := map[cloud.Offer]float64{}
	return prices, e.readPrices(ctx, "read spot prices", func() {
		for _, t := range types {
			for _, zone := range allZones {
				offer := cloud.Offer{Zone: zone, Type: t, Market: cloud.Spot}
				prices[offer] = e.priceOf(offer)
			}
		}
	})
}

// pricingAPI is the price list as cloud/awspricing shows it to one process.
type pricingAPI struct{ *process }

func (pricingAPI) Currency() string { return "USD" }

func (p pricingAPI) OnDemand(ctx context.Context, types []string) (prices map[string]float64, err error) {
	err = p.readPrices(ctx, "read prices", func() { prices = lo.PickByKeys(listPrices, types) })
	return prices, err
}
