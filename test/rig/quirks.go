package rig

import (
	"slices"

	"github.com/hashicorp/nomad/api"
)

// Quirk is a way in which an allocation on a played client falls short.
type Quirk int

// The quirks.
const (
	// StaysPending keeps a placed allocation from starting.
	StaysPending Quirk = iota
	// Unhealthy has an allocation report bad health as it starts.
	Unhealthy
	// SlowToStop keeps an allocation running after it was told to stop.
	SlowToStop
	// SlowToStart has an allocation take a second and a half to start.
	SlowToStart
)

// Match selects allocations.
type Match func(*api.AllocationListStub) bool

// OfJob matches the allocations of a job.
func OfJob(id string) Match { return func(a *api.AllocationListStub) bool { return a.JobID == id } }

// OnNode matches the allocations on a node.
func OnNode(id string) Match { return func(a *api.AllocationListStub) bool { return a.NodeID == id } }

// Running matches the allocations that their client reports as running.
func Running(a *api.AllocationListStub) bool { return a.ClientStatus == api.AllocClientStatusRunning }

// Wanted matches the allocations that the server has not told to stop.
func Wanted(a *api.AllocationListStub) bool { return a.DesiredStatus == api.AllocDesiredStatusRun }

func all(matches []Match) Match {
	return func(a *api.AllocationListStub) bool {
		return !slices.ContainsFunc(matches, func(match Match) bool { return !match(a) })
	}
}

type rule struct {
	quirk Quirk
	match Match
}

// Misbehave gives a quirk to the allocations that pass every match, present and
// future, until release is called. Those that it held back then go on.
func (n *Nomad) Misbehave(quirk Quirk, matches ...Match) (release func()) {
	s, added := n.stage, &rule{quirk, all(matches)}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules = append(s.rules, added)
	return func() {
		defer s.prompt()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.rules = slices.DeleteFunc(s.rules, func(r *rule) bool { return r == added })
	}
}

// Finish has the matching allocations that run on played clients end well, as batch work does.
func (n *Nomad) Finish(matches ...Match) {
	n.t.Helper()
	n.end(api.AllocClientStatusComplete, matches)
}

// Fail has the matching allocations that run on played clients fail.
func (n *Nomad) Fail(matches ...Match) {
	n.t.Helper()
	n.end(api.AllocClientStatusFailed, matches)
}

func (n *Nomad) end(status string, matches []Match) {
	n.t.Helper()
	for _, alloc := range n.Allocs(Running, all(matches)) {
		if c := n.stage.client(alloc.NodeID); c != nil {
			must(n.t, c.report(allocUpdate(alloc, status)), "end "+alloc.Name)
		}
	}
}
