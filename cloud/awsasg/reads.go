package awsasg

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// Group describes a group and its members. It refuses one whose capacity is not a count of instances.
func (c *Client) Group(ctx context.Context, name string) (cloud.Group, error) {
	pages := asg.NewDescribeAutoScalingGroupsPaginator(pager{c}, &asg.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})
	out := &asg.DescribeAutoScalingGroupsOutput{}
	for len(out.AutoScalingGroups) == 0 && pages.HasMorePages() {
		var err error
		if out, err = pages.NextPage(ctx); err != nil {
			return cloud.Group{}, service.Wrap(err)
		}
	}
	fail := func(class cloud.Class, format string) (cloud.Group, error) {
		return cloud.Group{}, service.Failed("DescribeAutoScalingGroups", cloud.Error{Class: class, Message: fmt.Sprintf(format, name)})
	}
	found, exists := lo.First(out.AutoScalingGroups)
	switch {
	case !exists:
		return fail(cloud.Configuration, "there is no Auto Scaling group %q; correct aws_asg_name or aws_region")
	case found.DesiredCapacity == nil || found.MaxSize == nil:
		return fail(cloud.Unknown, "the reply lacks the capacity of %q")
	case weighted(found):
		return fail(cloud.Configuration, "the group %q is weighted, so its capacity is no count of instances; remove its weights and its desired capacity type")
	}
	g := cloud.Group{
		Name: name, Desired: int(*found.DesiredCapacity), Min: int(aws.ToInt32(found.MinSize)), Max: int(*found.MaxSize),
		Zones: slices.Sorted(slices.Values(found.AvailabilityZones)), Source: sourceOf(found), Deleting: aws.ToString(found.Status) != "",
		TrustsBalancers:    strings.Contains(aws.ToString(found.HealthCheckType), "ELB"),
		TargetGroups:       slices.Sorted(slices.Values(found.TargetGroupARNs)),
		ReusesMembers:      aws.ToBool(lo.FromPtr(lo.FromPtr(found.WarmPoolConfiguration).InstanceReusePolicy).ReuseOnScaleIn),
		LimitsLifetime:     aws.ToInt32(found.MaxInstanceLifetime) > 0,
		RebalancesCapacity: aws.ToBool(found.CapacityRebalance),
		Suspended:          lo.Map(found.SuspendedProcesses, func(p types.SuspendedProcess, _ int) cloud.Process { return cloud.Process(aws.ToString(p.ProcessName)) }),
	}
	for _, tag := range found.Tags {
		key := aws.ToString(tag.Key)
		if strings.HasPrefix(key, cloud.TagPrefix) {
			g.OwnTags = append(g.OwnTags, cloud.Tag{Key: key, Value: aws.ToString(tag.Value)})
		}
	}
	sources := newSources(found)
	g.Members = lo.FilterMap(found.Instances, func(i types.Instance, _ int) (cloud.Instance, bool) {
		state := stateOf(string(i.LifecycleState))
		return cloud.Instance{
			ID: aws.ToString(i.InstanceId), Zone: aws.ToString(i.AvailabilityZone), Type: aws.ToString(i.InstanceType), State: state, Source: sources.ofMember(i), Group: name,
			Standing: cloud.Standing{
				Lifecycle: string(i.LifecycleState), Unhealthy: strings.EqualFold(aws.ToString(i.HealthStatus), "Unhealthy"), Protected: aws.ToBool(i.ProtectedFromScaleIn),
			},
		}, state != ""
	})
	return g, nil
}

// stateOf returns "" for a member that is being detached or kept warm, or whose state is of a kind that AWS has added since.
func stateOf(lifecycle string) cloud.State {
	switch phase, _, _ := strings.Cut(lifecycle, ":"); {
	case phase == "Pending":
		return cloud.Pending
	case phase == cloud.InService, phase == cloud.EnteringStandby, phase == cloud.Standby, strings.Contains(phase, "RootVolume"):
		return cloud.Running
	case phase == "Terminating" && lifecycle != "Terminating:Retained":
		return cloud.ShuttingDown
	case phase == "Terminated":
		return cloud.Terminated
	}
	return ""
}

func mixedOf(g types.AutoScalingGroup) types.LaunchTemplate {
	return lo.FromPtr(lo.FromPtr(g.MixedInstancesPolicy).LaunchTemplate)
}

