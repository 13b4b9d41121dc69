package awsec2

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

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
	typesInput := &ec2.DescribeInstanceTypesInput{MaxResults: aws.Int32(typePageSize)}
	described, err := listInstanceTypes(ctx, c.api, typesInput)
	if err != nil {
		return cloud.Catalog{}, err
	}
	offerings, err := listOfferings(ctx, c.api, ec2.DescribeInstanceTypeOfferingsInput{MaxResults: aws.Int32(pageSize)})
	if err != nil {
		return cloud.Catalog{}, err
	}
	if len(described) == 0 || len(offerings) == 0 {
		// The catalog is read only once, so an empty one would stand for good.
		return cloud.Catalog{}, badReply("DescribeInstanceTypes", "the reply lists no type")
	}

	all := cloud.Catalog{Types: map[string]cloud.InstanceType{}, Sold: map[cloud.Offering]bool{}}
	for _, t := range described {
		all.Types[t.Name] = t
	}
	for _, offering := range offerings {
		all.Sold[offering] = true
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
