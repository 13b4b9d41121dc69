package stateful_test

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pulse counts the members whose process is alive, without asking Nomad or the plugin. Each member
// holds a named pipe open, so the kernel reports every start and every end, however it comes.
type pulse struct {
	// dir has one pipe for each ordinal, named by its number.
	dir   string
	ended atomic.Bool

	mu         sync.Mutex
	up, fewest int
}

func takePulse(t *testing.T, ordinals int) *pulse {
	t.Helper()
	p := &pulse{dir: t.TempDir()}
	for ordinal := range ordinals {
		path := filepath.Join(p.dir, strconv.Itoa(ordinal))
		require.NoError(t, syscall.Mkfifo(path, 0o600))
		done := make(chan struct{})
		go func() {
			defer close(done)
			assert.NoError(t, p.follow(path))
		}()
		t.Cleanup(func() { p.stop(path, done) })
	}
	return p
}

func (p *pulse) follow(path string) error {
	for !p.ended.Load() {
		pipe, err := os.Open(path) // This waits for a writer.
		if err != nil {
			return err
		}
		p.add(1)
		_, err = io.Copy(io.Discard, pipe)
		p.add(-1)
		_ = pipe.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// stop wakes the pipe's reader, by opening and closing the pipe until the reader has gone. The real members must
// have ended first.
func (p *pulse) stop(path string, done <-chan struct{}) {
	p.ended.Store(true)
	for {
		select {
		case <-done:
			return
		case <-time.After(time.Millisecond):
		}
		pipe, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if err == nil {
			_ = pipe.Close()
		}
	}
}

func (p *pulse) add(change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.up += change
	p.fewest = min(p.fewest, p.up)
}

func (p *pulse) alive() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.up
}

// takeFewest returns the fewest members that were alive at once since the last call.
func (p *pulse) takeFewest() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	fewest := p.fewest
	p.fewest = p.up
	return fewest
}
