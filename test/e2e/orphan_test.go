package e2e_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/nomad-autoscaler/plugins"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/rig"
)

// An agent that is killed does not stop its plugins. A shell stands in for the agent here, because the rig's own
// way to kill the agent kills the plugin too.
func TestThePluginDoesNotOutliveTheProcessThatStartedIt(t *testing.T) {
	t.Parallel()
	output, pluginsEnd, err := os.Pipe()
	require.NoError(t, err)
	defer output.Close()
	require.NoError(t, output.SetReadDeadline(time.Now().Add(time.Minute)))

	parent := exec.Command("sh", "-c", `"$0" & wait`, rig.PluginBin(t))
	parent.Env = append(rig.Env(), "TMPDIR=.", plugins.Handshake.MagicCookieKey+"="+plugins.Handshake.MagicCookieValue)
	parent.Dir = t.TempDir()
	parent.Stdout = pluginsEnd
	parent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, parent.Start())
	defer func() {
		_ = syscall.Kill(-parent.Process.Pid, syscall.SIGKILL)
		_ = parent.Wait()
	}()
	require.NoError(t, pluginsEnd.Close())
	handshake, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	require.Contains(t, handshake, "grpc")

	require.NoError(t, parent.Process.Kill())

	_, err = io.Copy(io.Discard, output)
	require.NoError(t, err, "the plugin still holds its output open")
}
