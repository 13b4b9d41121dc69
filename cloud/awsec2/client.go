// Package awsec2 reads and changes EC2 through the AWS SDK, in the terms of
// package cloud. Every error from a call wraps a *cloud.Error, and starts with
// the IAM action that failed.
package awsec2

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/samber/lo"
	"golang.org/x/time/rate"

	"aws-ec2/cloud"
)

const (
	fallbackRegion = "us-east-1"
	// callTimeout bounds one call with its retries. The SDK sets no bound itself.
	callTimeout = 30 * time.Second
	// pageSize and maxFilterValues are the most that EC2 accepts.
	pageSize        = 1000
	maxFilterValues = 200
	// batchSize is half of what one write may name, as AWS advises smaller batches.
	batchSize = 500
)

// Config says where to connect and as whom. Every field is optional.
type Config struct {
	Region string
	// With no keys, the SDK's default chain finds credentials.
	AccessKeyID, SecretAccessKey, SessionToken string
	// RoleARN is a role to assume with those credentials.
	RoleARN string
}

// Client is EC2 in one region. It is safe for concurrent use.
type Client struct {
	api     *api
	region  string
	tagging *rate.Limiter
}

// New makes a Client without using the network.
func New(ctx context.Context, c Config) (*Client, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(c.Region),
		config.WithDefaultRegion(fallbackRegion),
		config.WithAPIOptions([]func(*middleware.Stack) error{addDeadline}),
	}
	if c.AccessKeyID != "" || c.SecretAccessKey != "" {
		keys := credentials.NewStaticCredentialsProvider(c.AccessKeyID, c.SecretAccessKey, c.SessionToken)
		options = append(options, config.WithCredentialsProvider(keys))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, fmt.Errorf("loading the AWS SDK's settings: %w", &cloud.Error{Class: cloud.Configuration, Message: err.Error()})
	}
	if c.RoleARN != "" {
		role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(loaded), c.RoleARN, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = "nomad-autoscaler"
		})
		loaded.Credentials = aws.NewCredentialsCache(role, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute })
	}
	loaded.Credentials = classifiedCredentials{loaded.Credentials}
	return &Client{api: newAPI(ec2.NewFromConfig(loaded, plainBodies)), region: loaded.Region, tagging: rate.NewLimiter(tagRate, tagBurst)}, nil
}

// Region is the region that the Client acts in.
func (c *Client) Region() string { return c.region }

func addDeadline(stack *middleware.Stack) error {
	bound := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (
		middleware.InitializeOutput, middleware.Metadata, error,
	) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return next.HandleInitialize(ctx, in)
	}
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Deadline", bound), middleware.Before)
}

// plainBodies hides the WriteTo method of request bodies. The SDK closes a body
// as the reply begins, after which that method fails; if net/http has yet to check
// the body for excess bytes, it then drops the connection in mid-reply.
func plainBodies(o *ec2.Options) {
	next := o.HTTPClient
	o.HTTPClient = smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
		if r.Body != nil {
			r.Body = struct{ io.ReadCloser }{r.Body}
		}
		return next.Do(r)
	})
}

// paginator is any of the SDK's paginators.
type paginator[Page any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*ec2.Options)) (Page, error)
}

func eachPage[Page any](ctx context.Context, pages paginator[Page], visit func(Page)) error {
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return wrap(err)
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
