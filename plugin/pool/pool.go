// Package pool runs one pool: it observes EC2 and Nomad, has package plan decide,
// and applies the plan. Between calls it only finishes removals that it began.
package pool

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/sourcegraph/conc/panics"
	"golang.org/x/sync/semaphore"
)

// Shared is what the pools of one process have in common.
type Shared struct {
	// clients returns the clients of the present config.
	clients    func() Clients
	agentAlloc string
	// room is held from reading the cluster's work until the drains that rest on
	// that reading have begun, so that two pools never spend the same room.
	room *semaphore.Weighted
}

// NewShared returns the common ground for a process's pools. agentAlloc is the
// allocation that the process runs in, or "".
func NewShared(clients func() Clients, agentAlloc string) *Shared {
	return &Shared{clients: clients, agentAlloc: agentAlloc, room: semaphore.NewWeighted(1)}
}

// Pool is one pool of instances. It is safe for concurrent use.
type Pool struct {
	shared   *Shared
	log      *poolLog
	memory   memory
	notices  noticeCache
	policies policyWatch

	// acting is held for the length of an action, and guards finishing.
	acting    *semaphore.Weighted
	finishing bool
	// wake wakes the finisher when an action has changed something.
	wake      chan struct{}
	upkeeping atomic.Bool
	// lastCount is the count at the last Status.
	lastCount atomic.Int64

	warmUp sync.Once
	warm   chan struct{}

	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup
}

// New returns a pool that does nothing until Status or Scale is called.
func New(shared *Shared, log hclog.Logger) *Pool {
	life, end := context.WithCancel(context.Background())
	return &Pool{
		shared: shared,
		log:    &poolLog{Logger: log},
		acting: semaphore.NewWeighted(1),
		wake:   make(chan struct{}, 1),
		warm:   make(chan struct{}),
		life:   life,
		end:    end,
	}
}

// Close stops the pool's work wherever it has got to, as a crash would.
func (p *Pool) Close() {
	p.end()
	p.background.Wait()
}

// spawn runs work in the background.
func (p *Pool) spawn(work func()) {
	p.background.Go(func() { p.survive(work) })
}

// survive outlives a panic in work. The agent never restarts a dead plugin.
func (p *Pool) survive(work func()) {
	if caught := panics.Try(work); caught != nil {
		p.log.Error("recovered from a panic; please report it", "panic", caught.String())
	}
}
