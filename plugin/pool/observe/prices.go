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

const (
	// onDemandLife and spotLife are how long a price stands before it is read again.
	onDemandLife = 12 * time.Hour
	spotLife     = 10 * time.Minute
	// priceRetry is how long after a failed read the prices are read again.
	priceRetry = 10 * time.Minute
)

// FollowPrices reads the prices that a pool has use for, and that are due.
// It returns after wait at the latest, and the reads then go on in the background.
func (o *Observer) FollowPrices(ctx context.Context, policy spec.Spec, seen roster.Observation, wait time.Duration) {
	live := lo.Filter(seen.Instances, func(i cloud.Instance, _ int) bool { return !i.State.Gone() && i.Market != "" })
	liveTypes := lo.Map(live, func(i cloud.Instance, _ int) string { return i.Type })
	menu := placement.NewMenu(policy, seen.Template, cloud.ZonesOf(seen.Subnets), seen.Catalog, cloud.Prices{})
	types := lo.Compact(lo.Union(liveTypes, menu.Types()))
	runsSpot := slices.ContainsFunc(live, func(i cloud.Instance) bool { return i.Market == cloud.Spot })
	usesSpot := runsSpot || slices.Contains(policy.Markets, cloud.Spot)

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
	return cloud.Prices{
		Currency: lo.FromPtr(s.currency.Load()),
		Hourly:   lo.Assign(s.spotPrices.known(), s.onDemandPrices.known()),
	}
}

func (s *Shared) readSpotPrices(ctx context.Context, types []string) (map[cloud.Offer]float64, time.Duration, error) {
	prices, err := s.clients().Cloud.SpotPrices(ctx, types)
	if err != nil {
		s.warnOfPrices(err)
		return nil, priceRetry, err
	}
	s.currency.Store(new(s.clients().Pricing.Currency()))
	return lo.OmitByValues(prices, []float64{0}), spotLife, nil
}

func (s *Shared) readOnDemandPrices(
	ctx context.Context, types []string,
) (map[cloud.Offer]float64, time.Duration, error) {
	pricing := s.clients().Pricing
	byType, err := pricing.OnDemand(ctx, types)
	prices := lo.MapKeys(byType, func(_ float64, instanceType string) cloud.Offer {
		return cloud.Offer{Type: instanceType, Market: cloud.OnDemand}
	})
	if err == nil || len(prices) > 0 {
		s.currency.Store(new(pricing.Currency()))
	}
	if err != nil {
		s.warnOfPrices(err)
		return prices, priceRetry, err
	}
	return prices, onDemandLife, nil
}

func (s *Shared) warnOfPrices(err error) {
	if s.tasks.Life.Err() == nil {
		s.log.WarnOnce("", "cannot read prices, so only markets and the sizes of one family are compared; "+
			"allow pricing:GetProducts and ec2:DescribeSpotPriceHistory", "error", err)
	}
}
