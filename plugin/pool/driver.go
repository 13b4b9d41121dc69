package pool

import (
	"github.com/hashicorp/go-hclog"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool/apply"
	"aws-ec2/plugin/pool/journal"
	"aws-ec2/plugin/pool/observe"
	"aws-ec2/plugin/spec"
)

// driver holds the parts that a pass reads, writes and remembers through.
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

// remember logs new orders, and records what later snapshots need to know of a plan.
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
