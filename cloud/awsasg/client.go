// Package awsasg reads and changes Auto Scaling groups through the AWS SDK, in the terms of
// package cloud. Every error from a call wraps a *cloud.Error.
package awsasg

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsapi"
)

// codeValidation is the service's one code for most refusals. Only its message tells them apart.
const codeValidation = "ValidationError"

var service = awsapi.Service{Prefix: "autoscaling", Classes: map[string]cloud.Class{
	// Nothing was done, and the call may be repeated later.
	"ScalingActivityInProgress": cloud.Throttle,
}}

type call[In, Out any] func(context.Context, *In, ...func(*asg.Options)) (*Out, error)

// Client is the groups of one region. It is safe for concurrent use. It holds only the SDK's
// calls that it makes, so that the linker drops the others.
type Client struct {
	describeGroups     call[asg.DescribeAutoScalingGroupsInput, asg.DescribeAutoScalingGroupsOutput]
	describeActivities call[asg.DescribeScalingActivitiesInput, asg.DescribeScalingActivitiesOutput]
	describeRefreshes  call[asg.DescribeInstanceRefreshesInput, asg.DescribeInstanceRefreshesOutput]
	describeHooks      call[asg.DescribeLifecycleHooksInput, asg.DescribeLifecycleHooksOutput]
	update             call[asg.UpdateAutoScalingGroupInput, asg.UpdateAutoScalingGroupOutput]
	terminate          call[asg.TerminateInstanceInAutoScalingGroupInput, asg.TerminateInstanceInAutoScalingGroupOutput]
	complete           call[asg.CompleteLifecycleActionInput, asg.CompleteLifecycleActionOutput]
}

// New makes a Client without using the network.
func New(s awsapi.Session) *Client {
	c := asg.NewFromConfig(s.Config, func(o *asg.Options) { o.HTTPClient = awsapi.PlainBodies(o.HTTPClient) })
	return &Client{
		c.DescribeAutoScalingGroups, c.DescribeScalingActivities, c.DescribeInstanceRefreshes, c.DescribeLifecycleHooks,
		c.UpdateAutoScalingGroup, c.TerminateInstanceInAutoScalingGroup, c.CompleteLifecycleAction,
	}
}

// once is for a write that rests on the read just before it. A repeat would not.
func once(o *asg.Options) { o.Retryer = aws.NopRetryer{} }

// SetDesired sets the desired capacity, with the call that the role of aws-asg allows.
func (c *Client) SetDesired(ctx context.Context, group string, desired int) error {
	_, err := c.update(ctx, &asg.UpdateAutoScalingGroupInput{AutoScalingGroupName: &group, DesiredCapacity: aws.Int32(int32(desired))}, once)
	return service.Wrap(err)
}

// Terminate ends a member, and takes one off the desired capacity. After an error of class
// Unknown it may have done so, and a repeat may take off another.
func (c *Client) Terminate(ctx context.Context, id string) error {
	_, err := c.terminate(ctx, &asg.TerminateInstanceInAutoScalingGroupInput{InstanceId: &id, ShouldDecrementDesiredCapacity: aws.Bool(true)}, once)
	if err == nil {
		return nil
	}
	cause := service.Cause(err)
	if says(err, "No managed instance found") {
		cause.Class = cloud.NotFound
	} else if cause.Code == codeValidation {
		cause.Class = cloud.Protected // The group's minimum, for one, is in the way.
	}
	return service.Failed("TerminateInstanceInAutoScalingGroup", cause)
}

// Complete lets a member's termination go on past a hook. One that has done so is no failure.
func (c *Client) Complete(ctx context.Context, group, hook, id string) error {
	_, err := c.complete(ctx, &asg.CompleteLifecycleActionInput{
		AutoScalingGroupName: &group, LifecycleHookName: &hook, InstanceId: &id, LifecycleActionResult: aws.String("CONTINUE"),
	})
	if err == nil || says(err, "No active Lifecycle Action") {
		return nil
	}
	return service.Wrap(err)
}

// CanComplete tests the right to Complete, which has no dry run.
func (c *Client) CanComplete(ctx context.Context, group, hook string) error {
	if err := c.Complete(ctx, group, hook, awsapi.NoInstance); err != nil && cloud.AsError(err).Code != codeValidation {
		return err
	}
	return nil
}

func says(err error, phrase string) bool {
	cause := service.Cause(err)
	return cause.Code == codeValidation && strings.Contains(cause.Message, phrase)
}
