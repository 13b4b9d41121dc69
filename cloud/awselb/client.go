// Package awselb reads and changes Elastic Load Balancing's target groups through the AWS SDK, in the terms of
// package cloud. It decides nothing and caches nothing. Every error from a call wraps a *cloud.Error.
//
// Of this project's packages it may import only cloud and cloud/awsapi.
package awselb

import (
	"context"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"golang.org/x/time/rate"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsapi"
)

// The error codes that the package tells apart.
const (
	codeInvalidTarget = "InvalidTarget"
	// codeTooManyGroups means that one instance is in too many target groups.
	codeTooManyGroups  = "TooManyRegistrationsForTargetId"
	codeTooManyTargets = "TooManyTargets"
	// codeValidation is the answer to a made-up instance ID, and to the ARN of another account or region.
	codeValidation = "ValidationError"
)

// AWS allows an account 10 reads a second, after a burst of 40. The plugin leaves some of those for other callers.
const (
	readsPerSecond = 8
	readBurst      = 30
)

var service = awsapi.Service{
	Prefix: "elasticloadbalancing",
	Classes: map[string]cloud.Class{
		codeInvalidTarget:  cloud.NotFound,
		codeTooManyTargets: cloud.Quota,
		codeTooManyGroups:  cloud.Quota,
	},
}

// call is one method of the SDK's client.
type call[In, Out any] func(context.Context, *In, ...func(*elb.Options)) (*Out, error)

// Client calls Elastic Load Balancing in one region. It is safe for concurrent use.
// It holds only those methods of the SDK's client that it calls, so that the linker drops the others.
type Client struct {
	describeGroups     call[elb.DescribeTargetGroupsInput, elb.DescribeTargetGroupsOutput]
	describeAttributes call[elb.DescribeTargetGroupAttributesInput, elb.DescribeTargetGroupAttributesOutput]
	describeHealth     call[elb.DescribeTargetHealthInput, elb.DescribeTargetHealthOutput]
	describeBalancers  call[elb.DescribeLoadBalancersInput, elb.DescribeLoadBalancersOutput]
	register           call[elb.RegisterTargetsInput, elb.RegisterTargetsOutput]
	deregister         call[elb.DeregisterTargetsInput, elb.DeregisterTargetsOutput]
}

// New makes a Client without using the network.
func New(s awsapi.Session) *Client {
	c := elb.NewFromConfig(s.Config, func(o *elb.Options) { o.HTTPClient = awsapi.PlainBodies(o.HTTPClient) })
	reads := rate.NewLimiter(readsPerSecond, readBurst)
	return &Client{
		describeGroups:     paced(reads, c.DescribeTargetGroups),
		describeAttributes: paced(reads, c.DescribeTargetGroupAttributes),
		describeHealth:     paced(reads, c.DescribeTargetHealth),
		describeBalancers:  paced(reads, c.DescribeLoadBalancers),
		register:           c.RegisterTargets,
		deregister:         c.DeregisterTargets,
	}
}

// paced makes a call wait for the limiter.
func paced[In, Out any](limiter *rate.Limiter, send call[In, Out]) call[In, Out] {
	return func(ctx context.Context, in *In, options ...func(*elb.Options)) (*Out, error) {
		if err := limiter.Wait(ctx); err != nil {
			return nil, err
		}
		return send(ctx, in, options...)
	}
}
