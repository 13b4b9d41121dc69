// Package awspricing reads the list prices of on-demand instances and of EBS volumes from the Price List API,
// through the AWS SDK. It caches nothing. Every error from a call wraps a *cloud.Error.
//
// Of this project's packages it may import only cloud and cloud/awsapi.
package awspricing

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/pricing/types"
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsapi"
)

var service = awsapi.Service{
	Prefix:  "pricing",
	Classes: map[string]cloud.Class{"AccessDeniedException": cloud.Access},
}

// Only a few regions serve the Price List API. endpointRegions gives the one to ask, by the first word of the region
// whose prices are wanted. All other regions ask defaultEndpointRegion.
var endpointRegions = map[string]string{"eu": "eu-central-1", "ap": "ap-south-1", "cn": "cn-northwest-1"}

const defaultEndpointRegion = "us-east-1"

// unpricedPrefixes begin the names of the regions in partitions that those endpoints do not serve.
var unpricedPrefixes = []string{"us-gov-", "us-iso", "eu-isoe-", "eusc-"}

// Client reads the prices of one region. It is safe for concurrent use.
type Client struct {
	products getProducts
	region   string
}

// getProducts is the one method of the SDK's client that Client calls. Client holds only that method,
// so that the linker drops the others.
type getProducts func(
	context.Context, *pricing.GetProductsInput, ...func(*pricing.Options),
) (*pricing.GetProductsOutput, error)

// GetProducts lets the SDK's paginator use the function as a client.
func (get getProducts) GetProducts(
	ctx context.Context, in *pricing.GetProductsInput, options ...func(*pricing.Options),
) (*pricing.GetProductsOutput, error) {
	return get(ctx, in, options...)
}

// New makes a Client without using the network.
func New(s awsapi.Session) *Client {
	area, _, _ := strings.Cut(s.Region, "-")
	c := pricing.NewFromConfig(s.Config, func(o *pricing.Options) {
		o.Region = cmp.Or(endpointRegions[area], defaultEndpointRegion)
		o.HTTPClient = awsapi.PlainBodies(o.HTTPClient)
	})
	return &Client{products: c.GetProducts, region: s.Region}
}

// Currency returns the currency of all the region's prices.
func (c *Client) Currency() string {
	if strings.HasPrefix(c.region, "cn-") {
		return "CNY"
	}
	return "USD"
}

// fewTypes is the most instance types that are asked about one by one. For more, the region's whole list is read,
// which takes about ten large pages.
const fewTypes = 20

// OnDemand returns the hourly prices of instance types, for Linux. The result lacks the types that have no price,
// and may hold types that were not asked for.
func (c *Client) OnDemand(ctx context.Context, instanceTypes []string) (map[string]float64, error) {
	prices := map[string]float64{}
	keep := func(p product) {
		name := p.Product.Attributes.InstanceType
		price := p.perUnit(c.Currency())
		if price > prices[name] {
			prices[name] = price
		}
	}
	terms := map[string]string{
		"regionCode":      c.region,
		"operatingSystem": "Linux",
		"preInstalledSw":  "NA",
		"capacitystatus":  "Used",
		"marketoption":    "OnDemand",
		"tenancy":         "Shared",
	}
	if len(instanceTypes) > fewTypes {
		return prices, c.eachProduct(ctx, terms, keep)
	}
	for _, instanceType := range instanceTypes {
		terms["instanceType"] = instanceType
		if err := c.eachProduct(ctx, terms, keep); err != nil {
			return prices, err
		}
	}
	return prices, nil
}

// VolumePrice returns what a GiB of a volume type costs each month, or 0 if the type has no price.
// IOPS and throughput that are charged apart are not included.
func (c *Client) VolumePrice(ctx context.Context, volumeType string) (float64, error) {
	var price float64
	terms := map[string]string{"regionCode": c.region, "productFamily": "Storage", "volumeApiName": volumeType}
	err := c.eachProduct(ctx, terms, func(p product) { price = max(price, p.perUnit(c.Currency())) })
	return price, err
}

// eachProduct visits the entries of the price list whose fields have the values in terms.
// In a region without a price list, it visits none.
func (c *Client) eachProduct(ctx context.Context, terms map[string]string, visit func(product)) error {
	if slices.ContainsFunc(unpricedPrefixes, func(prefix string) bool { return strings.HasPrefix(c.region, prefix) }) {
		return nil
	}
	filters := lo.MapToSlice(terms, func(field, value string) types.Filter {
		return types.Filter{Type: types.FilterTypeTermMatch, Field: &field, Value: &value}
	})
	input := &pricing.GetProductsInput{ServiceCode: aws.String("AmazonEC2"), Filters: filters}
	pages := pricing.NewGetProductsPaginator(c.products, input)
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return service.Wrap(err)
		}
		for _, text := range page.PriceList {
			var p product
			if err := json.Unmarshal([]byte(text), &p); err != nil {
				return service.Failed("GetProducts", cloud.Error{Class: cloud.Unknown, Message: err.Error()})
			}
			visit(p)
		}
	}
	return nil
}

// product is the part of an entry of the price list that holds its prices.
type product struct {
	Product struct{ Attributes struct{ InstanceType string } }
	Terms   struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]struct{ PricePerUnit map[string]string }
		}
	}
}

// perUnit returns the entry's highest on-demand price, because some entries list a zero beside the real price.
func (p product) perUnit(currency string) (price float64) {
	for _, term := range p.Terms.OnDemand {
		for _, dimension := range term.PriceDimensions {
			listed, _ := strconv.ParseFloat(dimension.PricePerUnit[currency], 64)
			price = max(price, listed)
		}
	}
	return price
}
