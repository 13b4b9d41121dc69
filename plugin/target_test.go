package plugin

import (
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/stretchr/testify/require"

	"aws-ec2/plugin/spec"
	"aws-ec2/test/loopback"
)

var policy = map[string]string{
	"aws_pool_name":       "web",
	"aws_launch_template": "client",
	"aws_subnet_ids":      "subnet-0123abcd",
}

func TestAPanicEndsNoCall(t *testing.T) {
	target := New(hclog.NewNullLogger())
	target.link.Store(&Link{}) // Its clients are nil, and panic when they are called.
	t.Cleanup(func() { target.shared.Close() })

	status, err := target.Status(policy)
	require.NoError(t, err)
	require.False(t, status.Ready)
	require.Contains(t, status.Meta["not_ready"], "internal error")
	for range 2 { // The second would hang if the first had kept a lock.
		require.ErrorContains(t, target.Scale(sdk.ScalingAction{Count: 1}, policy), "internal error")
	}
}

func TestACallBeforeAnyConfigIsRefused(t *testing.T) {
	require.ErrorContains(t, New(hclog.NewNullLogger()).Scale(sdk.ScalingAction{Count: 1}, policy), "no valid config")
}

func TestAPolicysValueCannotStopTheAgentsOtherPolicies(t *testing.T) {
	// The agent stops every policy when an error from Status holds one of these values.
	config := map[string]string{"node_purge": "EOF", "min_count": "connection refused"}
	_, err := New(hclog.NewNullLogger()).Status(config)
	require.ErrorContains(t, err, "node_purge")
	require.NotContains(t, err.Error(), "EOF")
	require.NotContains(t, err.Error(), "connection refused")
}

func TestTheCountOfAnAction(t *testing.T) {
	count, dryRun, err := askedCount(sdk.ScalingAction{Count: -1, Meta: map[string]any{dryRunCount: 7.0}})
	require.NoError(t, err)
	require.True(t, dryRun)
	require.Equal(t, 7, count)

	for _, asked := range []int64{-1, -2, spec.MaxCount + 1} {
		_, _, err := askedCount(sdk.ScalingAction{Count: asked})
		require.ErrorContains(t, err, "a pool holds 0 to 10000 instances")
	}
}

func TestMain(m *testing.M) { loopback.Run(m) }
