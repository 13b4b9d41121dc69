package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"aws-ec2/test/rig"
)

func TestNomadAcceptsTheExampleJobs(t *testing.T) {
	n := rig.StartNomad(t, rig.NomadOptions{})
	for _, args := range [][]string{
		{
			"-var", "plugin_url=http://127.0.0.1/aws-ec2.zip",
			"-var", "plugin_sha256=" + strings.Repeat("0", 64),
			"autoscaler.nomad.hcl",
		},
		{"stateful/database.nomad.hcl"},
	} {
		validate := exec.Command(rig.NomadBin(t), append([]string{"job", "validate"}, args...)...)
		validate.Dir = filepath.Join(rig.Root(t), "examples")
		validate.Env = rig.Env(n.Env()...)
		out, err := validate.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
}
