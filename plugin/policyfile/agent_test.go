package policyfile

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnEnterpriseAgentsConfigIsRead(t *testing.T) {
	const enterprise = `
dynamic_application_sizing { evaluate_after = "1h" }
policy_eval { workers = { vertical_cpu = 2 } }
target "app-sizing-nomad" { driver = "app-sizing-nomad" }
target "aws-ec2" { driver = "aws-ec2" }
`
	write(t, "agent/main.hcl", enterprise, "bad.hcl", enterprise+"policy {\nsource \"consul\" {}\n}")
	for _, path := range []string{"agent/main.hcl", "agent"} {
		agent, err := LoadAgent([]string{path})
		require.NoError(t, err)
		assert.Equal(t, "aws-ec2", agent.Targets["aws-ec2"].Driver)
	}
	_, err := LoadAgent([]string{"bad.hcl"})
	assert.ErrorContains(t, err, `invalid source "consul"`)
}

func TestThePluginDirMustHoldTheBinary(t *testing.T) {
	write(t, "good/aws-ec2", "", "unzipped/aws-ec2", "", "other/aws-asg", "")
	require.NoError(t, os.Chmod("good/aws-ec2", 0o700))
	pluginDirError := func(config string) error {
		require.NoError(t, os.WriteFile("agent.hcl", []byte(config), 0o600))
		agent, err := LoadAgent([]string{"agent.hcl"})
		require.NoError(t, err)
		return agent.PluginDirError
	}
	require.NoError(t, pluginDirError(""), "the agent may be given -plugin-dir")
	require.NoError(t, pluginDirError(`plugin_dir = "good"`))
	for dir, want := range map[string]string{
		"missing":      `plugin_dir = "missing": there is no such folder`,
		"good/aws-ec2": "there is no such folder",
		"other":        "no file named aws-ec2",
		"unzipped":     "not executable",
	} {
		assert.ErrorContains(t, pluginDirError(`plugin_dir = "`+dir+`"`), want)
	}
}

func TestANegativeEvaluationIntervalIsAFlaw(t *testing.T) {
	text := strings.Replace(inHCL, `cooldown = "2m"`, `evaluation_interval = "-10s"`, 1)
	policies, err := Load("-", strings.NewReader(text))
	require.NoError(t, err)
	require.Len(t, policies[0].Faults, 1)
	assert.Contains(t, policies[0].Faults[0], `evaluation_interval = "-10s": a negative interval crashes the agent`)
}
