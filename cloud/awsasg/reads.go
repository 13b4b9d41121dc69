package awsasg

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// Group describes a group and its members. It refuses a group whose capacity is not a count of instances.
func (c *Client) Group(ctx context.Context, name string) (cloud.ASG, error) {
	input := &asg.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}}
	pages := asg.NewDescribeAutoScalingGroupsPaginator(pager{c}, input)
	var groups []types.AutoScalingGroup
	for len(groups) == 0 && pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return cloud.ASG{}, service.Wrap(err)
		}
		groups = page.AutoScalingGroups
	}
	fail := func(class cloud.Class, format string) (cloud.ASG, error) {
		cause := cloud.Error{Class: class, Message: fmt.Sprintf(format, name)}
		return cloud.ASG{}, service.Failed("DescribeAutoScalingGroups", cause)
	}
	found, exists := lo.First(groups)
	switch {
	case !exists:
		return fail(cloud.Configuration, "there is no Auto Scaling group %q; correct aws_asg_name or aws_region")
	case found.DesiredCapacity == nil || found.MaxSize == nil:
		return fail(cloud.Unknown, "the reply lacks the capacity of %q")
	case weighted(found):
		return fail(cloud.Configuration, "the group %q is weighted, so its capacity is no count of instances; "+
			"remove its weights and its desired capacity type")
	}
	return toGroup(name, found), nil
}

func toGroup(name string, in types.AutoScalingGroup) cloud.ASG {
	reusePolicy := lo.FromPtr(lo.FromPtr(in.WarmPoolConfiguration).InstanceReusePolicy)
	g := cloud.ASG{
		Name:               name,
		Desired:            int(*in.DesiredCapacity),
		Min:                int(aws.ToInt32(in.MinSize)),
		Max:                int(*in.MaxSize),
		Zones:              slices.Sorted(slices.Values(in.AvailabilityZones)),
		Source:             sourceOf(in),
		Members:            membersOf(name, in),
		Deleting:           aws.ToString(in.Status) != "",
		UsesELBHealthCheck: strings.Contains(aws.ToString(in.HealthCheckType), "ELB"),
		TargetGroups:       slices.Sorted(slices.Values(in.TargetGroupARNs)),
		ReusesMembers:      aws.ToBool(reusePolicy.ReuseOnScaleIn),
		LimitsLifetime:     aws.ToInt32(in.MaxInstanceLifetime) > 0,
		RebalancesCapacity: aws.ToBool(in.CapacityRebalance),
	}
	g.Suspended = lo.Map(in.SuspendedProcesses, func(p types.SuspendedProcess, _ int) cloud.Process {
		return cloud.Process(aws.ToString(p.ProcessName))
	})
	tags := lo.Map(in.Tags, func(tag types.TagDescription, _ int) cloud.Tag {
		return cloud.Tag{Key: aws.ToString(tag.Key), Value: aws.ToString(tag.Value)}
	})
	g.OwnTags = cloud.Tags(tags).Reserved()
	return g
}

// membersOf leaves out the members for which stateOf has no state.
func membersOf(name string, g types.AutoScalingGroup) []cloud.Instance {
	sources := newSources(g)
	return lo.FilterMap(g.Instances, func(i types.Instance, _ int) (cloud.Instance, bool) {
		member := cloud.Instance{
			ID:     aws.ToString(i.InstanceId),
			Zone:   aws.ToString(i.AvailabilityZone),
			Type:   aws.ToString(i.InstanceType),
			State:  stateOf(string(i.LifecycleState)),
			Source: sources.ofMember(i),
			Group:  name,
			Standing: cloud.Standing{
				Lifecycle: string(i.LifecycleState),
				Unhealthy: strings.EqualFold(aws.ToString(i.HealthStatus), "Unhealthy"),
				Protected: aws.ToBool(i.ProtectedFromScaleIn),
			},
		}
		return member, member.State != ""
	})
}

