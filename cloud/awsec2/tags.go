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

// Each instance has a name of its own, so naming takes a call for each. EC2 allows an account 100 such calls
// at once, and 10 a second. These limits leave some for the account's other users.
const (
	tagBurst = 80
	tagRate  = 8
)

// Tag sets tags on instances, volumes or launch templates. A batch is tagged whole or not at all.
// It tries every batch, and returns the first error.
func (c *Client) Tag(ctx context.Context, resources []string, tags cloud.Tags) error {
	if len(tags) == 0 {
		return nil
	}
	var first error
	for batch := range slices.Chunk(resources, batchSize) {
		if err := c.tagging.Wait(ctx); err != nil {
			return cmp.Or(first, service.Failed("CreateTags", cloud.Error{Class: cloud.Throttle, Message: err.Error()}))
		}
		_, err := c.api.CreateTags(ctx, &ec2.CreateTagsInput{Resources: batch, Tags: toTags(tags)})
		first = cmp.Or(first, service.Wrap(err))
	}
	return first
}

func fromTags(all []types.Tag) (tags cloud.Tags) {
	for _, tag := range all {
		tags = append(tags, cloud.Tag{Key: aws.ToString(tag.Key), Value: aws.ToString(tag.Value)})
	}
	return tags
}

func toTags(tags cloud.Tags) []types.Tag {
	return lo.Map(tags, func(tag cloud.Tag, _ int) types.Tag { return types.Tag{Key: &tag.Key, Value: &tag.Value} })
}

func tagSpecifications(tags cloud.Tags, resources ...types.ResourceType) []types.TagSpecification {
	specifications := make([]types.TagSpecification, len(resources))
	for i, resource := range resources {
		specifications[i] = types.TagSpecification{ResourceType: resource, Tags: toTags(tags)}
	}
	return specifications
}
