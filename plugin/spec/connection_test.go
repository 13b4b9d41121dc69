package spec

import (
	"testing"

	nomadsdk "github.com/hashicorp/nomad-autoscaler/sdk/helper/nomad"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNomadKeysMeanWhatTheyDoToTheAgent(t *testing.T) {
	for _, config := range []map[string]string{nil, {
		"nomad_address":               "unix:///secrets/api.sock",
		"nomad_region":                "global",
		"nomad_namespace":             "*",
		"nomad_token":                 "token",
		"nomad_http-auth":             `user:"{{pass}} `,
		"nomad_ca-cert":               "ca.pem",
		"nomad_ca-path":               "cas",
		"nomad_client-cert":           "cert.pem",
		"nomad_client-key":            "key.pem",
		"nomad_tls-server-name":       "server.global.nomad",
		"nomad_skip-verify":           "true",
		"nomad_block-query-wait-time": "5m0s",
		"nomad_config_inherit":        "false",
	}} {
		c, warnings, err := ParseConnection(config)
		require.NoError(t, err)
		assert.Empty(t, warnings)
		assert.Equal(t, *nomadsdk.ConfigFromNamespacedMap(config), c.Nomad)
	}
}

func TestAWSKeys(t *testing.T) {
	const role = "arn:aws-us-gov:iam::123456789012:role/ops/autoscaler"
	c, warnings, err := ParseConnection(map[string]string{
		"aws_region": "US-GOV-WEST-1", "aws_access_key_id": "id", "aws_secret_access_key": "secret\r\n",
		"aws_session_token": "session", "aws_role_arn": role, "aws_credential_provider": "ec2_role",
	})
	require.NoError(t, err)
	assert.Equal(t, AWS{
		Region:          "us-gov-west-1",
		AccessKeyID:     "id",
		SecretAccessKey: "secret",
		SessionToken:    "session",
		RoleARN:         role,
	}, c.AWS)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "aws_credential_provider")
}

func TestEmptyAWSKeysLeaveTheDefaultChain(t *testing.T) {
	c, _, err := ParseConnection(map[string]string{
		"aws_access_key_id":     "",
		"aws_secret_access_key": " ",
		"aws_session_token":     "",
		"aws_region":            "",
	})
	require.NoError(t, err)
	assert.Zero(t, c.AWS)
}

func TestAConnectionMistakeGivesTheFixAndNoSecret(t *testing.T) {
	for _, row := range []struct{ key, value, want string }{
		{"aws_access_key_id", "hunter2", "aws_secret_access_key is missing"},
		{"aws_secret_access_key", "hunter2", "aws_access_key_id is missing"},
		{"aws_session_token", "hunter2", "aws_access_key_id is missing"},
		{"aws_secret_acess_key", "hunter2", `did you mean "aws_secret_access_key"?`},
		{"aws_region", "us-east-1a", `aws_region = "us-east-1a": that is a zone; write "us-east-1"`},
		{"aws_region", "Ireland", `such as "eu-west-1"`},
		{"aws_role_arn", "autoscaler", "arn:aws:iam::"},
		{"aws_pool_name", "workers", "move it to the policy's target block"},
		{"nomad_address", "localhost:4646", `nomad_address = "localhost:4646": not a URL`},
		{"nomad_address", "me:hunter2@localhost:4646", "nomad_address: not a URL"},
		{"nomad_token", "{{ hunter2 }}", "nomad_token: a template variable"},
		{"nomad_token", "hunter2\nhunter2", "nomad_token: holds a line break"},
		{"nomad_client-key", "-----BEGIN KEY-----hunter2", "write the file's path"},
		{"nomad_client-cert", "cert.pem", "nomad_client-key is missing"},
		{"nomad_skip-verify", "sure", `nomad_skip-verify = "sure": write "true" or "false"`},
		{"nomad_block-query-wait-time", "5", "missing a unit"},
		{"nomad_config_inherit", "yes", `write "true" or "false"`},
	} {
		_, _, err := ParseConnection(map[string]string{row.key: row.value})
		require.ErrorContains(t, err, row.want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
