package awsec2

import (
	"context"
	"errors"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"aws-ec2/cloud"
)

// CanLaunch is Launch as a dry run. A fleet also needs ec2:RunInstances, which the fleet's dry run does not check.
// That right goes untested for a template that chooses its types, since RunInstances takes no such template.
func (c *Client) CanLaunch(ctx context.Context, l cloud.Launch) error {
	fleet := fleetInput(l)
	fleet.DryRun = aws.Bool(true)
	err := permitted(c.api.CreateFleet(ctx, fleet))
	if l.ByAttributes {
		return err
	}
	return errors.Join(err, c.canRunInstances(ctx, l))
}

func (c *Client) canRunInstances(ctx context.Context, l cloud.Launch) error {
	input := ec2.RunInstancesInput{
		DryRun: aws.Bool(true), MinCount: aws.Int32(1), MaxCount: aws.Int32(1), SubnetId: &l.Subnet,
		LaunchTemplate: &types.LaunchTemplateSpecification{
			LaunchTemplateId: &l.Source.Template, Version: aws.String(strconv.FormatInt(l.Source.Version, 10)),
		},
		TagSpecifications: instanceAndDiskTags(l.Tags),
	}
	if l.PinsImage {
		input.ImageId = &l.Source.Image
	}
	if len(l.Types) > 0 {
		input.InstanceType = types.InstanceType(l.Types[0])
	}
	if l.Market == cloud.Spot {
		input.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeSpot}
	}
	// If the template has a network interface, RunInstances wants the subnet on that interface.
	onInterface := input
	onInterface.SubnetId = nil
	onInterface.NetworkInterfaces = []types.InstanceNetworkInterfaceSpecification{
		{DeviceIndex: aws.Int32(0), SubnetId: &l.Subnet},
	}

	err := permitted(c.api.RunInstances(ctx, &input))
	if err != nil && service.Cause(err).Code == codeCombination {
		return permitted(c.api.RunInstances(ctx, &onInterface))
	}
	return err
}

// CanTag is Tag as a dry run, on an instance of the pool.
func (c *Client) CanTag(ctx context.Context, instanceID string) error {
	return permitted(c.api.CreateTags(ctx, &ec2.CreateTagsInput{
		DryRun:    aws.Bool(true),
		Resources: []string{instanceID},
		Tags:      toTags(cloud.Tags{{Key: cloud.TagOrdinal, Value: "0"}}),
	}))
}

// CanReadNotices is Reclaims and ScheduledEvents as dry runs.
func (c *Client) CanReadNotices(ctx context.Context) error {
	spotInput := &ec2.DescribeSpotInstanceRequestsInput{DryRun: aws.Bool(true)}
	spotErr := permitted(c.api.DescribeSpotInstanceRequests(ctx, spotInput))
	statusInput := &ec2.DescribeInstanceStatusInput{DryRun: aws.Bool(true)}
	statusErr := permitted(c.api.DescribeInstanceStatus(ctx, statusInput))
	return errors.Join(spotErr, statusErr)
}
