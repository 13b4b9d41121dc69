package rig

import (
	"slices"

	"github.com/hashicorp/nomad/api"
)

// Quirk is a way in which an allocation on a played client misbehaves.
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

type quirkRule struct {
	quirk Quirk
	match Match
}

// Misbehave gives a quirk to the allocations that pass every match, present and
// future, until release is called. The allocations that the quirk held back then go on.
func (n *Nomad) Misbehave(quirk Quirk, matches ...Match) (release func()) {
	p := n.player
	added := &quirkRule{quirk, all(matches)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, added)
	return func() {
		defer p.recheck()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.rules = slices.DeleteFunc(p.rules, func(r *quirkRule) bool { return r == added })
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
		c := n.player.client(alloc.NodeID)
		if c != nil {
			must(n.t, c.report(allocUpdate(alloc, status)), "end "+alloc.Name)
		}
	}
}

// Crash is [Nomad.Fail] for allocations that have yet to start.
func (n *Nomad) Crash(matches ...Match) {
	n.t.Helper()
	for _, alloc := range n.Allocs(Wanted, all(matches)) {
		update := allocUpdate(alloc, api.AllocClientStatusFailed)
		must(n.t, n.player.client(alloc.NodeID).report(update), "crash "+alloc.Name)
	}
}
