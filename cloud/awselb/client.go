// Package awselb reads and changes target groups through the AWS SDK, in the terms of
// package cloud. Every error from a call wraps a *cloud.Error.
package awselb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/samber/lo"
	"golang.org/x/time/rate"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsapi"
)

const (
	codeInvalidTarget  = "InvalidTarget"
	codeTooManyGroups  = "TooManyRegistrationsForTargetId"
	codeTooManyTargets = "TooManyTargets"
	// codeValidation is the answer to a made-up instance ID, and to the ARN of another account or region.
	codeValidation = "ValidationError"
	// AWS allows an account 10 reads a second, after a burst of 40. The plugin leaves some for others.
	readRate, readBurst = 8, 30
	// batchSize is what AWS's own controller sends at once. The API states no limit.
	batchSize = 200
)

var service = awsapi.Service{Prefix: "elasticloadbalancing", Classes: map[string]cloud.Class{
	codeInvalidTarget: cloud.NotFound, codeTooManyTargets: cloud.Quota, codeTooManyGroups: cloud.Quota,
}}

type call[In, Out any] func(context.Context, *In, ...func(*elb.Options)) (*Out, error)

// Client is the load balancers of one region. It is safe for concurrent use. It holds only the
// SDK's calls that it makes, so that the linker drops the others.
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
	reads := rate.NewLimiter(readRate, readBurst)
	return &Client{
		describeGroups:     paced(reads, c.DescribeTargetGroups),
		describeAttributes: paced(reads, c.DescribeTargetGroupAttributes),
		describeHealth:     paced(reads, c.DescribeTargetHealth),
		describeBalancers:  paced(reads, c.DescribeLoadBalancers),
		register:           c.RegisterTargets,
		deregister:         c.DeregisterTargets,
	}
}

func paced[In, Out any](limiter *rate.Limiter, send call[In, Out]) call[In, Out] {
	return func(ctx context.Context, in *In, options ...func(*elb.Options)) (*Out, error) {
		if err := limiter.Wait(ctx); err != nil {
			return nil, err
		}
		return send(ctx, in, options...)
	}
}

// TargetGroup describes one group, as an unknown one would fail a call for several.
func (c *Client) TargetGroup(ctx context.Context, arn string) (cloud.TargetGroup, error) {
	described, err := c.describeGroups(ctx, &elb.DescribeTargetGroupsInput{TargetGroupArns: []string{arn}})
	if err != nil && service.Cause(err).Code == codeValidation {
		return cloud.TargetGroup{ARN: arn, Unusable: "it is in another account or region; name one of the pool's own"}, nil
	}
	if err != nil {
		return cloud.TargetGroup{}, service.Wrap(err)
	}
	if len(described.TargetGroups) == 0 {
		return cloud.TargetGroup{}, service.Failed("DescribeTargetGroups", cloud.Error{Class: cloud.Unknown, Message: "the reply lacks the group"})
	}
	found := described.TargetGroups[0]
	group := cloud.TargetGroup{
		ARN: arn, Port: int(aws.ToInt32(found.Port)), Network: aws.ToString(found.VpcId), Balancers: found.LoadBalancerArns,
		Connections: found.Protocol != types.ProtocolEnumHttp && found.Protocol != types.ProtocolEnumHttps,
	}
	switch protocol := string(found.Protocol); {
	case found.TargetType != types.TargetTypeEnumInstance:
		group.Unusable = fmt.Sprintf(`its target type is %q; make a group of type "instance"`, found.TargetType)
	case protocol == "QUIC" || protocol == "TCP_QUIC":
		group.Unusable = fmt.Sprintf("its protocol %s needs a server ID for each target; use another protocol", protocol)
	}
	attributes, err := c.describeAttributes(ctx, &elb.DescribeTargetGroupAttributesInput{TargetGroupArn: &arn})
	if err != nil {
		return cloud.TargetGroup{}, service.Wrap(err)
	}
	group.Delay = cloud.DefaultDelay
	for _, attribute := range attributes.Attributes {
		if seconds, err := strconv.Atoi(aws.ToString(attribute.Value)); err == nil && aws.ToString(attribute.Key) == "deregistration_delay.timeout_seconds" {
			group.Delay = time.Duration(seconds) * time.Second
		}
	}
	return group, nil
}

