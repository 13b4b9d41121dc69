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

// InstanceTypes describes those of the types that the region has, sorted by name. It
// filters, since asking by name would fail on any that is unknown.
func (c *Client) InstanceTypes(ctx context.Context, names []string) (found []cloud.InstanceType, err error) {
	for batch := range slices.Chunk(names, maxFilterValues) {
		pages := ec2.NewDescribeInstanceTypesPaginator(c.api, &ec2.DescribeInstanceTypesInput{Filters: exactly("instance-type", batch...)})
		err := eachPage(ctx, pages, func(page *ec2.DescribeInstanceTypesOutput) {
			found = append(found, lo.Map(page.InstanceTypes, toInstanceType)...)
		})
		if err != nil {
			return nil, err
		}
	}
	slices.SortFunc(found, func(a, b cloud.InstanceType) int { return cmp.Compare(a.Name, b.Name) })
	return found, nil
}

func toInstanceType(in types.InstanceTypeInfo, _ int) cloud.InstanceType {
	out := cloud.InstanceType{
		Name:     string(in.InstanceType),
		VCPUs:    int(aws.ToInt32(lo.FromPtr(in.VCpuInfo).DefaultVCpus)),
		MemoryMB: int(aws.ToInt64(lo.FromPtr(in.MemoryInfo).SizeInMiB)),
		MHz:      int(math.Round(1000 * aws.ToFloat64(lo.FromPtr(in.ProcessorInfo).SustainedClockSpeedInGhz))),
	}
	out.Metal, out.Burstable = aws.ToBool(in.BareMetal), aws.ToBool(in.BurstablePerformanceSupported)
	out.PreviousGeneration = !aws.ToBool(in.CurrentGeneration)
	out.Accelerated = in.GpuInfo != nil || in.FpgaInfo != nil || in.InferenceAcceleratorInfo != nil || in.NeuronInfo != nil || in.MediaAcceleratorInfo != nil
	out.Architectures = texts[string](lo.FromPtr(in.ProcessorInfo).SupportedArchitectures)
	out.BootModes = texts[string](in.SupportedBootModes)
	out.NeedsENA = lo.FromPtr(in.NetworkInfo).EnaSupport == types.EnaSupportRequired
	out.Markets = texts[cloud.Market](in.SupportedUsageClasses)
	if store := in.InstanceStorageInfo; store != nil {
		out.Store = cloud.Store{
			Disks:   lo.SumBy(store.Disks, func(d types.DiskInfo) int { return int(aws.ToInt32(d.Count)) }),
			TotalMB: int(aws.ToInt64(store.TotalSizeInGB) * 1e9 >> 20),
		}
	}
	for _, gpu := range lo.FromPtr(in.GpuInfo).Gpus {
		// A fraction of a GPU has a count of 0, and still shows as a device.
		out.GPUs = append(out.GPUs, cloud.GPUs{Manufacturer: aws.ToString(gpu.Manufacturer), Name: aws.ToString(gpu.Name), Count: int(cmp.Or(aws.ToInt32(gpu.Count), aws.ToInt32(gpu.LogicalGpuCount), 1))})
	}
	return out
}

// texts converts the values of one of the SDK's enums.
func texts[To, From ~string](values []From) []To {
	return lo.Map(values, func(value From, _ int) To { return To(shared(string(value))) })
}
