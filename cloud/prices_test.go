package cloud

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWithoutPricesOnlyMarketsAndOneFamilysSizesCompare(t *testing.T) {
	onDemand := func(name string) Offer { return Offer{Zone: "a", Type: name, Market: OnDemand} }
	for _, c := range []struct {
		a, b Offer
		want float64
	}{
		{onDemand("m5.large"), onDemand("m5.4xlarge"), 1. / 8},
		{Offer{Type: "m5.metal", Market: Spot}, onDemand("m5.metal"), spotShare},
		{onDemand("c5.large"), onDemand("m5.xlarge"), 0},
		{onDemand("m5.large"), onDemand("m5.metal"), 0},
	} {
		ratio, known := Prices{Hourly: map[Offer]float64{{Type: "c5.large", Market: OnDemand}: 1}}.Ratio(c.a, c.b)
		assert.Equal(t, c.want > 0, known, c)
		assert.InDelta(t, c.want, ratio, 1e-9, c)
	}
}
