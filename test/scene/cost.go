package scene

import (
	"strconv"
	"strings"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
)

// setForCost has the verbs about prices.
func (s *Scene) setForCost(verb string, opts options) {
	snap := &s.Snapshot
	switch verb {
	case "prices": // prices TYPE=ON-DEMAND[/SPOT]...
		snap.Prices = cloud.Prices{Currency: "USD", Hourly: map[cloud.Offer]float64{}}
		number := func(text string) float64 {
			price, err := strconv.ParseFloat(text, 64)
			require.NoError(s.t, err)
			return price
		}
		for name, text := range opts {
			onDemand, spot, both := strings.Cut(text, "/")
			snap.Prices.Hourly[cloud.Offer{Type: name, Market: cloud.OnDemand}] = number(onDemand)
			for _, zone := range lo.Ternary(both, []string{"a", "b", "c"}, nil) {
				snap.Prices.Hourly[cloud.Offer{Zone: zone, Type: name, Market: cloud.Spot}] = number(spot)
			}
		}
	case "looked": // looked later=DURATION: upkeep looks at the pool, and time passes
		snap.Overpriced = plan.Decide(s.Spec(), snap, plan.Goal{Upkeep: true}).Overpriced
		snap.Now = snap.Now.Add(s.duration(opts["later"]))
	}
}
