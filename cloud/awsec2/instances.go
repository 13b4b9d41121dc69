package awsec2

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"unique"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// The tags that AWS sets itself.
const (
	reservedPrefix = "aws:"
	tagTemplate    = "aws:ec2launchtemplate:id"
	tagVersion     = "aws:ec2launchtemplate:version"
	tagGroup       = "aws:autoscaling:groupName"
)

// Instances returns the instances that carry the pool's tag, in every state,
// sorted by ID. Their Tags leave out those that AWS sets itself.
func (c *Client) Instances(ctx context.Context, pool string) ([]cloud.Instance, error) {
	instances, err := c.describe(ctx, exactly("tag:"+cloud.TagPool, pool))
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(instances, func(i cloud.Instance) bool { return len(i.Tags) == 0 && !i.State.Gone() }) {
		return nil, errIncomplete("an instance's tags")
	}
	// The filter can lag behind the removal of a tag.
	return slices.DeleteFunc(instances, func(i cloud.Instance) bool { return i.Tags.Get(cloud.TagPool) != pool }), nil
}

// AllPools returns the instances of every pool in the region.
func (c *Client) AllPools(ctx context.Context) ([]cloud.Instance, error) {
	instances, err := c.describe(ctx, exactly("tag-key", cloud.TagPool))
	return slices.DeleteFunc(instances, func(i cloud.Instance) bool { return i.Tags.Get(cloud.TagPool) == "" }), err
}

// errIncomplete is for a reply that would otherwise read as a smaller pool.
func errIncomplete(missing string) error {
	return badReply("DescribeInstances", "the reply lacks "+missing)
}

// describe returns the instances that match the filters, sorted by ID and each once.
func (c *Client) describe(ctx context.Context, filters []types.Filter) ([]cloud.Instance, error) {
	var instances []cloud.Instance
	sawList := false
	input := &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(pageSize)}
	pages := ec2.NewDescribeInstancesPaginator(c.api, input)
	err := eachPage(ctx, pages, func(page *ec2.DescribeInstancesOutput) {
		sawList = sawList || page.Reservations != nil
		for _, reservation := range page.Reservations {
			for i := range reservation.Instances {
				instances = append(instances, toInstance(&reservation.Instances[i]))
			}
		}
	})
	switch {
	case err != nil:
		return nil, err
	case !sawList:
		return nil, errIncomplete("the list of instances")
	case slices.ContainsFunc(instances, func(i cloud.Instance) bool { return i.ID == "" }):
		return nil, errIncomplete("an instance's ID")
	}
	slices.SortStableFunc(instances, func(a, b cloud.Instance) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(instances, func(a, b cloud.Instance) bool { return a.ID == b.ID }), nil
}

func toInstance(in *types.Instance) cloud.Instance {
	out := cloud.Instance{
		ID:       aws.ToString(in.InstanceId),
		Zone:     shared(aws.ToString(lo.FromPtr(in.Placement).AvailabilityZone)),
		Subnet:   shared(aws.ToString(in.SubnetId)),
		Address:  aws.ToString(in.PrivateIpAddress),
		Type:     shared(string(in.InstanceType)),
		Image:    shared(aws.ToString(in.ImageId)),
		Market:   cloud.OnDemand,
		Reserved: aws.ToString(in.CapacityReservationId) != "",
		State:    cloud.State(shared(string(lo.FromPtr(in.State).Name))),
		Launched: aws.ToTime(in.LaunchTime),
	}
	if in.InstanceLifecycle == types.InstanceLifecycleTypeSpot {
		out.Market = cloud.Spot
	}
	if out.State.Gone() {
		out.Death = death(lo.FromPtr(in.StateReason))
	}
	for _, device := range in.BlockDeviceMappings {
		disk := lo.FromPtr(device.Ebs)
		if aws.ToBool(disk.DeleteOnTermination) && disk.VolumeId != nil {
			out.Volumes = append(out.Volumes, *disk.VolumeId)
		}
	}
	for _, tag := range in.Tags {
		key := aws.ToString(tag.Key)
		value := aws.ToString(tag.Value)
		switch {
		case key == tagTemplate:
			out.Source.Template = shared(value)
		case key == tagVersion:
			out.Source.Version, _ = strconv.ParseInt(value, 10, 64) // 0 matches no version.
		case key == tagGroup:
			out.Group = value
		case !strings.HasPrefix(key, reservedPrefix):
			out.Tags = append(out.Tags, cloud.Tag{Key: shared(key), Value: value})
		}
	}
	slices.SortFunc(out.Tags, func(a, b cloud.Tag) int { return cmp.Compare(a.Key, b.Key) })
	return out
}

// shared keeps one copy of a text that thousands of instances repeat.
func shared(text string) string { return unique.Make(text).Value() }

// Lookup lists those of the instances that EC2 knows, whatever their tags.
func (c *Client) Lookup(ctx context.Context, ids []string) (found []cloud.Instance, err error) {
	for batch := range slices.Chunk(ids, maxFilterValues) {
		listed, err := c.describe(ctx, exactly("instance-id", batch...))
		if err != nil {
			return nil, err
		}
		found = append(found, listed...)
	}
	return found, nil
}
