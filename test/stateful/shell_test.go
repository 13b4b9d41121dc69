package stateful_test

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"aws-ec2/plugin/report"
	"aws-ec2/test/rig"
)

// command runs the binary on the pool's policy as an operator does, and requires the exit code. It returns the output.
func (p *pool) command(code int, args ...string) string {
	p.t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(p.t.Context(), rig.PluginBin(p.t), append(args, "-")...)
	cmd.Env = rig.Env(slices.Concat(p.Env(), p.EC2.Env())...)
	cmd.Stdin = strings.NewReader(rig.FixedPolicy(poolSize, p.Target))
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	p.t.Logf("$ aws-ec2 %s\n%.6000s%s", strings.Join(args, " "), &stdout, &stderr)
	require.Equal(p.t, code, cmd.ProcessState.ExitCode(), "exit code: %v", err)
	return stdout.String()
}

// entry runs a command with -json, and returns the entry of the pool's policy.
func (p *pool) entry(code int, args ...string) report.Entry {
	p.t.Helper()
	var document struct{ Policies []report.Entry }
	require.NoError(p.t, json.Unmarshal([]byte(p.command(code, append(args, "-json")...)), &document))
	require.Len(p.t, document.Policies, 1)
	return document.Policies[0]
}
