package pool

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	"github.com/sourcegraph/conc"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

const (
	// Prices are read again after this long. So is one that could not be, after the shorter.
	onDemandLife, spotLife = 12 * time.Hour, 10 * time.Minute
	// priceWait is how long a command waits for them.
	priceWait = 5 * time.Second
)

// priceBook holds the prices that all pools have asked for. An old one stands until a new one comes.
type priceBook struct {
	spotFailing, onDemandFailing atomic.Bool

	mu sync.Mutex
	// prices is replaced and never changed, so snapshots share it.
	prices cloud.Prices
	// next is when each type is to be read again, in each market.
	next map[cloud.Offer]time.Time
}

func (b *priceBook) known() cloud.Prices {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.prices
}

// claim returns the types that are due to be read in a market, and puts their next reading off.
func (b *priceBook) claim(market cloud.Market, types []string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	due := lo.Filter(types, func(t string, _ int) bool { return !time.Now().Before(b.next[cloud.Offer{Type: t, Market: market}]) })
	b.putOff(market, due, spotLife)
	return due
}

func (b *priceBook) putOff(market cloud.Market, types []string, by time.Duration) {
	if b.next == nil {
		b.next = map[cloud.Offer]time.Time{}
	}
	for _, t := range types {
		b.next[cloud.Offer{Type: t, Market: market}] = time.Now().Add(by)
	}
}

func (b *priceBook) store(currency string, read map[cloud.Offer]float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.prices = cloud.Prices{Currency: currency, Hourly: lo.Assign(b.prices.Hourly, lo.OmitByValues(read, []float64{0}))}
	for offer := range read {
		if offer.Market == cloud.OnDemand {
			b.putOff(offer.Market, []string{offer.Type}, onDemandLife)
		}
	}
}

// followPrices reads in the background the prices that a pool has use for, and that are due.
// The channel is closed when that is done.
func (s *Shared) followPrices(policy spec.Spec, seen *roster.Snapshot) <-chan struct{} {
	live := lo.Filter(seen.Instances, func(i cloud.Instance, _ int) bool { return !i.State.Gone() && i.Market != "" })
	types := lo.Uniq(append(lo.Map(live, func(i cloud.Instance, _ int) string { return i.Type }), policy.TypesFrom(seen.Template)...))
	onDemand, spot, done := s.prices.claim(cloud.OnDemand, types), []string(nil), make(chan struct{})
	if slices.Contains(policy.Markets, cloud.Spot) || slices.ContainsFunc(live, func(i cloud.Instance) bool { return i.Market == cloud.Spot }) {
		spot = s.prices.claim(cloud.Spot, types)
	}
	if len(onDemand)+len(spot) == 0 {
		close(done)
		return done
	}
	s.spawn(func() {
		defer close(done)
		var reads conc.WaitGroup
		defer reads.Wait()
		reads.Go(func() { s.readSpotPrices(spot) })
		reads.Go(func() { s.readOnDemandPrices(onDemand) })
		if policy.Consolidate {
			s.describeTypes(s.life, types)
		}
	})
	return done
}

func (s *Shared) readSpotPrices(types []string) {
	if len(types) == 0 {
		return
	}
	c := s.clients()
	read, err := c.Cloud.SpotPrices(s.life, types)
	s.prices.spotFailing.Store(err != nil)
	if s.warnOfPrices(err); err == nil {
		s.prices.store(c.Pricing.Currency(), read)
	}
}

func (s *Shared) readOnDemandPrices(types []string) {
	pricing := s.clients().Pricing
	for _, t := range types {
		price, err := pricing.OnDemand(s.life, t)
		s.prices.onDemandFailing.Store(err != nil)
		if s.warnOfPrices(err); err != nil {
			return
		}
		s.prices.store(pricing.Currency(), map[cloud.Offer]float64{{Type: t, Market: cloud.OnDemand}: price})
	}
}

func (s *Shared) warnOfPrices(err error) {
	if err != nil && s.life.Err() == nil {
		s.log.once(s.log.Warn, "", "cannot read prices, so only markets and the sizes of one family are compared; allow pricing:GetProducts and ec2:DescribeSpotPriceHistory", "error", err)
	}
}

// awaitPrices is for a command, which has no later look to use them in.
func (s *Shared) awaitPrices(ctx context.Context, policy spec.Spec, seen *roster.Snapshot) {
	select {
	case <-s.followPrices(policy, seen):
	case <-time.After(priceWait):
	case <-ctx.Done():
	}
}
