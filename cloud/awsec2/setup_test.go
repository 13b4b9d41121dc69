package awsec2_test

import (
	"fmt"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/cloud/awsapi"
	"aws-ec2/cloud/awsec2"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/loopback"
)

const (
	pool  = "workers"
	zoneA = "us-east-1a"
	zoneB = "us-east-1b"
	zoneC = "us-east-1c"
)

func TestMain(m *testing.M) { loopback.Run(m) }

// standIn starts a stand-in and points the SDK at it, with no credentials.
func standIn(t testing.TB, region string) *fakeec2.Server {
	ec2 := fakeec2.Start(fakeec2.Options{Region: region})
	t.Cleanup(ec2.Close)
	t.Setenv("AWS_REGION", ec2.Region())
	t.Setenv("AWS_ENDPOINT_URL", ec2.URL())
	t.Setenv("AWS_ENDPOINT_URL_STS", ec2.URL())
	return ec2
}

func connect(t testing.TB, config awsapi.Config) *awsec2.Client {
	session, err := awsapi.Open(t.Context(), config)
	require.NoError(t, err)
	return awsec2.New(session)
}

var someKeys = awsapi.Config{AccessKeyID: "AKIACONFIG", SecretAccessKey: "config-secret"}

func setUp(t testing.TB) (*fakeec2.Server, *awsec2.Client) {
	ec2 := standIn(t, "")
	return ec2, connect(t, someKeys)
}

// setUpWithoutRetries spares tests the SDK's seconds of back-off.
func setUpWithoutRetries(t testing.TB) (*fakeec2.Server, *awsec2.Client) {
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	return setUp(t)
}

// addMembers adds instances to the pool, and returns their IDs.
func addMembers(ec2 *fakeec2.Server, count int, like fakeec2.Instance) []string {
	ids := make([]string, count)
	like.Tags = map[string]string{cloud.TagPool: pool}
	for i := range ids {
		ids[i] = ec2.AddInstance(like).ID
	}
	return ids
}

func addMember(ec2 *fakeec2.Server, like fakeec2.Instance) string { return addMembers(ec2, 1, like)[0] }

// launchOf asks for on-demand instances in zone a, from the first template.
func launchOf(ec2 *fakeec2.Server, count int, types ...string) cloud.Launch {
	id := uuid.NewString()
	return cloud.Launch{
		ID: id, Source: cloud.Source{Template: ec2.TemplateID(fakeec2.TemplateName), Version: 1},
		Zone: zoneA, Subnet: fakeec2.SubnetA, Market: cloud.OnDemand, Types: types, Count: count,
		Tags: cloud.Tags{{Key: cloud.TagLaunch, Value: id}, {Key: cloud.TagPool, Value: pool}},
	}
}

func members(t testing.TB, client *awsec2.Client) []cloud.Instance {
	t.Helper()
	instances, err := client.Instances(t.Context(), pool)
	require.NoError(t, err)
	return instances
}

func idsOf(instances []cloud.Instance) (ids []string) {
	for _, instance := range instances {
		ids = append(ids, instance.ID)
	}
	return ids
}

func requireClass(t testing.TB, class cloud.Class, err error) {
	t.Helper()
	var classified *cloud.Error
	require.ErrorAs(t, err, &classified)
	require.Equal(t, class, classified.Class, err)
}

// summarize gives each failure as "instance class".
func summarize(failures []cloud.Failure) (lines []string) {
	for _, failure := range failures {
		lines = append(lines, fmt.Sprint(failure.Instance, " ", failure.Cause.Class))
	}
	return lines
}
