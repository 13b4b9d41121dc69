package observe

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

// Prices are read again after this long. So is one that could not be, after the shorter.
const onDemandLife, spotLife = 12 * time.Hour, 10 * time.Minute

// FollowPrices reads the prices that a pool has use for, and that are due. It waits for them at most
// as long as it is told to, and the reads go on after that.
func (o *Observer) FollowPrices(ctx context.Context, policy spec.Spec, seen roster.Observation, wait time.Duration) {
	live := lo.Filter(seen.Instances, func(i cloud.Instance, _ int) bool { return !i.State.Gone() && i.Market != "" })
	types := lo.Map(live, func(i cloud.Instance, _ int) string { return i.Type })
	menu := placement.NewMenu(policy, seen.Template, cloud.ZonesOf(seen.Subnets), seen.Catalog, cloud.Prices{})
	types = lo.Compact(lo.Union(types, menu.Types()))
	usesSpot := slices.Contains(policy.Markets, cloud.Spot) || slices.ContainsFunc(live, func(i cloud.Instance) bool { return i.Market == cloud.Spot })

	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	s := o.shared
	var reads conc.WaitGroup
	if usesSpot {
		reads.Go(func() { s.spotPrices.follow(ctx, s.tasks, types, s.readSpotPrices) })
	}
	if (policy.Consolidate || policy.MaxVCPUs > 0) && !policy.ByPattern() {
		reads.Go(func() { s.types.follow(ctx, s.tasks, types, s.readTypes) })
	}
	s.onDemandPrices.follow(ctx, s.tasks, types, s.readOnDemandPrices)
	reads.Wait()
}

func (s *Shared) prices() cloud.Prices {
	return cloud.Prices{Currency: lo.FromPtr(s.currency.Load()), Hourly: lo.Assign(s.spotPrices.known(), s.onDemandPrices.known())}
}

func (s *Shared) readSpotPrices(ctx context.Context, types []string) (map[cloud.Offer]float64, time.Duration, error) {
	prices, err := s.clients().Cloud.SpotPrices(ctx, types)
	if err != nil {
		s.warnOfPrices(err)
		return nil, spotLife, err
	}
	s.currency.Store(new(s.clients().Pricing.Currency()))
	return lo.OmitByValues(prices, []float64{0}), spotLife, nil
}

func (s *Shared) readOnDemandPrices(ctx context.Context, types []string) (map[cloud.Offer]float64, time.Duration, error) {
	pricing := s.clients().Pricing
	byType, err := pricing.OnDemand(ctx, types)
	prices := lo.MapKeys(byType, func(_ float64, t string) cloud.Offer { return cloud.Offer{Type: t, Market: cloud.OnDemand} })
	if err == nil || len(prices) > 0 {
		s.currency.Store(new(pricing.Currency()))
	}
	if err != nil {
		s.warnOfPrices(err)
		return prices, spotLife, err
	}
	return prices, onDemandLife, nil
}

func (s *Shared) warnOfPrices(err error) {
	if s.tasks.Life.Err() == nil {
		s.log.WarnOnce("", "cannot read prices, so only markets and the sizes of one family are compared; "+
			"allow pricing:GetProducts and ec2:DescribeSpotPriceHistory", "error", err)
	}
}
