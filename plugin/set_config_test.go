//go:build unix

package plugin

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATargetAnswersWhileSetConfigConnects(t *testing.T) {
	// The SDK reads its config file while it connects, and a named pipe keeps it waiting there.
	path := filepath.Join(t.TempDir(), "config")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	t.Setenv("AWS_CONFIG_FILE", path)
	target := New(hclog.NewNullLogger())
	t.Cleanup(func() { target.shared.Close() })

	configured := make(chan error, 1)
	go func() { configured <- target.SetConfig(map[string]string{"aws_region": "us-east-1"}) }()
	pipe, err := os.OpenFile(path, os.O_WRONLY, 0) // It returns once the SDK has opened the other end.
	require.NoError(t, err)

	answered := make(chan error, 1)
	go func() { answered <- Answerer{target}.Pools(struct{}{}, new([]Served)) }()
	select {
	case err := <-answered:
		assert.NoError(t, err)
	case <-time.After(10 * time.Second):
		t.Error("the target does not answer while it connects")
	}

	require.NoError(t, pipe.Close())
	require.NoError(t, <-configured)
}