// Targets lists those that are registered or draining, whoever owns them.
func (c *Client) Targets(ctx context.Context, arn string) ([]cloud.Target, error) {
	out, err := c.describeHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: &arn})
	if err != nil {
		return nil, service.Wrap(err)
	}
	return lo.FilterMap(out.TargetHealthDescriptions, func(d types.TargetHealthDescription, _ int) (cloud.Target, bool) {
		target, health := lo.FromPtr(d.Target), lo.FromPtr(d.TargetHealth)
		return cloud.Target{
			Instance: aws.ToString(target.Id), Port: int(aws.ToInt32(target.Port)), State: stateOf(d), Reason: string(health.Reason),
		}, health.Reason != types.TargetHealthReasonEnumNotRegistered
	}), nil
}

// stateOf puts a zonal shift before the target's health, which the shift does not change.
func stateOf(d types.TargetHealthDescription) cloud.TargetState {
	state := cloud.TargetState(lo.FromPtr(d.TargetHealth).State)
	override := lo.FromPtr(d.AdministrativeOverride).State
	shifted := override == types.TargetAdministrativeOverrideStateEnumZonalShiftActive ||
		override == types.TargetAdministrativeOverrideStateEnumZonalShiftDelegatedToDns
	if shifted && state != cloud.TargetDraining {
		return cloud.TargetShifted
	}
	return state
}

// Zones returns those in which any of a group's load balancers is enabled.
func (c *Client) Zones(ctx context.Context, group cloud.TargetGroup) (zones []string, err error) {
	out, err := c.describeBalancers(ctx, &elb.DescribeLoadBalancersInput{LoadBalancerArns: group.Balancers})
	if err != nil {
		return nil, service.Wrap(err)
	}
	for _, balancer := range out.LoadBalancers {
		for _, zone := range balancer.AvailabilityZones {
			zones = append(zones, aws.ToString(zone.ZoneName))
		}
	}
	return zones, nil
}

// Register adds the targets to a group, and returns those that it could not add.
func (c *Client) Register(ctx context.Context, arn string, targets []cloud.Target) []cloud.Failure {
	return inBatches(targets, func(batch []types.TargetDescription) error {
		_, err := c.register(ctx, &elb.RegisterTargetsInput{TargetGroupArn: &arn, Targets: batch})
		return err
	})
}

// Deregister begins the targets' delay. An instance that AWS no longer knows is no failure.
func (c *Client) Deregister(ctx context.Context, arn string, targets []cloud.Target) []cloud.Failure {
	return slices.DeleteFunc(inBatches(targets, func(batch []types.TargetDescription) error {
		_, err := c.deregister(ctx, &elb.DeregisterTargetsInput{TargetGroupArn: &arn, Targets: batch})
		return err
	}), func(f cloud.Failure) bool { return namesNoInstance(f.Cause) })
}

// namesNoInstance accepts both codes: AWS documents the first, and has been seen to give the second.
func namesNoInstance(cause cloud.Error) bool {
	return cause.Code == codeInvalidTarget || cause.Code == codeValidation && strings.Contains(cause.Message, "'i-")
}

// CanChange tests the rights to register and deregister. Neither call has a dry run, so it names
// an instance that does not exist.
func (c *Client) CanChange(ctx context.Context, arn string) error {
	none := []cloud.Target{{Instance: awsapi.NoInstance}}
	refused := func(action string, failures []cloud.Failure) error {
		if len(failures) == 0 || failures[0].Cause.Code == codeInvalidTarget || failures[0].Cause.Code == codeValidation {
			return nil
		}
		return service.Failed(action, failures[0].Cause)
	}
	return errors.Join(refused("RegisterTargets", c.Register(ctx, arn, none)), refused("DeregisterTargets", c.Deregister(ctx, arn, none)))
}

// inBatches halves a batch that one of its targets has spoilt.
func inBatches(targets []cloud.Target, send func([]types.TargetDescription) error) (failures []cloud.Failure) {
	for batch := range slices.Chunk(targets, batchSize) {
		err := send(lo.Map(batch, func(t cloud.Target, _ int) types.TargetDescription {
			return types.TargetDescription{Id: &t.Instance, Port: lo.EmptyableToPtr(int32(t.Port))}
		}))
		if err == nil {
			continue
		}
		if cause, half := service.Cause(err), len(batch)/2; half > 0 && (namesNoInstance(cause) || cause.Code == codeTooManyGroups || cause.Code == codeTooManyTargets) {
			failures = slices.Concat(failures, inBatches(batch[:half], send), inBatches(batch[half:], send))
		} else {
			failures = append(failures, lo.Map(batch, func(t cloud.Target, _ int) cloud.Failure { return cloud.Failure{Instance: t.Instance, Cause: cause} })...)
		}
	}
	return failures
}
