package awsec2

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"aws-ec2/cloud"
)

// Subnets returns the subnets in the order asked. If any are unknown, its error names them all.
func (c *Client) Subnets(ctx context.Context, ids []string) ([]cloud.Subnet, error) {
	found, err := c.findSubnets(ctx, ids)
	if err != nil {
		return nil, err
	}
	unknown := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return found[id] != nil })
	if len(unknown) > 0 {
		return nil, missing("DescribeSubnets", "there is no subnet %s in %s", strings.Join(unknown, " or "), c.Region())
	}
	zones, err := c.api.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{})
	if err != nil {
		return nil, service.Wrap(err)
	}
	subnets := make([]cloud.Subnet, len(ids))
	for i, id := range ids {
		subnets[i] = cloud.Subnet{
			ID:       id,
			Zone:     aws.ToString(found[id].AvailabilityZone),
			Network:  aws.ToString(found[id].VpcId),
			Unusable: unusable(found[id], zones.AvailabilityZones),
		}
	}
	return subnets, nil
}

// findSubnets uses a filter, since a request by ID would fail and name only the first unknown subnet.
func (c *Client) findSubnets(ctx context.Context, ids []string) (map[string]*types.Subnet, error) {
	found := map[string]*types.Subnet{}
	for batch := range slices.Chunk(ids, maxFilterValues) {
		input := &ec2.DescribeSubnetsInput{Filters: exactly("subnet-id", batch...)}
		pages := ec2.NewDescribeSubnetsPaginator(c.api, input)
		err := eachPage(ctx, pages, func(page *ec2.DescribeSubnetsOutput) {
			for _, subnet := range page.Subnets {
				found[aws.ToString(subnet.SubnetId)] = &subnet
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// unusable says why a subnet or its zone takes no launch now, or returns "".
func unusable(subnet *types.Subnet, zones []types.AvailabilityZone) string {
	if subnet.State != types.SubnetStateAvailable {
		state := cmp.Or(subnet.State, "in an unknown state")
		return fmt.Sprintf("subnet %s is %s", aws.ToString(subnet.SubnetId), state)
	}
	name := aws.ToString(subnet.AvailabilityZone)
	for _, zone := range zones {
		// "information" means only that AWS has posted a message about the zone, and
		// one that is "constrained" can still serve an account that has instances there.
		open := slices.Contains([]types.AvailabilityZoneState{
			types.AvailabilityZoneStateAvailable,
			types.AvailabilityZoneStateInformation,
			types.AvailabilityZoneStateConstrained,
		}, zone.State)
		if aws.ToString(zone.ZoneName) == name && !open {
			return fmt.Sprintf("zone %s is %s", name, cmp.Or(zone.State, "in an unknown state"))
		}
	}
	return ""
}
