package awsec2

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

type networkInterface = types.LaunchTemplateInstanceNetworkInterfaceSpecification

// flaws lists what EC2 accepted when the template was saved, but cannot work.
func flaws(data *types.ResponseLaunchTemplateData) []cloud.Flaw {
	var found []cloud.Flaw
	flag := func(flawed bool, market cloud.Market, text string) {
		if flawed {
			found = append(found, cloud.Flaw{Market: market, Text: text})
		}
	}
	anyInterface := func(test func(networkInterface) bool) bool { return slices.ContainsFunc(data.NetworkInterfaces, test) }
	placement := lo.FromPtr(data.Placement)

	flag(isBlank(data.ImageId), "", "ImageId is not set; name an image")
	flag(!isBlank(placement.AvailabilityZone) || !isBlank(placement.AvailabilityZoneId), "",
		"Placement names an availability zone, which pins every instance to it; remove the zone")
	flag(anyInterface(func(n networkInterface) bool { return !isBlank(n.SubnetId) }), "",
		"a network interface names a subnet, which pins the zone; remove its SubnetId and list the subnet in aws_subnet_ids")
	flag(anyInterface(func(n networkInterface) bool { return !isBlank(n.NetworkInterfaceId) }), "",
		"a network interface names an existing interface, which only one instance can use; remove its NetworkInterfaceId")
	flag(anyInterface(hasFixedAddress), "",
		"a network interface has a fixed address, which only one instance can use; remove the address")
	flag(len(data.NetworkInterfaces) > 0 && len(data.SecurityGroupIds)+len(data.SecurityGroups) > 0, "",
		"security groups are set beside a network interface; move them onto the interface")
	flag(lo.FromPtr(data.InstanceMarketOptions).MarketType != "", "",
		"InstanceMarketOptions competes with the policy's choice of market; remove it and set aws_capacity_types")
	flag(aws.ToBool(data.DisableApiTermination), "", "DisableApiTermination blocks scale-in; turn it off")
	flag(lo.FromPtr(data.MetadataOptions).HttpEndpoint == types.LaunchTemplateInstanceMetadataEndpointStateDisabled, "",
		"MetadataOptions turns off the metadata service, so no node can be matched to its instance; enable HttpEndpoint")
	flag(aws.ToBool(lo.FromPtr(data.HibernationOptions).Configured), cloud.Spot,
		"HibernationOptions makes spot launches fail; turn hibernation off")

	for _, specification := range data.TagSpecifications {
		flag(specification.ResourceType == types.ResourceTypeSpotInstancesRequest, cloud.OnDemand,
			"tags for spot-instances-request make on-demand launches fail; remove them")
		for _, tag := range specification.Tags {
			key := aws.ToString(tag.Key)
			flag(specification.ResourceType == types.ResourceTypeInstance && isInstanceState(key), "",
				fmt.Sprintf("the tag %q is the plugin's record of one instance, and every instance would inherit it; remove it", key))
		}
	}
	return found
}

func isBlank(text *string) bool { return aws.ToString(text) == "" }

func hasFixedAddress(n networkInterface) bool {
	return !isBlank(n.PrivateIpAddress) ||
		len(n.PrivateIpAddresses)+len(n.Ipv6Addresses)+len(n.Ipv4Prefixes)+len(n.Ipv6Prefixes) > 0
}

// isInstanceState reports whether key is one of ours that a launch does not overwrite.
func isInstanceState(key string) bool {
	return strings.HasPrefix(key, cloud.TagPrefix) && key != cloud.TagPool && key != cloud.TagLaunch
}
