// Package awspricing reads on-demand list prices through the AWS SDK. Every error from a call wraps a *cloud.Error.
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

var service = awsapi.Service{Prefix: "pricing", Classes: map[string]cloud.Class{"AccessDeniedException": cloud.Access}}

// endpoints are the regions that serve the API, by the first word of the region that is asked about.
var endpoints = map[string]string{"eu": "eu-central-1", "ap": "ap-south-1", "cn": "cn-northwest-1"}

// unpriced begin the regions of the partitions that those endpoints do not serve.
var unpriced = []string{"us-gov-", "us-iso", "eu-isoe-", "eusc-"}

// Client is the prices of one region. It is safe for concurrent use.
type Client struct {
	products getProducts
	region   string
}

// getProducts is the one call that is made. Keeping no more lets the linker drop the others.
type getProducts func(context.Context, *pricing.GetProductsInput, ...func(*pricing.Options)) (*pricing.GetProductsOutput, error)

func (get getProducts) GetProducts(ctx context.Context, in *pricing.GetProductsInput, o ...func(*pricing.Options)) (*pricing.GetProductsOutput, error) {
	return get(ctx, in, o...)
}

// New makes a Client without using the network.
func New(s awsapi.Session) *Client {
	area, _, _ := strings.Cut(s.Region, "-")
	c := pricing.NewFromConfig(s.Config, func(o *pricing.Options) {
		o.Region, o.HTTPClient = cmp.Or(endpoints[area], "us-east-1"), awsapi.PlainBodies(o.HTTPClient)
	})
	return &Client{c.GetProducts, s.Region}
}

// Currency is that of all the region's prices.
func (c *Client) Currency() string {
	return lo.Ternary(strings.HasPrefix(c.region, "cn-"), "CNY", "USD")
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

// fewTypes is how many are asked about one by one. The whole list takes about ten large pages.
const fewTypes = 20

// OnDemand returns the types' hourly prices for Linux. It leaves out those that have none, and may hold others.
func (c *Client) OnDemand(ctx context.Context, instanceTypes []string) (map[string]float64, error) {
	prices := map[string]float64{}
	keep := func(p product) {
		name := p.Product.Attributes.InstanceType
		if price := p.perUnit(c.Currency()); price > prices[name] {
			prices[name] = price
		}
	}
	terms := map[string]string{
		"regionCode": c.region, "operatingSystem": "Linux", "preInstalledSw": "NA",
		"capacitystatus": "Used", "marketoption": "OnDemand", "tenancy": "Shared",
	}
	if len(instanceTypes) > fewTypes {
		return prices, c.eachProduct(ctx, terms, keep)
	}
	for _, terms["instanceType"] = range instanceTypes {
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

// eachProduct visits those that match the terms.
func (c *Client) eachProduct(ctx context.Context, terms map[string]string, visit func(product)) error {
	if slices.ContainsFunc(unpriced, func(prefix string) bool { return strings.HasPrefix(c.region, prefix) }) {
		return nil
	}
	filters := lo.MapToSlice(terms, func(field, value string) types.Filter {
		return types.Filter{Type: types.FilterTypeTermMatch, Field: &field, Value: &value}
	})
	for pages := pricing.NewGetProductsPaginator(c.products, &pricing.GetProductsInput{ServiceCode: aws.String("AmazonEC2"), Filters: filters}); pages.HasMorePages(); {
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

// perUnit passes over the zeros that some entries have beside the price.
func (p product) perUnit(currency string) (price float64) {
	for _, term := range p.Terms.OnDemand {
		for _, dimension := range term.PriceDimensions {
			listed, _ := strconv.ParseFloat(dimension.PricePerUnit[currency], 64)
			price = max(price, listed)
		}
	}
	return price
}
