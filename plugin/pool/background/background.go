// Package background runs the work that outlives a call of the agent, and ends all of it together.
package background

import (
	"context"
	"fmt"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/sourcegraph/conc/panics"
)

// Tasks are the goroutines of one process's pools.
type Tasks struct {
	// Life ends when the tasks are closed.
	Life context.Context

	log     hclog.Logger
	end     context.CancelFunc
	running sync.WaitGroup
}

// New returns tasks that log their panics.
func New(log hclog.Logger) *Tasks {
	life, end := context.WithCancel(context.Background())
	return &Tasks{Life: life, log: log, end: end}
}

// Go runs work in the background.
func (t *Tasks) Go(work func()) {
	t.running.Go(func() { _ = t.Survive(work) })
}

// Survive turns a panic in work into an error. The agent never restarts a dead plugin.
func (t *Tasks) Survive(work func()) error {
	caught := panics.Try(work)
	if caught == nil {
		return nil
	}
	t.log.Error("recovered from a panic; please report it", "panic", caught.String())
	return fmt.Errorf("internal error: %v", caught.Value)
}

// Close stops all work wherever it has got to, as a crash would, and waits for it.
func (t *Tasks) Close() {
	t.end()
	t.running.Wait()
}

// Signal wakes whoever waits on a channel with room for one, unless it is awake already.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
