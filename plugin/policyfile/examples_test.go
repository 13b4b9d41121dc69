package policyfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/plugin/spec"
)

func TestTheExamplesAreSound(t *testing.T) {
	agent, err := LoadAgent([]string{"../../examples/agent.hcl"})
	require.NoError(t, err)
	policies, err := Load("../../examples/policies", nil)
	require.NoError(t, err)
	require.NotEmpty(t, policies)

	for _, p := range policies {
		assert.Empty(t, p.Faults, p.File)
		assert.Equal(t, "aws-ec2", agent.Targets[p.Target].Driver, p.File)
		_, warnings, err := spec.Parse(p.Config)
		assert.NoError(t, err, p.File)
		assert.Empty(t, warnings, p.File)
		_, warnings, err = spec.ParseConnection(agent.Connection(p.Target))
		assert.NoError(t, err, p.File)
		assert.Empty(t, warnings, p.File)
	}
}

func TestOnlyTheDatabaseExampleHasDataVolumes(t *testing.T) {
	policies, err := Load("../../examples/policies", nil)
	require.NoError(t, err)

	stateful := map[string]bool{}
	for _, p := range policies {
		parsed, _, err := spec.Parse(p.Config)
		require.NoError(t, err, p.File)
		stateful[parsed.Pool] = parsed.Stateful()
	}

	assert.Equal(t, map[string]bool{
		"batch":    false,
		"database": true,
		"services": false,
		"spot":     false,
		"stateful": false,
	}, stateful)
}
