package assumptions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsapi"
)

// Sweep deletes everything that has the tag Name. AWS deletes a thing only once what uses it is
// gone, so Sweep tries again after each pause, until it finds nothing or ctx ends.
func Sweep(ctx context.Context, session awsapi.Session, pause time.Duration) error {
	a := newAdmin(session)
	sweeps := []func(context.Context) (int, error){
		a.sweepGroup, a.sweepInstances, a.sweepVolumes, a.sweepTemplates, a.sweepNetworks,
	}
	for {
		found := 0
		var failures []error
		for _, sweep := range sweeps {
			n, err := sweep(ctx)
			found += n
			failures = append(failures, err)
		}
		err := errors.Join(failures...)
		if found == 0 && err == nil {
			return nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("things with the tag %s may be left: %w", Name, errors.Join(ctx.Err(), err))
		}
	}
}

func filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

func withOurTag(more ...types.Filter) []types.Filter {
	return append(more, filter("tag:"+Name, "true"))
}

func (a admin) sweepGroup(ctx context.Context) (found int, err error) {
	input := &asg.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{Name}}
	out, err := a.groups.DescribeAutoScalingGroups(ctx, input)
	if err != nil || len(out.AutoScalingGroups) == 0 {
		return 0, err
	}
	group := out.AutoScalingGroups[0]
	if !slices.ContainsFunc(group.Tags, func(t asgtypes.TagDescription) bool { return aws.ToString(t.Key) == Name }) {
		return 0, nil
	}
	// A group has a status only while it is being deleted.
	if group.Status == nil {
		_, err = a.groups.DeleteAutoScalingGroup(ctx, &asg.DeleteAutoScalingGroupInput{
			AutoScalingGroupName: aws.String(Name),
			ForceDelete:          aws.Bool(true),
		})
	}
	return 1, err
}

func (a admin) sweepInstances(ctx context.Context) (found int, err error) {
	live := filter("instance-state-name", "pending", "running", "stopping", "stopped")
	out, err := a.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{Filters: withOurTag(live)})
	if err != nil {
		return 0, err
	}
	for _, reservation := range out.Reservations {
		for _, instance := range reservation.Instances {
			id := *instance.InstanceId
			protectErr := a.protect(ctx, id, false)
			_, terminateErr := a.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{id}})
			found++
			err = errors.Join(err, protectErr, terminateErr)
		}
	}
	return found, err
}

// sweepVolumes counts a volume that is in use, and deletes it once its instance has ended. Root volumes end with their
// instances.
func (a admin) sweepVolumes(ctx context.Context) (found int, err error) {
	dataVolumes := withOurTag(filter("tag-key", cloud.TagOrdinal))
	out, err := a.ec2.DescribeVolumes(ctx, &ec2.DescribeVolumesInput{Filters: dataVolumes})
	if err != nil {
		return 0, err
	}
	for _, volume := range out.Volumes {
		if volume.State == types.VolumeStateAvailable || volume.State == types.VolumeStateError {
			_, deleteErr := a.ec2.DeleteVolume(ctx, &ec2.DeleteVolumeInput{VolumeId: volume.VolumeId})
			err = errors.Join(err, deleteErr)
		}
	}
	return len(out.Volumes), err
}

func (a admin) sweepTemplates(ctx context.Context) (found int, err error) {
	out, err := a.ec2.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{Filters: withOurTag()})
	if err != nil {
		return 0, err
	}
	for _, template := range out.LaunchTemplates {
		input := &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: template.LaunchTemplateId}
		_, deleteErr := a.ec2.DeleteLaunchTemplate(ctx, input)
		err = errors.Join(err, deleteErr)
	}
	return len(out.LaunchTemplates), err
}

func (a admin) sweepNetworks(ctx context.Context) (found int, err error) {
	vpcs, err := a.ec2.DescribeVpcs(ctx, &ec2.DescribeVpcsInput{Filters: withOurTag()})
	if err != nil {
		return 0, err
	}
	for _, vpc := range vpcs.Vpcs {
		err = errors.Join(err, a.deleteNetwork(ctx, *vpc.VpcId))
	}
	return len(vpcs.Vpcs), err
}

// deleteNetwork deletes the VPC last, because only its VPC shows that the target group is the suite's own.
func (a admin) deleteNetwork(ctx context.Context, vpc string) error {
	groups, err := a.balancers.DescribeTargetGroups(ctx, &elb.DescribeTargetGroupsInput{Names: []string{Name}})
	_, absent := errors.AsType[*elbtypes.TargetGroupNotFoundException](err)
	if err != nil && !absent {
		return err
	}
	if err == nil && aws.ToString(groups.TargetGroups[0].VpcId) == vpc {
		input := &elb.DeleteTargetGroupInput{TargetGroupArn: groups.TargetGroups[0].TargetGroupArn}
		if _, err := a.balancers.DeleteTargetGroup(ctx, input); err != nil {
			return err
		}
	}

	subnets, err := a.ec2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{Filters: withOurTag(filter("vpc-id", vpc))})
	if err != nil {
		return err
	}
	for _, subnet := range subnets.Subnets {
		if _, err := a.ec2.DeleteSubnet(ctx, &ec2.DeleteSubnetInput{SubnetId: subnet.SubnetId}); err != nil {
			return err
		}
	}
	_, err = a.ec2.DeleteVpc(ctx, &ec2.DeleteVpcInput{VpcId: &vpc})
	return err
}
