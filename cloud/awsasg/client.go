// Package awsasg reads and changes Auto Scaling groups through the AWS SDK, in the terms of
// package cloud. Every error from a call wraps a *cloud.Error.
//
// Of the plugin's packages it may import only cloud and cloud/awsapi.
package awsasg

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsapi"
)

// codeValidation is the service's one code for most refusals. Only its message tells them apart.
const codeValidation = "ValidationError"

var service = awsapi.Service{Prefix: "autoscaling", Classes: map[string]cloud.Class{
	"ScalingActivityInProgress": cloud.Busy,
}}

type call[In, Out any] func(context.Context, *In, ...func(*asg.Options)) (*Out, error)

// Client reads and changes the groups of one region. It is safe for concurrent use.
// It holds only those calls of the SDK that it makes, so that the linker drops the others.
type Client struct {
	describeGroups     call[asg.DescribeAutoScalingGroupsInput, asg.DescribeAutoScalingGroupsOutput]
	describeActivities call[asg.DescribeScalingActivitiesInput, asg.DescribeScalingActivitiesOutput]
	describeRefreshes  call[asg.DescribeInstanceRefreshesInput, asg.DescribeInstanceRefreshesOutput]
	describeHooks      call[asg.DescribeLifecycleHooksInput, asg.DescribeLifecycleHooksOutput]
	update             call[asg.UpdateAutoScalingGroupInput, asg.UpdateAutoScalingGroupOutput]
	complete           call[asg.CompleteLifecycleActionInput, asg.CompleteLifecycleActionOutput]
	heartbeat          call[asg.RecordLifecycleActionHeartbeatInput, asg.RecordLifecycleActionHeartbeatOutput]
	enterStandby       call[asg.EnterStandbyInput, asg.EnterStandbyOutput]
	exitStandby        call[asg.ExitStandbyInput, asg.ExitStandbyOutput]
	tag                call[asg.CreateOrUpdateTagsInput, asg.CreateOrUpdateTagsOutput]

	terminate call[asg.TerminateInstanceInAutoScalingGroupInput, asg.TerminateInstanceInAutoScalingGroupOutput]
}

// New makes a Client without using the network.
func New(s awsapi.Session) *Client {
	c := asg.NewFromConfig(s.Config, func(o *asg.Options) { o.HTTPClient = awsapi.PlainBodies(o.HTTPClient) })
	return &Client{
		describeGroups:     c.DescribeAutoScalingGroups,
		describeActivities: c.DescribeScalingActivities,
		describeRefreshes:  c.DescribeInstanceRefreshes,
		describeHooks:      c.DescribeLifecycleHooks,
		update:             c.UpdateAutoScalingGroup,
		complete:           c.CompleteLifecycleAction,
		heartbeat:          c.RecordLifecycleActionHeartbeat,
		enterStandby:       c.EnterStandby,
		exitStandby:        c.ExitStandby,
		tag:                c.CreateOrUpdateTags,
		terminate:          c.TerminateInstanceInAutoScalingGroup,
	}
}

// noRetry is for a write that rests on the read just before it. That read may no longer hold for a retry.
func noRetry(o *asg.Options) { o.Retryer = aws.NopRetryer{} }

// SetDesired sets the desired capacity. It uses UpdateAutoScalingGroup, which a role made for aws-asg allows.
func (c *Client) SetDesired(ctx context.Context, group string, desired int) error {
	input := &asg.UpdateAutoScalingGroupInput{AutoScalingGroupName: &group, DesiredCapacity: aws.Int32(int32(desired))}
	_, err := c.update(ctx, input, noRetry)
	return service.Wrap(err)
}

// Terminate terminates a member, and with decrement takes one off the desired capacity.
// After an error of class Unknown it may have done so, and a repeat may take off another.
func (c *Client) Terminate(ctx context.Context, id string, decrement bool) error {
	input := &asg.TerminateInstanceInAutoScalingGroupInput{InstanceId: &id, ShouldDecrementDesiredCapacity: &decrement}
	_, err := c.terminate(ctx, input, noRetry)
	if err == nil {
		return nil
	}
	cause := service.Cause(err)
	if says(err, "No managed instance found") {
		cause.Class = cloud.NotFound
	} else if cause.Code == codeValidation {
		cause.Class = cloud.Protected // For example, the group is at its minimum size.
	}
	return service.Failed("TerminateInstanceInAutoScalingGroup", cause)
}

// Complete lets a member's termination go on past a lifecycle hook.
func (c *Client) Complete(ctx context.Context, group, hook, id string) error {
	_, err := c.complete(ctx, &asg.CompleteLifecycleActionInput{
		AutoScalingGroupName:  &group,
		LifecycleHookName:     &hook,
		InstanceId:            &id,
		LifecycleActionResult: aws.String("CONTINUE"),
	})
	return wrapForHook("CompleteLifecycleAction", err)
}

// wrapForHook gives the class Busy to the answer that no lifecycle action is active.
// AWS can list a member as waiting before it has begun the hook's action.
func wrapForHook(action string, err error) error {
	if err != nil && says(err, "No active Lifecycle Action") {
		cause := service.Cause(err)
		cause.Class = cloud.Busy
		return service.Failed(action, cause)
	}
	return service.Wrap(err)
}

// Heartbeat restarts the timeout of a hook that a member waits on.
func (c *Client) Heartbeat(ctx context.Context, group, hook, id string) error {
	_, err := c.heartbeat(ctx, &asg.RecordLifecycleActionHeartbeatInput{
		AutoScalingGroupName: &group,
		LifecycleHookName:    &hook,
		InstanceId:           &id,
	})
	return wrapForHook("RecordLifecycleActionHeartbeat", err)
}

// EnterStandby takes a member out of the group's load balancers.
// AWS refuses a repeat, so the desired capacity is never decremented twice.
func (c *Client) EnterStandby(ctx context.Context, group, id string, decrement bool) error {
	_, err := c.enterStandby(ctx, &asg.EnterStandbyInput{
		AutoScalingGroupName: &group, InstanceIds: []string{id}, ShouldDecrementDesiredCapacity: &decrement,
	}, noRetry)
	return service.Wrap(err)
}

// ExitStandby returns a member to service, and adds one to the desired capacity.
func (c *Client) ExitStandby(ctx context.Context, group, id string) error {
	input := &asg.ExitStandbyInput{AutoScalingGroupName: &group, InstanceIds: []string{id}}
	_, err := c.exitStandby(ctx, input, noRetry)
	return service.Wrap(err)
}

// Tag sets a tag on the group itself. Its members do not inherit the tag.
func (c *Client) Tag(ctx context.Context, group string, tag cloud.Tag) error {
	_, err := c.tag(ctx, &asg.CreateOrUpdateTagsInput{Tags: []types.Tag{{
		ResourceId:        &group,
		ResourceType:      aws.String("auto-scaling-group"),
		Key:               &tag.Key,
		Value:             &tag.Value,
		PropagateAtLaunch: aws.Bool(false),
	}}})
	return service.Wrap(err)
}

// says reports whether err is a ValidationError whose message has the phrase.
func says(err error, phrase string) bool {
	cause := service.Cause(err)
	return cause.Code == codeValidation && strings.Contains(cause.Message, phrase)
}