// stateOf turns a lifecycle state into the state of an instance. It returns "" for a member that is
// being detached, kept warm or retained, and for any state that it does not know.
func stateOf(lifecycle string) cloud.State {
	phase, _, _ := strings.Cut(lifecycle, ":")
	switch {
	case phase == "Pending":
		return cloud.Pending
	case phase == cloud.InService, phase == cloud.EnteringStandby, phase == cloud.Standby:
		return cloud.Running
	case strings.Contains(phase, "RootVolume"):
		return cloud.Running
	case phase == "Terminating" && lifecycle != "Terminating:Retained":
		return cloud.ShuttingDown
	case phase == "Terminated":
		return cloud.Terminated
	}
	return ""
}

// mixedOf returns the template and overrides of a group's mixed instances policy. They are zero if it has none.
func mixedOf(g types.AutoScalingGroup) types.LaunchTemplate {
	return lo.FromPtr(lo.FromPtr(g.MixedInstancesPolicy).LaunchTemplate)
}

// weighted reports whether a group's capacity is in any other unit than one for each instance.
func weighted(g types.AutoScalingGroup) bool {
	heavy := func(weight *string) bool { return lo.FromPtrOr(weight, "1") != "1" }
	heavyMember := func(i types.Instance) bool { return heavy(i.WeightedCapacity) }
	heavyOverride := func(o types.LaunchTemplateOverrides) bool { return heavy(o.WeightedCapacity) }
	return lo.FromPtrOr(g.DesiredCapacityType, "units") != "units" ||
		slices.ContainsFunc(g.Instances, heavyMember) ||
		slices.ContainsFunc(mixedOf(g).Overrides, heavyOverride)
}

// pager gives the SDK's paginators the calls that they make.
type pager struct{ *Client }

func (p pager) DescribeAutoScalingGroups(
	ctx context.Context, in *asg.DescribeAutoScalingGroupsInput, o ...func(*asg.Options),
) (*asg.DescribeAutoScalingGroupsOutput, error) {
	return p.describeGroups(ctx, in, o...)
}

func (p pager) DescribeScalingActivities(
	ctx context.Context, in *asg.DescribeScalingActivitiesInput, o ...func(*asg.Options),
) (*asg.DescribeScalingActivitiesOutput, error) {
	return p.describeActivities(ctx, in, o...)
}

// endedRefreshes are the statuses of an instance refresh that is over.
var endedRefreshes = []types.InstanceRefreshStatus{
	types.InstanceRefreshStatusSuccessful, types.InstanceRefreshStatusFailed, types.InstanceRefreshStatusCancelled,
	types.InstanceRefreshStatusRollbackFailed, types.InstanceRefreshStatusRollbackSuccessful,
}

// Refresh returns the status of an instance refresh that is under way, or "".
func (c *Client) Refresh(ctx context.Context, group string) (string, error) {
	input := &asg.DescribeInstanceRefreshesInput{AutoScalingGroupName: &group, MaxRecords: aws.Int32(1)}
	out, err := c.describeRefreshes(ctx, input)
	if err != nil {
		return "", service.Wrap(err)
	}
	status := lo.FirstOrEmpty(out.InstanceRefreshes).Status
	if slices.Contains(endedRefreshes, status) {
		return "", nil
	}
	return string(status), nil
}

// Hooks returns the group's termination hooks.
func (c *Client) Hooks(ctx context.Context, group string) ([]cloud.Hook, error) {
	out, err := c.describeHooks(ctx, &asg.DescribeLifecycleHooksInput{AutoScalingGroupName: &group})
	if err != nil {
		return nil, service.Wrap(err)
	}
	return lo.FilterMap(out.LifecycleHooks, func(h types.LifecycleHook, _ int) (cloud.Hook, bool) {
		hook := cloud.Hook{
			Name:    aws.ToString(h.LifecycleHookName),
			Timeout: time.Duration(aws.ToInt32(h.HeartbeatTimeout)) * time.Second,
		}
		return hook, aws.ToString(h.LifecycleTransition) == "autoscaling:EC2_INSTANCE_TERMINATING"
	}), nil
}
