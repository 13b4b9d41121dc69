package awsec2

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// typePageSize is the most that DescribeInstanceTypes accepts.
const typePageSize = 100

// Catalog reads what a pool needs to match instance types by pattern.
type Catalog struct{ api *api }

// CatalogOf returns the client for the catalog of a region.
func CatalogOf(c *Client) Catalog { return Catalog{c.api} }

// List returns every type of the region, and the zones that sell each.
func (c Catalog) List(ctx context.Context) (cloud.Catalog, error) {
	all := cloud.Catalog{Types: map[string]cloud.InstanceType{}, Sold: map[cloud.Offering]bool{}}
	described := ec2.NewDescribeInstanceTypesPaginator(c.api, &ec2.DescribeInstanceTypesInput{MaxResults: aws.Int32(typePageSize)})
	err := eachPage(ctx, described, func(page *ec2.DescribeInstanceTypesOutput) {
		for _, t := range lo.Map(page.InstanceTypes, toInstanceType) {
			all.Types[t.Name] = t
		}
	})
	if err != nil {
		return cloud.Catalog{}, err
	}

	input := &ec2.DescribeInstanceTypeOfferingsInput{LocationType: types.LocationTypeAvailabilityZone, MaxResults: aws.Int32(pageSize)}
	err = eachPage(ctx, ec2.NewDescribeInstanceTypeOfferingsPaginator(c.api, input), func(page *ec2.DescribeInstanceTypeOfferingsOutput) {
		for _, o := range page.InstanceTypeOfferings {
			all.Sold[cloud.Offering{Zone: shared(aws.ToString(o.Location)), Type: shared(string(o.InstanceType))}] = true
		}
	})
	switch {
	case err != nil:
		return cloud.Catalog{}, err
	case len(all.Types) == 0 || len(all.Sold) == 0:
		// The list is read once, so an empty one would stand for good.
		return cloud.Catalog{}, service.Failed("DescribeInstanceTypes", cloud.Error{Class: cloud.Unknown, Message: "the reply lists no type"})
	}
	return all, nil
}

// Image describes an image, even one that is deprecated.
func (c Catalog) Image(ctx context.Context, id string) (cloud.Image, error) {
	out, err := c.api.DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{id}})
	if err != nil {
		return cloud.Image{}, service.Wrap(err)
	}
	if len(out.Images) == 0 {
		return cloud.Image{}, missing("DescribeImages", "there is no image %s", id)
	}
	in := out.Images[0]
	image := cloud.Image{ID: id, Architecture: string(in.Architecture), HasENA: aws.ToBool(in.EnaSupport)}
	if in.BootMode != "" && in.BootMode != types.BootModeValuesUefiPreferred {
		image.BootModes = []string{string(in.BootMode)}
	}
	return image, nil
}
