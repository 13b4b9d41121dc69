package awsec2

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// InstanceTypes describes those of the types that the region has, sorted by name.
// It uses a filter, since a request by name would fail on any type that is unknown.
func (c *Client) InstanceTypes(ctx context.Context, names []string) (found []cloud.InstanceType, err error) {
	for batch := range slices.Chunk(names, maxFilterValues) {
		input := &ec2.DescribeInstanceTypesInput{Filters: exactly("instance-type", batch...)}
		listed, err := listInstanceTypes(ctx, c.api, input)
		if err != nil {
			return nil, err
		}
		found = append(found, listed...)
	}
	slices.SortFunc(found, func(a, b cloud.InstanceType) int { return cmp.Compare(a.Name, b.Name) })
	return found, nil
}

func listInstanceTypes(
	ctx context.Context, api *api, input *ec2.DescribeInstanceTypesInput,
) ([]cloud.InstanceType, error) {
	var found []cloud.InstanceType
	pages := ec2.NewDescribeInstanceTypesPaginator(api, input)
	err := eachPage(ctx, pages, func(page *ec2.DescribeInstanceTypesOutput) {
		found = append(found, lo.Map(page.InstanceTypes, toInstanceType)...)
	})
	return found, err
}

// Offerings returns the zones that sell each of the types, sorted by zone and then type.
func (c *Client) Offerings(ctx context.Context, instanceTypes []string) ([]cloud.Offering, error) {
	var offerings []cloud.Offering
	for batch := range slices.Chunk(instanceTypes, maxFilterValues) {
		input := ec2.DescribeInstanceTypeOfferingsInput{Filters: exactly("instance-type", batch...)}
		listed, err := listOfferings(ctx, c.api, input)
		if err != nil {
			return nil, err
		}
		offerings = append(offerings, listed...)
	}
	slices.SortFunc(offerings, func(a, b cloud.Offering) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Type, b.Type))
	})
	return offerings, nil
}

// listOfferings reads the offerings that the input selects, by availability zone.
func listOfferings(
	ctx context.Context, api *api, input ec2.DescribeInstanceTypeOfferingsInput,
) ([]cloud.Offering, error) {
	input.LocationType = types.LocationTypeAvailabilityZone
	var found []cloud.Offering
	pages := ec2.NewDescribeInstanceTypeOfferingsPaginator(api, &input)
	err := eachPage(ctx, pages, func(page *ec2.DescribeInstanceTypeOfferingsOutput) {
		for _, o := range page.InstanceTypeOfferings {
			found = append(found, cloud.Offering{
				Zone: shared(aws.ToString(o.Location)),
				Type: shared(string(o.InstanceType)),
			})
		}
	})
	return found, err
}

func toInstanceType(in types.InstanceTypeInfo, _ int) cloud.InstanceType {
	out := cloud.InstanceType{
		Name:     string(in.InstanceType),
		VCPUs:    int(aws.ToInt32(lo.FromPtr(in.VCpuInfo).DefaultVCpus)),
		MemoryMB: int(aws.ToInt64(lo.FromPtr(in.MemoryInfo).SizeInMiB)),
		MHz:      int(math.Round(1000 * aws.ToFloat64(lo.FromPtr(in.ProcessorInfo).SustainedClockSpeedInGhz))),
	}
	out.Metal = aws.ToBool(in.BareMetal)
	out.Burstable = aws.ToBool(in.BurstablePerformanceSupported)
	out.PreviousGeneration = !aws.ToBool(in.CurrentGeneration)
	out.Accelerated = in.GpuInfo != nil || in.FpgaInfo != nil || in.NeuronInfo != nil ||
		in.InferenceAcceleratorInfo != nil || in.MediaAcceleratorInfo != nil
	out.Architectures = texts[string](lo.FromPtr(in.ProcessorInfo).SupportedArchitectures)
	out.BootModes = texts[string](in.SupportedBootModes)
	out.NeedsENA = lo.FromPtr(in.NetworkInfo).EnaSupport == types.EnaSupportRequired
	out.Markets = texts[cloud.Market](in.SupportedUsageClasses)
	store := in.InstanceStorageInfo
	if store != nil {
		out.Store = cloud.Store{
			Disks:   lo.SumBy(store.Disks, func(d types.DiskInfo) int { return int(aws.ToInt32(d.Count)) }),
			TotalMB: int(aws.ToInt64(store.TotalSizeInGB) * 1e9 >> 20),
		}
	}
	for _, gpu := range lo.FromPtr(in.GpuInfo).Gpus {
		// A fraction of a GPU has a count of 0, and still shows as a device.
		count := cmp.Or(aws.ToInt32(gpu.Count), aws.ToInt32(gpu.LogicalGpuCount), 1)
		out.GPUs = append(out.GPUs, cloud.GPUs{
			Manufacturer: aws.ToString(gpu.Manufacturer),
			Name:         aws.ToString(gpu.Name),
			Count:        int(count),
		})
	}
	return out
}

// texts converts the values of one of the SDK's enums.
func texts[To, From ~string](values []From) []To {
	return lo.Map(values, func(value From, _ int) To { return To(shared(string(value))) })
}
