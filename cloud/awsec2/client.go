// Package awsec2 reads and changes EC2 through the AWS SDK, in the terms of
// package cloud. Every error from a call wraps a *cloud.Error, and starts with
// the IAM action that failed.
//
// Of the plugin's packages it may import only cloud and cloud/awsapi.
package awsec2

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"
	"golang.org/x/time/rate"

	"aws-ec2/cloud/awsapi"
)

const (
	// pageSize and maxFilterValues are the most that EC2 accepts.
	pageSize        = 1000
	maxFilterValues = 200
	// batchSize is half of what one write may name, as AWS advises smaller batches.
	batchSize = 500
)

// Client is EC2 in one region. It is safe for concurrent use.
type Client struct {
	api    *api
	region string
	// tagging and describing pace the calls that are made once for each instance.
	tagging, describing *rate.Limiter
}

// New makes a Client without using the network.
func New(s awsapi.Session) *Client {
	client := ec2.NewFromConfig(s.Config, func(o *ec2.Options) { o.HTTPClient = awsapi.PlainBodies(o.HTTPClient) })
	return &Client{
		api:        newAPI(client),
		region:     s.Region,
		tagging:    rate.NewLimiter(tagRate, tagBurst),
		describing: rate.NewLimiter(describeRate, describeBurst),
	}
}

// Region is the region that the Client acts in.
func (c *Client) Region() string { return c.region }

// paginator is any of the SDK's paginators.
type paginator[Page any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*ec2.Options)) (Page, error)
}

// eachPage visits every page of a listing, and stops at the first error.
func eachPage[Page any](ctx context.Context, pages paginator[Page], visit func(Page)) error {
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return service.Wrap(err)
		}
		visit(page)
	}
	return nil
}

var wildcards = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)

// exactly returns a filter that takes its values as text, and not as patterns.
func exactly(name string, values ...string) []types.Filter {
	escaped := lo.Map(values, func(value string, _ int) string { return wildcards.Replace(value) })
	return []types.Filter{{Name: &name, Values: escaped}}
}
