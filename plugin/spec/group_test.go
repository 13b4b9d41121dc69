package spec

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAGroupsKeys(t *testing.T) {
	for _, c := range []struct{ key, value, warning, mistake string }{
		{key: "node_purge", value: "true"},
		{key: "replace_drifted", value: "False"},
		{key: "aws_asg_name", value: " my workers\r\n"},
		{key: "team", value: "data", warning: `unknown key "team"`},
		{key: "aws_region", value: "eu-west-1", warning: "does not belong in a policy"},
		{key: "dry_run", value: "true", mistake: `did you mean "dry-run"`},
		{key: "DryRun", value: "true", mistake: "unknown key"},
		{key: "dyr-run", value: "true", mistake: "unknown key"},
		{key: "replace_drifted", value: "true", mistake: "start an instance refresh"},
		{key: "node_max_age", value: "7d", mistake: "maximum instance lifetime"},
		{key: "node_selector_strategy", value: "highest_ordinal", mistake: "no ordinals"},
		{key: "aws_asg_name", value: "", mistake: "aws_asg_name is missing or empty"},
		{key: "aws_pool_name", value: "", mistake: "aws_pool_name is missing or empty"},
		{key: "ignore_asg_events", value: "maybe", mistake: `write "true" or "false"`},
	} {
		config := map[string]string{"aws_asg_name": "my workers"}
		config[c.key] = c.value
		s, warnings, err := Parse(config)
		if c.mistake != "" {
			assert.ErrorContains(t, err, c.mistake, c.key)
			continue
		}
		require.NoError(t, err, c.key)
		assert.Equal(t, "my workers", s.ASG)
		assert.Equal(t, c.warning != "", len(warnings) > 0, c.key)
		assert.Contains(t, strings.Join(warnings, ""), c.warning)
	}
}

func TestAPoolHasNoHook(t *testing.T) {
	_, _, err := Parse(map[string]string{
		"aws_pool_name":       "web",
		"aws_launch_template": "client",
		"aws_subnet_ids":      "subnet-a",
		"aws_lifecycle_hook":  "drain",
	})
	assert.ErrorContains(t, err, "that is for an Auto Scaling group")
}
