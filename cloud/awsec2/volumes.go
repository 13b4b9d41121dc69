package awsec2

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// volumePageSize is the most that DescribeVolumes accepts.
const volumePageSize = 500

// Volumes reads, makes, attaches and grows data volumes. It has no way to detach or delete one.
type Volumes struct{ api *api }

// VolumesOf returns the client for the data volumes of a region.
func VolumesOf(c *Client) Volumes { return Volumes{c.api} }

// List returns the volumes that have the pool's tag and an ordinal, sorted by ID. It may lag.
func (v Volumes) List(ctx context.Context, pool string) (found []cloud.Volume, err error) {
	filters := slices.Concat(exactly("tag:"+cloud.TagPool, pool), exactly("tag-key", cloud.TagOrdinal))
	input := &ec2.DescribeVolumesInput{Filters: filters, MaxResults: aws.Int32(volumePageSize)}
	pages := ec2.NewDescribeVolumesPaginator(v.api, input)
	sawList := false
	err = eachPage(ctx, pages, func(page *ec2.DescribeVolumesOutput) {
		sawList = sawList || page.Volumes != nil
		for _, in := range page.Volumes {
			if in.State != types.VolumeStateDeleting && in.State != types.VolumeStateDeleted {
				found = append(found, toVolume(in))
			}
		}
	})
	switch {
	case err != nil:
		return nil, err
	case !sawList:
		// An empty result would read as a pool whose ordinals have no data.
		return nil, badReply("DescribeVolumes", "the reply lacks the list of volumes")
	}
	slices.SortFunc(found, func(a, b cloud.Volume) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(found, func(a, b cloud.Volume) bool { return a.ID == b.ID }), nil
}

func toVolume(in types.Volume) cloud.Volume {
	out := cloud.Volume{
		ID:      aws.ToString(in.VolumeId),
		Zone:    aws.ToString(in.AvailabilityZone),
		State:   cloud.VolumeState(in.State),
		Type:    string(in.VolumeType),
		SizeGiB: int(aws.ToInt32(in.Size)),
		Created: aws.ToTime(in.CreateTime),
		Tags:    fromTags(in.Tags),
	}
	for _, a := range in.Attachments {
		if a.State != types.VolumeAttachmentStateDetached {
			out.Attachment = cloud.Attachment{
				Instance:         aws.ToString(a.InstanceId),
				Complete:         a.State == types.VolumeAttachmentStateAttached,
				Since:            aws.ToTime(a.AttachTime),
				EndsWithInstance: aws.ToBool(a.DeleteOnTermination),
			}
		}
	}
	slices.SortFunc(out.Tags, func(a, b cloud.Tag) int { return cmp.Compare(a.Key, b.Key) })
	return out
}

// Create asks for a volume. EC2 can accept the request and still fail to make it.
func (v Volumes) Create(ctx context.Context, request cloud.NewVolume) error {
	_, err := v.api.CreateVolume(ctx, createVolumeInput(request))
	return service.Wrap(err)
}

// CanCreate is a dry run of Create.
func (v Volumes) CanCreate(ctx context.Context, request cloud.NewVolume) error {
	input := createVolumeInput(request)
	input.DryRun = aws.Bool(true)
	return permitted(v.api.CreateVolume(ctx, input))
}

func createVolumeInput(request cloud.NewVolume) *ec2.CreateVolumeInput {
	return &ec2.CreateVolumeInput{
		ClientToken:       &request.Token,
		AvailabilityZone:  &request.Zone,
		Size:              aws.Int32(int32(request.SizeGiB)),
		VolumeType:        types.VolumeType(request.Type),
		Iops:              lo.EmptyableToPtr(int32(request.IOPS)),
		Throughput:        lo.EmptyableToPtr(int32(request.Throughput)),
		Encrypted:         aws.Bool(true),
		KmsKeyId:          lo.EmptyableToPtr(request.KMSKey),
		TagSpecifications: tagSpecifications(request.Tags, types.ResourceTypeVolume),
	}
}

// Attach gives a running instance a volume that is available. The attachment outlives the call.
func (v Volumes) Attach(ctx context.Context, volumeID, instanceID, device string) error {
	input := &ec2.AttachVolumeInput{VolumeId: &volumeID, InstanceId: &instanceID, Device: &device}
	_, err := v.api.AttachVolume(ctx, input)
	return service.Wrap(err)
}

// CanAttach is a dry run of Attach. It tests only the right, so the volume may be in use.
func (v Volumes) CanAttach(ctx context.Context, volumeID, instanceID, device string) error {
	input := &ec2.AttachVolumeInput{VolumeId: &volumeID, InstanceId: &instanceID, Device: &device}
	input.DryRun = aws.Bool(true)
	return unlessBusy(permitted(v.api.AttachVolume(ctx, input)))
}

// Grow makes a volume larger. The listing shows the new size once the instance can use it.
func (v Volumes) Grow(ctx context.Context, volumeID string, sizeGiB int) error {
	_, err := v.api.ModifyVolume(ctx, &ec2.ModifyVolumeInput{VolumeId: &volumeID, Size: aws.Int32(int32(sizeGiB))})
	return service.Wrap(err)
}

// CanGrow is a dry run of Grow. It tests only the right, so the volume may be growing.
func (v Volumes) CanGrow(ctx context.Context, volumeID string, sizeGiB int) error {
	input := &ec2.ModifyVolumeInput{VolumeId: &volumeID, Size: aws.Int32(int32(sizeGiB)), DryRun: aws.Bool(true)}
	return unlessBusy(permitted(v.api.ModifyVolume(ctx, input)))
}

// unlessBusy passes a dry run that EC2 refuses only for the state of the volume.
func unlessBusy(err error) error {
	if err != nil && cloud.AsError(err).Class == cloud.Busy {
		return nil
	}
	return err
}
