// Package cli_test runs the real binary as an operator does, against a real
// Nomad server and the stand-in for EC2.
package cli_test

import (
	"encoding/json"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"aws-ec2/plugin/report"
	"aws-ec2/test/rig"
)

// agentConfig is an agent's config in which check finds no fault.
const agentConfig = `
apm "nomad-apm" {
  driver = "nomad-apm"
  config = { node_filter_ignore_drain = "true" }
}
apm "aws-ec2" {
  driver = "aws-ec2"
  args   = ["apm"]
}
target "aws-ec2" { driver = "aws-ec2" }
`

// shell is a folder and an environment to run the binary in.
type shell struct {
	t     *testing.T
	dir   string
	env   []string
	stdin string
}

// newShell returns a shell whose environment points at w. If w is nil, it points at a port that nothing listens on.
func newShell(t *testing.T, w *rig.World) *shell {
	t.Helper()
	s := &shell{t: t, dir: t.TempDir()}
	if w != nil {
		s.env = slices.Concat(w.Env(), w.EC2.Env(), []string{"TMPDIR=" + s.dir})
		return s
	}
	closed := httptest.NewServer(nil)
	closed.Close()
	s.env = []string{
		"NOMAD_ADDR=" + closed.URL, "AWS_ENDPOINT_URL=" + closed.URL, "AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=secret", "AWS_MAX_ATTEMPTS=1", "TMPDIR=" + s.dir,
	}
	return s
}

// write saves a file, and returns its name.
func (s *shell) write(name, content string) string {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o750))
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o600))
	return name
}

// policy saves a policy file with the given target block, and returns its name.
func (s *shell) policy(target map[string]string) string {
	s.t.Helper()
	return s.write("workers.hcl", rig.FixedPolicy(1, target))
}

func (s *shell) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), rig.PluginBin(s.t), args...)
	cmd.Dir = s.dir
	cmd.Env = rig.Env(s.env...)
	return cmd
}

type result struct{ stdout, stderr string }

// run runs the binary, and requires the given exit code.
func (s *shell) run(code int, args ...string) result {
	s.t.Helper()
	var stdout, stderr strings.Builder
	cmd := s.command(args...)
	cmd.Stdin = strings.NewReader(s.stdin)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	s.t.Logf("$ aws-ec2 %s\n%.6000s%s", strings.Join(args, " "), &stdout, &stderr)
	require.Equal(s.t, code, cmd.ProcessState.ExitCode(), "exit code: %v", err)
	return result{stdout.String(), stderr.String()}
}

// entries runs the binary with -json, and returns the entry of each policy.
func (s *shell) entries(code int, args ...string) []report.Entry {
	s.t.Helper()
	var document struct{ Policies []report.Entry }
	out := s.run(code, append(args, "-json")...).stdout
	require.NoError(s.t, json.Unmarshal([]byte(out), &document))
	require.NotEmpty(s.t, document.Policies)
	return document.Policies
}

// onTerminal runs the binary on a terminal of 80 columns, and returns the screen.
func (s *shell) onTerminal(args ...string) string {
	s.t.Helper()
	cmd := s.command(args...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	require.NoError(s.t, err)
	defer terminal.Close()
	screen, _ := io.ReadAll(terminal) // Linux ends a terminal's output with an error.
	require.NoError(s.t, cmd.Wait(), "%s", screen)
	return string(screen)
}
