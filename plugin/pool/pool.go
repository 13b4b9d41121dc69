// Package pool says when each pool runs a pass, and which pass comes first. In a pass, package observe
// reads, package plan decides and package apply writes. Each pool has one loop that runs all of its passes.
// Status, Scale and EC2's notices wake the loop. When nothing wakes it, it only finishes the removals that have begun.
//
// The package may import its subpackages, the planner, spec, report, cloud and scaleutils/nomad. It reaches AWS
// and Nomad only through the interfaces of package client, and never imports an AWS client.
package pool

import (
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool/background"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/plugin/pool/journal"
	"aws-ec2/plugin/pool/observe"
)

// Shared is what the pools of one process have in common.
type Shared struct {
	clients  func() client.Set
	tasks    *background.Tasks
	readings *observe.Shared
	journal  journal.Shared
	turns    turns
}

// NewShared returns the state that a process's pools share. The func clients returns the clients of the present config.
func NewShared(clients func() client.Set, self roster.Self, log hclog.Logger) *Shared {
	tasks := background.New(log)
	readers := func() client.Readers { return clients().Readers() }
	return &Shared{
		clients:  clients,
		tasks:    tasks,
		readings: observe.NewShared(readers, tasks, journal.NewLog(log), self),
		turns:    newTurns(),
	}
}

// Close stops the work of every pool wherever it has got to, as a crash would.
func (s *Shared) Close() { s.tasks.Close() }

// Pool is one pool of instances. It is safe for concurrent use.
type Pool struct {
	shared   *Shared
	driver   driver
	policies *policyWatch
	inbox    inbox

	// latest is the last call of Status, or nil.
	latest atomic.Pointer[lastStatus]
	// reportedCount is the count that Status last gave the agent, or nil once a Scale has followed.
	reportedCount atomic.Pointer[int]
	survey        survey
	// measuring is held while the metric's answer is worked out and recorded.
	measuring sync.Mutex
}

// New returns a pool that does nothing until Status or Scale is called.
func New(shared *Shared, log hclog.Logger) *Pool {
	p := &Pool{
		shared:   shared,
		driver:   newDriver(shared, log),
		policies: &policyWatch{},
		inbox:    inbox{scales: make(chan *scaleCall), ticks: make(chan tick)},
	}
	l := &loop{
		driver:     p.driver,
		tasks:      shared.tasks,
		policies:   p.policies,
		inbox:      p.inbox,
		lastStatus: p.LastStatus,
	}
	shared.tasks.Go(l.runForGood)
	return p
}
