package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
)

// Cost is what a pool's running instances cost by the hour, at list prices.
type Cost struct {
	// Currency is "" if no price is known.
	Currency string     `json:"currency"`
	Now      []CostLine `json:"now"`
	// After is the cost once the plan's removals and replacements have ended.
	After []CostLine `json:"after"`
	// Consolidated is the cost once the swaps that wait for their turn have ended too.
	Consolidated []CostLine `json:"consolidated"`
}

// CostLine is the instances of one zone and market.
type CostLine struct {
	Zone      string `json:"zone"`
	Market    string `json:"capacity_type"`
	Instances int    `json:"instances"`
	// Hourly is nil unless all of their prices are known.
	Hourly *float64 `json:"hourly"`
}

// costOf returns nil where there is nothing to price, as in a group, whose markets are not known.
func costOf(p *plan.Plan) *Cost {
	var now, after, consolidated []cloud.Offer
	for _, m := range p.Steps {
		if m.State == roster.Foreign || m.State == roster.Gone || m.Instance.State.Halted() || m.Instance.Market == "" {
			continue
		}
		offer := m.Instance.Offer()
		now = append(now, offer)
		if !m.Remains() {
			continue
		}
		after = append(after, offer)
		if m.QueuedSwap != nil {
			offer = p.Prices.Likeliest(*m.QueuedSwap)
		}
		consolidated = append(consolidated, offer)
	}
	for _, l := range p.Launches {
		if l.Market != "" {
			launched := slices.Repeat([]cloud.Offer{p.Prices.Likeliest(l.Launch)}, l.Count)
			after = append(after, launched...)
			consolidated = append(consolidated, launched...)
		}
	}
	if len(now)+len(after) == 0 {
		return nil
	}
	return &Cost{
		Currency:     p.Prices.Currency,
		Now:          costLines(p.Prices, now),
		After:        costLines(p.Prices, after),
		Consolidated: costLines(p.Prices, consolidated),
	}
}

func costLines(prices cloud.Prices, offers []cloud.Offer) []CostLine {
	alike := lo.GroupBy(offers, func(o cloud.Offer) cloud.Offer { return cloud.Offer{Zone: o.Zone, Market: o.Market} })
	order := func(a, b cloud.Offer) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Market, b.Market))
	}
	return each(slices.SortedFunc(maps.Keys(alike), order), func(key cloud.Offer) CostLine {
		line := CostLine{Zone: key.Zone, Market: string(key.Market), Instances: len(alike[key])}
		known := lo.FilterMap(alike[key], func(o cloud.Offer, _ int) (float64, bool) { return prices.Of(o) })
		if len(known) == line.Instances {
			line.Hourly = new(math.Round(1e6*lo.Sum(known)) / 1e6)
		}
		return line
	})
}

func allPriced(lines []CostLine) bool {
	return lo.EveryBy(lines, func(l CostLine) bool { return l.Hourly != nil })
}

func total(lines []CostLine) float64 {
	return lo.SumBy(lines, func(l CostLine) float64 { return lo.FromPtr(l.Hourly) })
}

// byMarket counts instances as "2 on-demand, 3 spot".
func byMarket(lines []CostLine) string {
	counts := map[string]int{}
	for _, l := range lines {
		counts[l.Market] += l.Instances
	}
	parts := each(slices.Sorted(maps.Keys(counts)), func(market string) string {
		return fmt.Sprintf("%d %s", counts[market], market)
	})
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func (c *Cost) writeNow(out *page) {
	if c == nil || len(c.Now) == 0 {
		return
	}
	if !allPriced(c.Now) {
		out.gap()
		out.prose(plain, "", "Markets: "+byMarket(c.Now)+" (prices are not known)")
		return
	}
	title := fmt.Sprintf("Cost: %.3f %s an hour, at list prices", total(c.Now), c.Currency)
	writeSection(out, title, each(c.Now, func(l CostLine) row {
		return row{cells: []string{"  " + l.Zone, l.Market, strconv.Itoa(l.Instances), fmt.Sprintf("%.3f", *l.Hourly)}}
	}))
}

func (c *Cost) writeChange(out *page) {
	if c == nil {
		return
	}
	show := byMarket
	line := "Markets: " + change(show(c.Now), show(c.After))
	if allPriced(slices.Concat(c.Now, c.After, c.Consolidated)) {
		show = func(lines []CostLine) string { return fmt.Sprintf("%.3f", total(lines)) }
		line = fmt.Sprintf("Cost: %s %s an hour, at list prices", change(show(c.Now), show(c.After)), c.Currency)
	}
	end := show(c.Consolidated)
	if end != show(c.After) {
		line += fmt.Sprintf(", and %s once consolidation has ended", end)
	}
	out.prose(plain, "", line)
}

// change returns "from -> to", or just one of them if they are equal.
func change(from, to string) string { return strings.Join(lo.Uniq([]string{from, to}), " -> ") }
