package awselb

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// TargetGroup describes one target group. It asks for one at a time, because one unknown ARN fails a call for several.
func (c *Client) TargetGroup(ctx context.Context, arn string) (cloud.TargetGroup, error) {
	out, err := c.describeGroups(ctx, &elb.DescribeTargetGroupsInput{TargetGroupArns: []string{arn}})
	if err != nil && service.Cause(err).Code == codeValidation {
		const elsewhere = "it is in another account or region; name one of the pool's own"
		return cloud.TargetGroup{ARN: arn, Unusable: elsewhere}, nil
	}
	if err != nil {
		return cloud.TargetGroup{}, service.Wrap(err)
	}
	if len(out.TargetGroups) == 0 {
		cause := cloud.Error{Class: cloud.Unknown, Message: "the reply lacks the group"}
		return cloud.TargetGroup{}, service.Failed("DescribeTargetGroups", cause)
	}
	delay, err := c.deregistrationDelay(ctx, arn)
	if err != nil {
		return cloud.TargetGroup{}, err
	}

	found := out.TargetGroups[0]
	return cloud.TargetGroup{
		ARN:         arn,
		Port:        int(aws.ToInt32(found.Port)),
		Network:     aws.ToString(found.VpcId),
		Balancers:   found.LoadBalancerArns,
		Connections: found.Protocol != types.ProtocolEnumHttp && found.Protocol != types.ProtocolEnumHttps,
		Delay:       delay,
		Unusable:    whyUnusable(found),
	}, nil
}

// whyUnusable says why the plugin cannot register instances in a target group, or returns "".
func whyUnusable(targetGroup types.TargetGroup) string {
	protocol := string(targetGroup.Protocol)
	switch {
	case targetGroup.TargetType != types.TargetTypeEnumInstance:
		return fmt.Sprintf(`its target type is %q; make a group of type "instance"`, targetGroup.TargetType)
	case protocol == "QUIC" || protocol == "TCP_QUIC":
		return fmt.Sprintf("its protocol %s needs a server ID for each target; use another protocol", protocol)
	}
	return ""
}

// deregistrationDelay returns how long a target group's targets drain. If the reply does not say, it returns
// AWS's default.
func (c *Client) deregistrationDelay(ctx context.Context, arn string) (time.Duration, error) {
	out, err := c.describeAttributes(ctx, &elb.DescribeTargetGroupAttributesInput{TargetGroupArn: &arn})
	if err != nil {
		return 0, service.Wrap(err)
	}
	delay := cloud.DefaultDelay
	for _, attribute := range out.Attributes {
		if aws.ToString(attribute.Key) != "deregistration_delay.timeout_seconds" {
			continue
		}
		seconds, err := strconv.Atoi(aws.ToString(attribute.Value))
		if err == nil {
			delay = time.Duration(seconds) * time.Second
		}
	}
	return delay, nil
}

// Targets lists a target group's registered and draining targets, whichever pool they belong to.
func (c *Client) Targets(ctx context.Context, arn string) ([]cloud.Target, error) {
	out, err := c.describeHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: &arn})
	if err != nil {
		return nil, service.Wrap(err)
	}
	targets := make([]cloud.Target, 0, len(out.TargetHealthDescriptions))
	for _, description := range out.TargetHealthDescriptions {
		health := lo.FromPtr(description.TargetHealth)
		if health.Reason == types.TargetHealthReasonEnumNotRegistered {
			continue
		}
		target := lo.FromPtr(description.Target)
		targets = append(targets, cloud.Target{
			Instance: aws.ToString(target.Id),
			Port:     int(aws.ToInt32(target.Port)),
			State:    stateOf(description),
			Reason:   string(health.Reason),
		})
	}
	return targets, nil
}

// stateOf returns a target's state. A zonal shift takes traffic from a target and does not change its health,
// so the shift overrides every state but draining.
func stateOf(description types.TargetHealthDescription) cloud.TargetState {
	state := cloud.TargetState(lo.FromPtr(description.TargetHealth).State)
	override := lo.FromPtr(description.AdministrativeOverride).State
	shifted := override == types.TargetAdministrativeOverrideStateEnumZonalShiftActive ||
		override == types.TargetAdministrativeOverrideStateEnumZonalShiftDelegatedToDns
	if shifted && state != cloud.TargetDraining {
		return cloud.TargetShifted
	}
	return state
}

// Zones returns the zones in which any of a target group's load balancers is enabled.
func (c *Client) Zones(ctx context.Context, targetGroup cloud.TargetGroup) (zones []string, err error) {
	out, err := c.describeBalancers(ctx, &elb.DescribeLoadBalancersInput{LoadBalancerArns: targetGroup.Balancers})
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
