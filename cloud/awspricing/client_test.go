package awspricing_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsapi"
	"aws-ec2/cloud/awspricing"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/loopback"
)

func TestMain(m *testing.M) { loopback.Run(m) }

func setUp(t *testing.T, region string) (*fakeec2.Server, *awspricing.Client) {
	standIn := fakeec2.Start(fakeec2.Options{Region: region})
	t.Cleanup(standIn.Close)
	t.Setenv("AWS_ENDPOINT_URL", standIn.URL())
	config := awsapi.Config{Region: region, AccessKeyID: "AKIATEST", SecretAccessKey: "secret"}
	session, err := awsapi.Open(t.Context(), config)
	require.NoError(t, err)
	return standIn, awspricing.New(session)
}

func TestAVolumeTypeHasThePriceOfItsStorage(t *testing.T) {
	_, client := setUp(t, "eu-west-1")

	for volumeType, want := range map[string]float64{"gp3": 0.08, "sc1": 0.015, "unknown": 0} {
		price, err := client.VolumePrice(t.Context(), volumeType)

		require.NoError(t, err)
		assert.InDelta(t, want, price, 1e-9, volumeType)
	}
}

func TestARegionWithoutAPriceListIsNotAsked(t *testing.T) {
	standIn, client := setUp(t, "us-gov-west-1")
	standIn.Deny("GetProducts")

	price, err := client.VolumePrice(t.Context(), "gp3")

	require.NoError(t, err)
	assert.Zero(t, price)
}

func TestADeniedVolumePriceIsAnAccessError(t *testing.T) {
	standIn, client := setUp(t, "us-east-1")
	standIn.Deny("GetProducts")

	_, err := client.VolumePrice(t.Context(), "gp3")

	require.Error(t, err)
	assert.Equal(t, cloud.Access, cloud.AsError(err).Class)
}