func weighted(g types.AutoScalingGroup) bool {
	heavy := func(weight *string) bool { return lo.FromPtrOr(weight, "1") != "1" }
	return lo.FromPtrOr(g.DesiredCapacityType, "units") != "units" ||
		slices.ContainsFunc(g.Instances, func(i types.Instance) bool { return heavy(i.WeightedCapacity) }) ||
		slices.ContainsFunc(mixedOf(g).Overrides, func(o types.LaunchTemplateOverrides) bool { return heavy(o.WeightedCapacity) })
}

// activitiesKept is one full page.
const activitiesKept = 100

// pager gives the SDK's paginators the calls that they make.
type pager struct{ *Client }

func (p pager) DescribeAutoScalingGroups(ctx context.Context, in *asg.DescribeAutoScalingGroupsInput, o ...func(*asg.Options)) (*asg.DescribeAutoScalingGroupsOutput, error) {
	return p.describeGroups(ctx, in, o...)
}

func (p pager) DescribeScalingActivities(ctx context.Context, in *asg.DescribeScalingActivitiesInput, o ...func(*asg.Options)) (*asg.DescribeScalingActivitiesOutput, error) {
	return p.describeActivities(ctx, in, o...)
}

// instanceID finds what an activity is about, which only its description tells.
var instanceID = regexp.MustCompile(`\bi-[0-9a-f]+\b`)

// Activities returns the group's latest: those that run, and then the newest first. Those of its warm pool are left out.
func (c *Client) Activities(ctx context.Context, group string) ([]cloud.Activity, error) {
	pages := asg.NewDescribeScalingActivitiesPaginator(pager{c}, &asg.DescribeScalingActivitiesInput{AutoScalingGroupName: &group})
	var latest []types.Activity
	for len(latest) < activitiesKept && pages.HasMorePages() {
		out, err := pages.NextPage(ctx)
		if err != nil {
			return nil, service.Wrap(err)
		}
		latest = append(latest, out.Activities...)
	}
	return lo.FilterMap(latest, func(a types.Activity, _ int) (cloud.Activity, bool) {
		text := aws.ToString(a.Description)
		activity := cloud.Activity{
			Description: text, Instance: instanceID.FindString(text), Launch: strings.HasPrefix(text, "Launching"),
			Began: aws.ToTime(a.StartTime),
		}
		if a.StatusCode == types.ScalingActivityStatusCodeFailed || a.StatusCode == types.ScalingActivityStatusCodeCancelled {
			activity.Failure = lo.FromPtrOr(a.StatusMessage, text)
		}
		// Progress is optional.
		activity.Running = aws.ToInt32(a.Progress) != 100 && activity.Failure == "" && a.StatusCode != types.ScalingActivityStatusCodeSuccessful
		return activity, !strings.Contains(strings.ToLower(text), "into warm pool") && (activity.Launch || !strings.Contains(strings.ToLower(text), "warm pool"))
	}), nil
}

// endedRefreshes are the statuses of an instance refresh that is over.
var endedRefreshes = []types.InstanceRefreshStatus{
	types.InstanceRefreshStatusSuccessful, types.InstanceRefreshStatusFailed, types.InstanceRefreshStatusCancelled,
	types.InstanceRefreshStatusRollbackFailed, types.InstanceRefreshStatusRollbackSuccessful,
}

// Refresh returns the status of an instance refresh that is under way, or "".
func (c *Client) Refresh(ctx context.Context, group string) (string, error) {
	out, err := c.describeRefreshes(ctx, &asg.DescribeInstanceRefreshesInput{AutoScalingGroupName: &group, MaxRecords: aws.Int32(1)})
	if err != nil {
		return "", service.Wrap(err)
	}
	status := lo.FirstOrEmpty(out.InstanceRefreshes).Status
	return lo.Ternary(slices.Contains(endedRefreshes, status), "", string(status)), nil
}

// Hooks returns the group's termination hooks.
func (c *Client) Hooks(ctx context.Context, group string) ([]cloud.Hook, error) {
	out, err := c.describeHooks(ctx, &asg.DescribeLifecycleHooksInput{AutoScalingGroupName: &group})
	if err != nil {
		return nil, service.Wrap(err)
	}
	return lo.FilterMap(out.LifecycleHooks, func(h types.LifecycleHook, _ int) (cloud.Hook, bool) {
		return cloud.Hook{Name: aws.ToString(h.LifecycleHookName), Timeout: time.Duration(aws.ToInt32(h.HeartbeatTimeout)) * time.Second},
			aws.ToString(h.LifecycleTransition) == "autoscaling:EC2_INSTANCE_TERMINATING"
	}), nil
}
