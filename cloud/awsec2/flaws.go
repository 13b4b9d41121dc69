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
func flaws(data *types.ResponseLaunchTemplateData) []cloud.LaunchFault {
	var found []cloud.LaunchFault
	flag := func(flawed bool, market cloud.Market, text string) {
		if flawed {
			found = append(found, cloud.LaunchFault{Market: market, Text: text})
		}
	}
	anyInterface := func(test func(networkInterface) bool) bool {
		return slices.ContainsFunc(data.NetworkInterfaces, test)
	}
	metadata := lo.FromPtr(data.MetadataOptions)
	placement := lo.FromPtr(data.Placement)

	flag(isBlank(data.ImageId), "", "ImageId is not set; name an image")
	flag(!isBlank(placement.AvailabilityZone) || !isBlank(placement.AvailabilityZoneId), "",
		"Placement names an availability zone, which pins every instance to it; remove the zone")
	flag(anyInterface(func(n networkInterface) bool { return !isBlank(n.SubnetId) }), "",
		"a network interface names a subnet, which pins the zone; "+
			"remove its SubnetId and list the subnet in aws_subnet_ids")
	flag(anyInterface(func(n networkInterface) bool { return !isBlank(n.NetworkInterfaceId) }), "",
		"a network interface names an existing interface, which only one instance can use; "+
			"remove its NetworkInterfaceId")
	flag(anyInterface(hasFixedAddress), "",
		"a network interface has a fixed address, which only one instance can use; remove the address")
	flag(len(data.NetworkInterfaces) > 0 && len(data.SecurityGroupIds)+len(data.SecurityGroups) > 0, "",
		"security groups are set beside a network interface; move them onto the interface")
	flag(lo.FromPtr(data.InstanceMarketOptions).MarketType != "", "",
		"InstanceMarketOptions competes with the policy's choice of market; remove it and set aws_capacity_types")
	flag(aws.ToBool(data.DisableApiTermination), "", "DisableApiTermination blocks scale-in; turn it off")
	flag(metadata.HttpEndpoint == types.LaunchTemplateInstanceMetadataEndpointStateDisabled, "",
		"MetadataOptions turns off the metadata service, so no node can be matched to its instance; "+
			"enable HttpEndpoint")
	flag(aws.ToBool(lo.FromPtr(data.HibernationOptions).Configured), cloud.Spot,
		"HibernationOptions makes spot launches fail; turn hibernation off")
	flag(aws.ToBool(data.DisableApiStop), cloud.Spot, "DisableApiStop makes spot launches fail; turn it off")

	readsTags := metadata.InstanceMetadataTags == types.LaunchTemplateInstanceMetadataTagsStateEnabled
	for _, specification := range data.TagSpecifications {
		flag(specification.ResourceType == types.ResourceTypeSpotInstancesRequest, cloud.OnDemand,
			"tags for spot-instances-request make on-demand launches fail; remove them")
		if specification.ResourceType != types.ResourceTypeInstance {
			continue
		}
		for _, tag := range specification.Tags {
			key := aws.ToString(tag.Key)
			const inherited = "is the plugin's record of one instance, and every instance would inherit it"
			flag(isInstanceState(key), "", fmt.Sprintf("the tag %q %s; remove it", key, inherited))
			unfit := len(cloud.Tags{{Key: key}}.UnfitForMetadata()) > 0
			flag(readsTags && unfit, "",
				fmt.Sprintf("%s; rename the tag %q, or turn InstanceMetadataTags off", cloud.MetadataKeyRule, key))
		}
	}
	return found
}

// traps lists the settings that let an instance launch, and make it fail its pool later.
func traps(data *types.ResponseLaunchTemplateData) []string {
	if aws.ToBool(data.DisableApiStop) {
		return []string{"DisableApiStop blocks termination, and so scale-in; turn it off"}
	}
	return nil
}

// cautions lists the settings that work only on a condition which no call can test.
func cautions(data *types.ResponseLaunchTemplateData) (found []string) {
	flag := func(applies bool, text string) {
		if applies {
			found = append(found, text)
		}
	}
	placement := lo.FromPtr(data.Placement)
	reservation := lo.FromPtr(lo.FromPtr(data.CapacityReservationSpecification).CapacityReservationTarget)

	hasKMSKey := func(m types.LaunchTemplateBlockDeviceMapping) bool { return !isBlank(lo.FromPtr(m.Ebs).KmsKeyId) }
	flag(slices.ContainsFunc(data.BlockDeviceMappings, hasKMSKey),
		"a volume has a KMS key, whose use no dry run tests; if it is a customer key, "+kmsFix)
	flag(!isBlank(placement.GroupName) || !isBlank(placement.GroupId),
		"a placement group needs UseThePlacementGroup from "+optionalPolicy+
			", and one of the cluster strategy serves one zone only")
	flag(reservation != types.CapacityReservationTargetResponse{},
		"a capacity reservation needs UseTheReservation from "+optionalPolicy+", and serves one zone and type only; "+
			"for several zones, target a group of reservations, and add UseTheGroupOfReservations")
	flag(data.InstanceRequirements != nil,
		"InstanceRequirements makes EC2 take the cheapest type on demand, whatever their order, "+
			"and keeps ec2:RunInstances from being tested; try one launch")
	return found
}

func isBlank(text *string) bool { return aws.ToString(text) == "" }

func hasFixedAddress(n networkInterface) bool {
	return !isBlank(n.PrivateIpAddress) ||
		len(n.PrivateIpAddresses)+len(n.Ipv6Addresses)+len(n.Ipv4Prefixes)+len(n.Ipv6Prefixes) > 0
}

// isInstanceState reports whether key is one of the plugin's tags that a launch does not overwrite.
func isInstanceState(key string) bool {
	return strings.HasPrefix(key, cloud.TagPrefix) && key != cloud.TagPool && key != cloud.TagLaunch
}
