// Package awsasg reads and changes Auto Scaling groups through the AWS SDK, in the terms of
// package cloud. Every error from a call wraps a *cloud.Error.
package awsasg

import (
	"context"
	"errors"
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
	heartbeat          call[asg.RecordLifecycleActionHeartbeatInput, asg.RecordLifecycleActionHeartbeatOutput]
	enterStandby       call[asg.EnterStandbyInput, asg.EnterStandbyOutput]
	exitStandby        call[asg.ExitStandbyInput, asg.ExitStandbyOutput]
	tag                call[asg.CreateOrUpdateTagsInput, asg.CreateOrUpdateTagsOutput]
}

// New makes a Client without using the network.
func New(s awsapi.Session) *Client {
	c := asg.NewFromConfig(s.Config, func(o *asg.Options) { o.HTTPClient = awsapi.PlainBodies(o.HTTPClient) })
	return &Client{
		c.DescribeAutoScalingGroups, c.DescribeScalingActivities, c.DescribeInstanceRefreshes, c.DescribeLifecycleHooks,
		c.UpdateAutoScalingGroup, c.TerminateInstanceInAutoScalingGroup, c.CompleteLifecycleAction,
		c.RecordLifecycleActionHeartbeat, c.EnterStandby, c.ExitStandby, c.CreateOrUpdateTags,
	}
}

// once is for a write that rests on the read just before it. A repeat would not.
func once(o *asg.Options) { o.Retryer = aws.NopRetryer{} }

// SetDesired sets the desired capacity, with the call that the role of aws-asg allows.
func (c *Client) SetDesired(ctx context.Context, group string, desired int) error {
	_, err := c.update(ctx, &asg.UpdateAutoScalingGroupInput{AutoScalingGroupName: &group, DesiredCapacity: aws.Int32(int32(desired))}, once)
	return service.Wrap(err)
}

// Terminate ends a member, and may take one off the desired capacity. After an error of class
// Unknown it may have done so, and a repeat may take off another.
func (c *Client) Terminate(ctx context.Context, id string, decrement bool) error {
	_, err := c.terminate(ctx, &asg.TerminateInstanceInAutoScalingGroupInput{InstanceId: &id, ShouldDecrementDesiredCapacity: &decrement}, once)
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

// Complete lets a member's termination go on past a hook. AWS can list the wait before it has
// begun the hook's action, so an answer that there is none has the class Busy.
func (c *Client) Complete(ctx context.Context, group, hook, id string) error {
	_, err := c.complete(ctx, &asg.CompleteLifecycleActionInput{
		AutoScalingGroupName: &group, LifecycleHookName: &hook, InstanceId: &id, LifecycleActionResult: aws.String("CONTINUE"),
	})
	return wrapForHook("CompleteLifecycleAction", err)
}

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
	_, err := c.heartbeat(ctx, &asg.RecordLifecycleActionHeartbeatInput{AutoScalingGroupName: &group, LifecycleHookName: &hook, InstanceId: &id})
	return wrapForHook("RecordLifecycleActionHeartbeat", err)
}

// EnterStandby takes a member out of the group's load balancers. AWS refuses a repeat, so that decrements nothing.
func (c *Client) EnterStandby(ctx context.Context, group, id string, decrement bool) error {
	_, err := c.enterStandby(ctx, &asg.EnterStandbyInput{
		AutoScalingGroupName: &group, InstanceIds: []string{id}, ShouldDecrementDesiredCapacity: &decrement,
	}, once)
	return service.Wrap(err)
}

// ExitStandby returns a member to service, and adds one to the desired capacity.
func (c *Client) ExitStandby(ctx context.Context, group, id string) error {
	_, err := c.exitStandby(ctx, &asg.ExitStandbyInput{AutoScalingGroupName: &group, InstanceIds: []string{id}}, once)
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

// CanComplete tests the right to Complete.
func (c *Client) CanComplete(ctx context.Context, group, hook string) error {
	return unlessAllowed(c.Complete(ctx, group, hook, awsapi.NoInstance))
}

// CanHeartbeat tests the right to Heartbeat.
func (c *Client) CanHeartbeat(ctx context.Context, group, hook string) error {
	return unlessAllowed(c.Heartbeat(ctx, group, hook, awsapi.NoInstance))
}

// CanStandBy tests the rights to EnterStandby and ExitStandby.
func (c *Client) CanStandBy(ctx context.Context, group string) error {
	return errors.Join(
		unlessAllowed(c.EnterStandby(ctx, group, awsapi.NoInstance, true)),
		unlessAllowed(c.ExitStandby(ctx, group, awsapi.NoInstance)),
	)
}

// unlessAllowed reads the answer to a call for an instance that does not exist, which stands in for a dry run.
// AWS looks at the instance only if the role may make the call.
func unlessAllowed(err error) error {
	if err != nil && cloud.AsError(err).Code == codeValidation {
		return nil
	}
	return err
}

func says(err error, phrase string) bool {
	cause := service.Cause(err)
	return cause.Code == codeValidation && strings.Contains(cause.Message, phrase)
}
