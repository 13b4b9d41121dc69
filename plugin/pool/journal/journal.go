// Package journal takes a pool's events. It gives each event to the memory, to the log and to the counts
// that the gauges show. The log lines about events and plans are worded here.
//
// The package may import report, the planner's packages, cloud and words. It has no client of AWS or Nomad.
package journal

import (
	"maps"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/report"
)

// Shared holds the memory that a process's pools have in common.
type Shared struct {
	mu     sync.Mutex
	memory memory.Process
}

// Journal holds one pool's memory, log and counts. It is safe for concurrent use.
type Journal struct {
	Log    *Log
	shared *Shared

	mu      sync.Mutex
	memory  memory.Pool
	actions map[report.Action]int
}

// New returns an empty journal.
func New(shared *Shared, log *Log) *Journal {
	return &Journal{Log: log, shared: shared, actions: map[report.Action]int{}}
}

// Copy returns a journal that starts with the same memories, and logs nothing.
// What the copy records does not reach the original.
func (j *Journal) Copy() *Journal {
	copied := New(&Shared{}, NewLog(hclog.NewNullLogger()))
	copied.memory = j.Memory()
	j.shared.mu.Lock()
	defer j.shared.mu.Unlock()
	copied.shared.memory = j.shared.memory
	return copied
}

// Record notes an event that has just happened.
func (j *Journal) Record(event memory.Event) {
	j.shared.record(event)
	j.record(event)
	j.Log.event(event)
}

func (s *Shared) record(event memory.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.memory = s.memory.Record(event, time.Now())
}

func (j *Journal) record(event memory.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.memory = j.memory.Record(event, time.Now())
	for action, n := range actionsOf(event) {
		if n > 0 {
			j.actions[action] += n
		}
	}
}

// Memory returns the pool's memory, as it is now.
func (j *Journal) Memory() memory.Pool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.memory
}

// View adds what the pool and the process remember to an observation of the pool with that owner.
func (j *Journal) View(seen roster.Observation, owner string) *roster.Snapshot {
	snap := j.Memory().View(seen, time.Now())
	j.shared.mu.Lock()
	defer j.shared.mu.Unlock()
	j.shared.memory.Show(snap, owner)
	return snap
}

// Actions returns how often each thing has been done, or has failed.
func (j *Journal) Actions() map[report.Action]int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return maps.Clone(j.actions)
}
