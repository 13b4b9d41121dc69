// Package pool says when each pool runs a pass, and which pass comes first. A pass has package observe
// read, package plan decide and package apply write. All of a pool's passes are run by its one loop,
// which Status, Scale and EC2's notices wake. Left alone, it only finishes removals that have begun.
package pool

import (
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool/apply"
	"aws-ec2/plugin/pool/background"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/plugin/pool/journal"
	"aws-ec2/plugin/pool/observe"
	"aws-ec2/plugin/spec"
)

// Shared is what the pools of one process have in common.
type Shared struct {
	clients  func() client.Set
	tasks    *background.Tasks
	readings *observe.Shared
	journal  journal.Shared
	turns    turns
}

// NewShared returns the common ground for a process's pools. clients returns those of the present config.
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

// driver is what a pass works with.
type driver struct {
	observer *observe.Observer
	applier  *apply.Applier
	journal  *journal.Journal
	turns    turns
}

func newDriver(shared *Shared, log hclog.Logger) driver {
	j := journal.New(&shared.journal, journal.NewLog(log))
	return driver{
		observer: observe.New(shared.readings, j),
		applier:  apply.New(shared.clients, shared.tasks, j.Record),
		journal:  j,
		turns:    shared.turns,
	}
}

// remember keeps what later snapshots need to know of a plan.
func (d driver) remember(s spec.Spec, snap *roster.Snapshot, decided *plan.Plan) {
	d.journal.Log.Orders(d.journal.Memory().Orders(), decided)
	d.journal.Record(memory.Planned{Plan: decided, At: snap.Now})
	d.announce(s, snap, decided)
}

// announce tells the other pools, and the watch for notices, which instances the pool has.
func (d driver) announce(s spec.Spec, snap *roster.Snapshot, decided *plan.Plan) {
	if !s.DryRun {
		d.journal.Record(memory.Announced{Owner: s.Owner(), Arrivals: decided.Arrivals, At: snap.Now})
	}
	d.observer.TrackInstances(s, snap.Instances)
}

// Pool is one pool of instances. It is safe for concurrent use.
type Pool struct {
	shared   *Shared
	driver   driver
	policies *policyWatch
	inbox    inbox

	// latest is the last Status, or nil.
	latest atomic.Pointer[lastStatus]
	// told is the count that Status last gave, or nil once a Scale has followed.
	told   atomic.Pointer[int]
	survey survey
	// measuring is held while the metric is worked out.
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
	l := &loop{driver: p.driver, tasks: shared.tasks, policies: p.policies, inbox: p.inbox, lastStatus: p.LastStatus}
	shared.tasks.Go(l.runForGood)
	return p
}
