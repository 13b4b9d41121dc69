package awsec2_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsapi"
	"aws-ec2/test/fakeec2"
)

const (
	webRole    = "arn:aws:iam::123456789012:role/web-identity"
	scalerRole = "arn:aws:iam::123456789012:role/scaler"
	hostKey    = "ASIAHOST"
)

// giveInstanceRole points the SDK at a metadata service on loopback.
func giveInstanceRole(t *testing.T) {
	const roles = "/latest/meta-data/iam/security-credentials/"
	expiry := time.Now().Add(time.Hour).Format(time.RFC3339)
	const keys = `{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":"s","Token":"t","Expiration":%q}`
	replies := map[string]string{
		"/latest/api/token":                          "token",
		"/latest/dynamic/instance-identity/document": `{"region":"ap-south-1"}`,
		roles:          "host",
		roles + "host": fmt.Sprintf(keys, hostKey, expiry),
	}
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
		fmt.Fprint(w, replies[r.URL.Path])
	}))
	t.Cleanup(metadata.Close)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.URL)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "false")
}

func giveWebIdentity(t *testing.T) {
	token := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(token, []byte("identity"), 0o600))
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", token)
	t.Setenv("AWS_ROLE_ARN", webRole)
}

func TestCredentialsComeFromTheConfigThenTheDefaultChain(t *testing.T) {
	ec2 := standIn(t, "")
	signer := func(config awsapi.Config) string {
		ec2.ResetCalls()
		client := connect(t, config)
		require.Empty(t, ec2.Calls(), "New used the network")
		members(t, client)
		return ec2.Calls("DescribeInstances")[0].AccessKey
	}

	giveInstanceRole(t)
	assert.Equal(t, hostKey, signer(awsapi.Config{}))

	giveWebIdentity(t)
	assert.Equal(t, fakeec2.RoleKey(webRole), signer(awsapi.Config{}))

	t.Setenv("AWS_ACCESS_KEY_ID", "AKIAENV")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "env-secret")
	assert.Equal(t, "AKIAENV", signer(awsapi.Config{}))

	assert.Equal(t, someKeys.AccessKeyID, signer(someKeys))
}

func TestARoleIsAssumedOnceWithTheOtherCredentials(t *testing.T) {
	ec2 := standIn(t, "")
	giveWebIdentity(t)
	client := connect(t, awsapi.Config{RoleARN: scalerRole})

	members(t, client)
	members(t, client)

	var signed []string
	for _, call := range ec2.Calls() {
		signed = append(signed, call.Action+" "+call.AccessKey)
	}
	assert.Equal(t, []string{
		"AssumeRoleWithWebIdentity ",
		"AssumeRole ASIA-web-identity",
		"DescribeInstances ASIA-scaler",
		"DescribeInstances ASIA-scaler",
	}, signed)
}

func TestALaunchWithoutCredentialsIsKnownToHaveFailed(t *testing.T) {
	ec2 := standIn(t, "")
	ec2.Deny("AssumeRole")
	deniedRole := someKeys
	deniedRole.RoleARN = scalerRole

	for _, config := range []awsapi.Config{{}, {SecretAccessKey: someKeys.SecretAccessKey}, deniedRole} {
		_, err := connect(t, config).Launch(t.Context(), launchOf(ec2, 1, ""))

		requireClass(t, cloud.Access, err)
		assert.ErrorContains(t, err, "no AWS credentials")
		assert.NotContains(t, err.Error(), someKeys.SecretAccessKey)
	}
	assert.Empty(t, ec2.Calls("CreateFleet"))
}

func TestTheRegionComesFromTheConfigThenTheSDKThenTheInstance(t *testing.T) {
	standIn(t, "eu-west-1")
	inEurope := someKeys
	inEurope.Region = "eu-west-1"

	t.Setenv("AWS_REGION", "")
	_, err := awsapi.Open(t.Context(), someKeys)
	require.ErrorIs(t, err, awsapi.ErrNoRegion)

	giveInstanceRole(t)
	assert.Equal(t, "ap-south-1", connect(t, someKeys).Region())

	t.Setenv("AWS_REGION", "us-west-2")
	assert.Equal(t, "us-west-2", connect(t, someKeys).Region())

	_, err = connect(t, someKeys).Instances(t.Context(), pool)
	requireClass(t, cloud.Access, err)
	assert.Empty(t, members(t, connect(t, inEurope)))
}
