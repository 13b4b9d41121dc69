// Package awsapi is what the clients of AWS's services share: credentials, a deadline
// for each call, and errors in the terms of package cloud.
package awsapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"aws-ec2/cloud"
)

const (
	// callTimeout bounds one call with its retries. The SDK sets no bound itself.
	callTimeout = 30 * time.Second
)

// NoInstance is well formed, and no instance has it. It tests the right to a call that has no dry run.
const NoInstance = "i-00000000000000000"

// Config says where to connect and as whom. Every field is optional.
type Config struct {
	Region string
	// With no keys, the SDK's default chain finds credentials.
	AccessKeyID, SecretAccessKey, SessionToken string
	// RoleARN is a role to assume with those credentials.
	RoleARN string
	// InstanceRole takes the credentials of the instance that the plugin runs on, unless keys are given.
	InstanceRole bool
}

// Session is one region and one identity, from which each service's client is made.
type Session struct{ aws.Config }

// ErrNoRegion says that neither the config, the SDK's settings nor the metadata service names a region.
var ErrNoRegion = errors.New("no AWS region is set")

// Open uses no network, unless only the instance's metadata service can name the region.
func Open(ctx context.Context, c Config) (Session, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(c.Region),
		config.WithAPIOptions([]func(*middleware.Stack) error{addDeadline}),
	}
	if c.AccessKeyID != "" || c.SecretAccessKey != "" {
		keys := credentials.NewStaticCredentialsProvider(c.AccessKeyID, c.SecretAccessKey, c.SessionToken)
		options = append(options, config.WithCredentialsProvider(keys))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return Session{}, fmt.Errorf("loading the AWS SDK's settings: %w", &cloud.Error{Class: cloud.Configuration, Message: err.Error()})
	}
	if loaded.Region == "" {
		own, err := imds.NewFromConfig(loaded).GetRegion(ctx, nil)
		if err != nil {
			return Session{}, ErrNoRegion
		}
		loaded.Region = own.Region
	}
	if c.InstanceRole && c.AccessKeyID == "" {
		loaded.Credentials = aws.NewCredentialsCache(ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = imds.NewFromConfig(loaded) }))
	}
	if c.RoleARN != "" {
		role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(loaded), c.RoleARN, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = "nomad-autoscaler"
		})
		loaded.Credentials = aws.NewCredentialsCache(role, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute })
	}
	loaded.Credentials = classifiedCredentials{loaded.Credentials}
	return Session{loaded}, nil
}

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

// PlainBodies hides the WriteTo method of request bodies. The SDK closes a body
// as the reply begins, after which that method fails; if net/http has yet to check
// the body for excess bytes, it then drops the connection in mid-reply.
func PlainBodies(next aws.HTTPClient) aws.HTTPClient {
	return smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
		if r.Body != nil {
			r.Body = struct{ io.ReadCloser }{r.Body}
		}
		return next.Do(r)
	})
}

// classifiedCredentials marks a failure to get credentials as an access fault,
// which would otherwise read as a request that may have reached EC2.
type classifiedCredentials struct{ source aws.CredentialsProvider }

func (c classifiedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	found, err := c.source.Retrieve(ctx)
	if err != nil {
		return found, &cloud.Error{Class: cloud.Access, Message: "no AWS credentials: " + err.Error()}
	}
	return found, nil
}
