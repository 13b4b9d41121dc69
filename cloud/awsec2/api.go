package awsec2

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// api holds the SDK's calls that the plugin makes. If the SDK's client were kept in a field, or
// given to a paginator, the linker would keep all of its 700 calls, which double the binary.
type api struct {
	DescribeAvailabilityZones call[ec2.DescribeAvailabilityZonesInput, ec2.DescribeAvailabilityZonesOutput]
	DescribeInstanceAttribute call[ec2.DescribeInstanceAttributeInput, ec2.DescribeInstanceAttributeOutput]
	DescribeImages            call[ec2.DescribeImagesInput, ec2.DescribeImagesOutput]
	CreateFleet               call[ec2.CreateFleetInput, ec2.CreateFleetOutput]
	RunInstances              call[ec2.RunInstancesInput, ec2.RunInstancesOutput]
	CreateTags                call[ec2.CreateTagsInput, ec2.CreateTagsOutput]
	TerminateInstances        call[ec2.TerminateInstancesInput, ec2.TerminateInstancesOutput]
	CreateVolume              call[ec2.CreateVolumeInput, ec2.CreateVolumeOutput]
	AttachVolume              call[ec2.AttachVolumeInput, ec2.AttachVolumeOutput]
	ModifyVolume              call[ec2.ModifyVolumeInput, ec2.ModifyVolumeOutput]

	DescribeLaunchTemplateVersions call[
		ec2.DescribeLaunchTemplateVersionsInput, ec2.DescribeLaunchTemplateVersionsOutput]

	// The paginators reach these calls through the methods below.
	describeInstances             call[ec2.DescribeInstancesInput, ec2.DescribeInstancesOutput]
	describeSubnets               call[ec2.DescribeSubnetsInput, ec2.DescribeSubnetsOutput]
	describeInstanceTypeOfferings call[ec2.DescribeInstanceTypeOfferingsInput, ec2.DescribeInstanceTypeOfferingsOutput]
	describeInstanceTypes         call[ec2.DescribeInstanceTypesInput, ec2.DescribeInstanceTypesOutput]
	describeSpotInstanceRequests  call[ec2.DescribeSpotInstanceRequestsInput, ec2.DescribeSpotInstanceRequestsOutput]
	describeInstanceStatus        call[ec2.DescribeInstanceStatusInput, ec2.DescribeInstanceStatusOutput]
	describeLaunchTemplates       call[ec2.DescribeLaunchTemplatesInput, ec2.DescribeLaunchTemplatesOutput]
	describeSpotPriceHistory      call[ec2.DescribeSpotPriceHistoryInput, ec2.DescribeSpotPriceHistoryOutput]
	describeVolumes               call[ec2.DescribeVolumesInput, ec2.DescribeVolumesOutput]
}

type (
	option            = func(*ec2.Options)
	call[In, Out any] func(context.Context, *In, ...option) (*Out, error)
)

func newAPI(c *ec2.Client) *api {
	return &api{
		DescribeAvailabilityZones:      c.DescribeAvailabilityZones,
		DescribeInstanceAttribute:      c.DescribeInstanceAttribute,
		DescribeImages:                 c.DescribeImages,
		CreateFleet:                    c.CreateFleet,
		RunInstances:                   c.RunInstances,
		CreateTags:                     c.CreateTags,
		TerminateInstances:             c.TerminateInstances,
		CreateVolume:                   c.CreateVolume,
		AttachVolume:                   c.AttachVolume,
		ModifyVolume:                   c.ModifyVolume,
		DescribeLaunchTemplateVersions: c.DescribeLaunchTemplateVersions,
		describeInstances:              c.DescribeInstances,
		describeSubnets:                c.DescribeSubnets,
		describeInstanceTypeOfferings:  c.DescribeInstanceTypeOfferings,
		describeInstanceTypes:          c.DescribeInstanceTypes,
		describeSpotInstanceRequests:   c.DescribeSpotInstanceRequests,
		describeInstanceStatus:         c.DescribeInstanceStatus,
		describeLaunchTemplates:        c.DescribeLaunchTemplates,
		describeSpotPriceHistory:       c.DescribeSpotPriceHistory,
		describeVolumes:                c.DescribeVolumes,
	}
}

// The SDK's paginators need these as methods.

func (a *api) DescribeInstances(
	ctx context.Context, in *ec2.DescribeInstancesInput, o ...option,
) (*ec2.DescribeInstancesOutput, error) {
	return a.describeInstances(ctx, in, o...)
}

func (a *api) DescribeSubnets(
	ctx context.Context, in *ec2.DescribeSubnetsInput, o ...option,
) (*ec2.DescribeSubnetsOutput, error) {
	return a.describeSubnets(ctx, in, o...)
}

func (a *api) DescribeInstanceTypeOfferings(
	ctx context.Context, in *ec2.DescribeInstanceTypeOfferingsInput, o ...option,
) (*ec2.DescribeInstanceTypeOfferingsOutput, error) {
	return a.describeInstanceTypeOfferings(ctx, in, o...)
}

func (a *api) DescribeSpotInstanceRequests(
	ctx context.Context, in *ec2.DescribeSpotInstanceRequestsInput, o ...option,
) (*ec2.DescribeSpotInstanceRequestsOutput, error) {
	return a.describeSpotInstanceRequests(ctx, in, o...)
}

func (a *api) DescribeInstanceStatus(
	ctx context.Context, in *ec2.DescribeInstanceStatusInput, o ...option,
) (*ec2.DescribeInstanceStatusOutput, error) {
	return a.describeInstanceStatus(ctx, in, o...)
}

func (a *api) DescribeLaunchTemplates(
	ctx context.Context, in *ec2.DescribeLaunchTemplatesInput, o ...option,
) (*ec2.DescribeLaunchTemplatesOutput, error) {
	return a.describeLaunchTemplates(ctx, in, o...)
}

func (a *api) DescribeInstanceTypes(
	ctx context.Context, in *ec2.DescribeInstanceTypesInput, o ...option,
) (*ec2.DescribeInstanceTypesOutput, error) {
	return a.describeInstanceTypes(ctx, in, o...)
}

func (a *api) DescribeSpotPriceHistory(
	ctx context.Context, in *ec2.DescribeSpotPriceHistoryInput, o ...option,
) (*ec2.DescribeSpotPriceHistoryOutput, error) {
	return a.describeSpotPriceHistory(ctx, in, o...)
}

func (a *api) DescribeVolumes(
	ctx context.Context, in *ec2.DescribeVolumesInput, o ...option,
) (*ec2.DescribeVolumesOutput, error) {
	return a.describeVolumes(ctx, in, o...)
}
