package fakeec2

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
)

const (
	servicePricing = "pricing"
	pricePage      = 100
	// SpotShare is the spot price as a share of the on-demand price.
	SpotShare = 0.4
)

// pricingRegions are the only ones that serve the price list.
var pricingRegions = []string{"us-east-1", "eu-central-1", "ap-south-1"}

// PriceOf returns a type's hourly price on demand, which is made up from its size and its family.
func PriceOf(instanceType string) float64 {
	size := sizes[instanceType]
	return size.rate * (0.04*float64(size.VCPUs) + 0.0025*float64(size.MemoryMB)/1024 + 0.3*float64(size.GPUs))
}

// VolumePriceOf returns what a GiB of a volume type costs each month, or 0 for an unknown type.
func VolumePriceOf(volumeType string) float64 {
	prices := map[string]float64{
		"gp3":      0.08,
		"gp2":      0.10,
		"io1":      0.125,
		"io2":      0.125,
		"st1":      0.045,
		"sc1":      0.015,
		"standard": 0.05,
	}
	return prices[volumeType]
}

// servePricing answers GetProducts, which speaks JSON. A request that lacks a filter gets dearer products too.
func (s *Server) servePricing(w http.ResponseWriter, r *http.Request, call Call) {
	var request struct {
		Filters   []struct{ Field, Value string }
		NextToken string
	}
	_ = json.NewDecoder(r.Body).Decode(&request) // A malformed request has no filters, and gets no products.
	call.Action = "GetProducts"
	call.Params = url.Values{}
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
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	if call.Code != "" {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"__type": "AccessDeniedException", `+
			`"Message": "The caller is not authorized to perform: pricing:GetProducts"}`)
		return
	}
	var entries []string
	if call.Params.Get("regionCode") == s.Region() {
		entries = slices.Concat(instancePrices(call.Params), volumePrices(call.Params))
	}
	from, _ := strconv.Atoi(request.NextToken)
	reply := struct {
		PriceList []string
		NextToken string `json:",omitempty"`
	}{PriceList: lo.Slice(entries, from, from+pricePage)}
	if from+pricePage < len(entries) {
		reply.NextToken = strconv.Itoa(from + pricePage)
	}
	_ = json.NewEncoder(w).Encode(reply)
}

func instancePrices(filters url.Values) []string {
	if filters.Has("volumeApiName") {
		return nil
	}
	return lo.FlatMap(typeNames, func(name string, _ int) []string {
		if cmp.Or(filters.Get("instanceType"), name) != name {
			return nil
		}
		return pricesOfType(name, filters)
	})
}

func pricesOfType(name string, filters url.Values) []string {
	price := PriceOf(name)
	entries := []string{priceEntry(name, "Hrs", price), priceEntry(name, "Hrs", 0)}
	narrowest := map[string]string{
		"operatingSystem": "Linux",
		"preInstalledSw":  "NA",
		"capacitystatus":  "Used",
		"tenancy":         "Shared",
		"marketoption":    "OnDemand",
	}
	for field, value := range narrowest {
		if filters.Get(field) != value {
			entries = append(entries, priceEntry(name, "Hrs", 2*price))
		}
	}
	return entries
}

func volumePrices(filters url.Values) []string {
	price := VolumePriceOf(filters.Get("volumeApiName"))
	if price == 0 {
		return nil
	}
	entries := []string{priceEntry("", "GB-Mo", price)}
	if filters.Get("productFamily") != "Storage" {
		// Provisioned throughput is a product of the same volume type.
		entries = append(entries, priceEntry("", "GiBps-mo", 500*price))
	}
	return entries
}

func priceEntry(instanceType, unit string, price float64) string {
	const entry = `{"product": {"attributes": {"instanceType": %q}}, ` +
		`"terms": {"OnDemand": {"SKU.A": {"priceDimensions": ` +
		`{"SKU.A.B": {"unit": %q, "pricePerUnit": {"USD": "%.10f"}}}}}}}`
	return fmt.Sprintf(entry, instanceType, unit, price)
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
			if sizes[name].soldIn(zone) {
				offer := Where{Zone: zone, Type: name}
				entries = append(entries, entry{offer, time.Hour}, entry{offer, 9 * time.Hour})
			}
		}
	}
	linux := slices.ContainsFunc(f.strings("ProductDescription"), func(product string) bool {
		return strings.HasPrefix(product, "Linux/UNIX")
	})
	return listing[entry]{
		set:     "spotPriceHistorySet",
		items:   entries,
		filters: map[string]func(entry) []string{"instance-type": func(e entry) []string { return []string{e.Type} }},
		render: func(e entry) markup {
			price := PriceOf(e.Type) * lo.Ternary(linux && e.age == time.Hour, SpotShare, 1)
			return join(
				field("instanceType", e.Type),
				field("availabilityZone", e.Zone),
				field("spotPrice", fmt.Sprintf("%.6f", price)),
				timestamp("timestamp", time.Now().Add(-e.age)),
			)
		},
	}.reply(s, f)
}
