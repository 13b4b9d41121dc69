package loopback

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

var motoAddress = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// StartMoto runs the program in MOTO_SERVER, and returns its URL.
func StartMoto(t *testing.T) string {
	program := os.Getenv("MOTO_SERVER")
	if program == "" {
		require.Empty(t, os.Getenv("CI"), "CI must run the moto check: set MOTO_SERVER to the path of moto_server")
		t.Skip("the moto check was left out: MOTO_SERVER is not set")
	}
	moto := exec.CommandContext(t.Context(), program, "-H", "127.0.0.1", "-p", "0")
	moto.Env = []string{"AWS_EC2_METADATA_DISABLED=true", "MOTO_EC2_LOAD_DEFAULT_AMIS=false"}
	log, err := moto.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, moto.Start())
	t.Cleanup(func() { _ = moto.Wait() }) // The test's context has killed it.

	lines := bufio.NewScanner(log)
	for lines.Scan() {
		url := motoAddress.FindString(lines.Text())
		if url != "" {
			// Moto would block once the pipe was full.
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return url
		}
		t.Log(lines.Text())
	}
	require.FailNow(t, "moto ended before it listened")
	return ""
}
