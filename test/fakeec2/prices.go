package fakeec2

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

const (
	servicePricing = "pricing"
	// SpotShare is what spot costs of the price on demand.
	SpotShare = 0.4
)

// pricingRegions are the only ones that serve the price list.
var pricingRegions = []string{"us-east-1", "eu-central-1", "ap-south-1"}

// PriceOf returns a type's hourly price on demand, which is made up from its size.
func PriceOf(instanceType string) float64 {
	size := sizes[instanceType]
	return 0.04*float64(size.VCPUs) + 0.0025*float64(size.MemoryMB)/1024 + 0.3*float64(size.GPUs)
}

// servePricing answers GetProducts, which speaks JSON. A filter that is left out brings dearer products too.
func (s *Server) servePricing(w http.ResponseWriter, r *http.Request, call Call) {
	var request struct {
		Filters []struct{ Field, Value string }
	}
	_ = json.NewDecoder(r.Body).Decode(&request) // No filter then matches.
	call.Action, call.Params = "GetProducts", url.Values{}
	for _, f := range request.Filters {
		call.Params.Set(f.Field, f.Value)
	}
	select {
	case <-time.After(s.takeFault(call.Action).Delay):
	case <-r.Context().Done():
	}
	defer s.lock()()
	if s.allowElsewhere(servicePricing, call.Action, "*") != nil || !slices.Contains(pricingRegions, call.region) {
		call.Code = "AccessDeniedException"
	}
	s.calls = append(s.calls, call)
	if w.Header().Set("Content-Type", "application/x-amz-json-1.1"); call.Code != "" {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"__type": "AccessDeniedException", "Message": "The caller is not authorized to perform: pricing:GetProducts"}`)
		return
	}
	var prices []float64
	if price := PriceOf(call.Params.Get("instanceType")); price > 0 && call.Params.Get("regionCode") == s.Region() {
		prices = []float64{price, 0}
		for field, value := range map[string]string{"operatingSystem": "Linux", "preInstalledSw": "NA", "capacitystatus": "Used", "tenancy": "Shared", "marketoption": "OnDemand"} {
			if call.Params.Get(field) != value {
				prices = append(prices, 2*price)
			}
		}
	}
	_ = json.NewEncoder(w).Encode(map[string][]string{"PriceList": lo.Map(prices, func(price float64, _ int) string {
		return fmt.Sprintf(`{"terms": {"OnDemand": {"SKU.A": {"priceDimensions": {"SKU.A.B": {"unit": "Hrs", "pricePerUnit": {"USD": "%.10f"}}}}}}}`, price)
	})})
}

// describeSpotPrices lists an outdated price beside each that is in force.
func (s *Server) describeSpotPrices(f form) (markup, *apiError) {
	type entry struct {
		Where
		age time.Duration
	}
	var entries []entry
	for _, zone := range s.zones() {
		for _, name := range typeNames {
			entries = append(entries, entry{Where{Zone: zone, Type: name}, time.Hour}, entry{Where{Zone: zone, Type: name}, 9 * time.Hour})
		}
	}
	linux := slices.ContainsFunc(f.strings("ProductDescription"), func(d string) bool { return strings.HasPrefix(d, "Linux/UNIX") })
	return listing[entry]{
		set: "spotPriceHistorySet", items: entries,
		filters: map[string]func(entry) []string{"instance-type": func(e entry) []string { return []string{e.Type} }},
		render: func(e entry) markup {
			price := PriceOf(e.Type) * lo.Ternary(linux && e.age == time.Hour, SpotShare, 1)
			return join(field("instanceType", e.Type), field("availabilityZone", e.Zone), field("spotPrice", fmt.Sprintf("%.6f", price)), timestamp("timestamp", time.Now().Add(-e.age)))
		},
	}.reply(s, f)
}
