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
	// starting keeps a task from being added while Close begins to wait.
	starting sync.Mutex
}

// New returns tasks that log their panics.
func New(log hclog.Logger) *Tasks {
	life, end := context.WithCancel(context.Background())
	return &Tasks{Life: life, log: log, end: end}
}

// Go runs work in the background. Work that comes after Close is not waited for, and finds its Life over.
func (t *Tasks) Go(work func()) {
	task := func() { _ = t.Survive(work) }
	t.starting.Lock()
	defer t.starting.Unlock()
	if t.Life.Err() != nil {
		go task()
		return
	}
	t.running.Go(task)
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
	t.starting.Lock()
	t.end()
	t.starting.Unlock()
	t.running.Wait()
}

// Signal wakes whoever waits on a channel with room for one, unless it is awake already.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
