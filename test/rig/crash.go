package rig

import "github.com/hashicorp/nomad/api"

// Crash is [Nomad.Fail] for allocations that have yet to start.
func (n *Nomad) Crash(matches ...Match) {
	n.t.Helper()
	for _, alloc := range n.Allocs(Wanted, all(matches)) {
		must(
			n.t,
			n.stage.client(alloc.NodeID).report(allocUpdate(alloc, api.AllocClientStatusFailed)),
			"crash "+alloc.Name,
		)
	}
}
