// Package background runs the work that outlives a call of the agent, and ends all of it together.
// It imports no other package of the plugin.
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
	// running counts the tasks. It is not a WaitGroup, since a task may be started while Close waits.
	running int
	// ended has the lock that guards running, and is signalled when running changes.
	ended *sync.Cond
}

// New returns tasks that log their panics.
func New(log hclog.Logger) *Tasks {
	life, end := context.WithCancel(context.Background())
	return &Tasks{Life: life, log: log, end: end, ended: sync.NewCond(&sync.Mutex{})}
}

// Go runs work in the background. Work that is started after Close still runs, and finds that Life has ended.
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

// Close stops all work wherever it has got to, as a crash would.
// It waits until every task has returned, also the tasks that are started meanwhile.
func (t *Tasks) Close() {
	t.end()
	t.ended.L.Lock()
	defer t.ended.L.Unlock()
	for t.running > 0 {
		t.ended.Wait()
	}
}

// Signal wakes the receiver of a channel whose buffer holds one value. It does nothing if a signal is already waiting.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
