// Package pool runs one pool: it observes EC2 and Nomad, has package plan decide,
// and applies the plan. All of a pool's plans are applied by its one loop, which Status,
// Scale and EC2's notices wake. Left alone, it only finishes removals that have begun.
package pool

import (
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// Pool is one pool of instances. It is safe for concurrent use.
type Pool struct {
	shared *Shared
	log    *poolLog
	memory memory
	// tagging is true while the tags of a plan are being written.
	tagging atomic.Bool

	instances reading[[]cloud.Instance]
	group     groupReadings
	// nodeList and nodes are Status's readings, without and with each node's details.
	nodeList, nodes reading[[]*nomad.Node]

	// protectors stands for Status's reading of them, which goes into the memory.
	protectors reading[struct{}]
	// ran is the metric's reading of what ran on its idle nodes.
	ran reading[*nomad.Work]
	// latest is the last Status, or nil.
	latest atomic.Pointer[lastStatus]
	// told is the count that Status last gave, or nil once a Scale has followed.
	told   atomic.Pointer[int]
	vitals vitals
	// measuring is held while the metric is worked out.
	measuring sync.Mutex

	// These are the loop's inputs.
	scales  chan *scaleCall
	ticks   chan tick
	noticed chan struct{}
}

// New returns a pool that does nothing until Status or Scale is called.
func New(shared *Shared, log hclog.Logger) *Pool {
	p := &Pool{shared: shared, log: &poolLog{Logger: log}, scales: make(chan *scaleCall), ticks: make(chan tick), noticed: make(chan struct{}, 1)}
	shared.spawn((&loop{Pool: p}).run)
	return p
}
