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

	log hclog.Logger
	end context.CancelFunc
	// running is no WaitGroup, since a task may be started while Close waits. ended guards it, and is signalled when it changes.
	running int
	ended   *sync.Cond
}

// New returns tasks that log their panics.
func New(log hclog.Logger) *Tasks {
	life, end := context.WithCancel(context.Background())
	return &Tasks{Life: life, log: log, end: end, ended: sync.NewCond(&sync.Mutex{})}
}

// Go runs work in the background. Work that comes after Close finds its Life over.
func (t *Tasks) Go(work func()) {
	t.count(1)
	go func() {
		defer t.count(-1)
		_ = t.Survive(work)
	}()
}

func (t *Tasks) count(change int) {
	t.ended.L.Lock()
	defer t.ended.L.Unlock()
	t.running += change
	t.ended.Broadcast()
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

// Close stops all work wherever it has got to, as a crash would. It waits for that, and for any that it starts meanwhile.
func (t *Tasks) Close() {
	t.end()
	t.ended.L.Lock()
	defer t.ended.L.Unlock()
	for t.running > 0 {
		t.ended.Wait()
	}
}

// Signal wakes whoever waits on a channel with room for one, unless it is awake already.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
