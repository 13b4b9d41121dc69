package awsec2

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
)

func TestATemplateNeedsTheMetadataService(t *testing.T) {
	with := func(state types.LaunchTemplateInstanceMetadataEndpointState) []cloud.LaunchFault {
		return flaws(&types.ResponseLaunchTemplateData{
			ImageId:         aws.String("ami-1"),
			MetadataOptions: &types.LaunchTemplateInstanceMetadataOptions{HttpEndpoint: state},
		})
	}
	assert.Empty(t, with(""))
	assert.Empty(t, with(types.LaunchTemplateInstanceMetadataEndpointStateEnabled))

	found := with(types.LaunchTemplateInstanceMetadataEndpointStateDisabled)
	require.Len(t, found, 1)
	assert.Contains(t, found[0].Text, "HttpEndpoint")
	assert.Empty(t, found[0].Market)
}
