// Package demand says how many nodes, of which kind, the waiting work needs. It gives the work the free room first,
// then the nodes that are booting, then the nodes that a scale-in is draining, and only then new nodes.
// The function run, in planner.go, lists these steps.
//
// The package does no I/O and reads no clock. It asks package fit whether work fits a node, package shape what a new
// node would be, and package placement what can be launched. It may import those, and whatever else is below it in
// the table in docs/architecture.md.
package demand

import (
	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/plan/shape"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/zones"
)

// Supply is what the pool has, and what it could launch, after the earlier steps of the plan.
type Supply struct {
	Pool   *roster.Roster
	Shapes *shape.Shapes
	Placer *placement.Placer
	// Tally is the pool's count by zone.
	Tally zones.Tally
	// OnDemand is the part of Tally that on-demand instances hold.
	OnDemand zones.Tally
	Budget   placement.Budget
	// Arrivals are the pool's own instances that will soon take work.
	Arrivals []roster.Arrival
	// Draining are the members that a scale-in is draining, and that could be taken back.
	Draining []*roster.Member
	// Unlaunched are the instances that an Auto Scaling group has yet to launch, and may fail to launch.
	Unlaunched []*fit.Shape
	Asker      Asker
}

// Asker is who wants to know the demand. It matters for work that has waited so long that an earlier process
// may have launched a node for it in vain.
type Asker int8

// The askers.
const (
	// RunningPlugin gives such work one instance first, to see whether the node takes the work.
	RunningPlugin Asker = iota
	// Onlooker is a command that cannot see the running plugin's back-offs. It shows no launch for such work.
	Onlooker
	// Adviser is a command for a pool that cannot have launched for the work, because the pool is at its max
	// or follows another metric. It shows all the nodes that would place the work.
	Adviser
)

// Need is one more unit of the count. Exactly one of TakeBack, Launch and Obstacle is set.
type Need struct {
	reason.Note
	TakeBack *roster.Member
	Launch   *cloud.Launch
	Obstacle placement.Obstacle
	// priority is the highest job priority among the work that the node would take.
	priority int
}

// onDemand reports whether an on-demand instance meets the need.
func (n Need) onDemand() bool {
	launches := n.Launch != nil && n.Launch.Market == cloud.OnDemand
	takesBack := n.TakeBack != nil && n.TakeBack.Instance.Market == cloud.OnDemand
	return launches || takesBack
}

// Demand is what the work asks of the pool.
type Demand struct {
	// Needs are in the order in which they should be met.
	Needs []Need
	// Waiting is the queued work that concerns the pool.
	Waiting []Waiting
	// NewNodes are the new nodes that the waiting work needs in all.
	NewNodes []Nodes
	// OnTrial are the IDs of fresh instances that still have time to take the work. If a scale-in removed them
	// before that time is up, the work would only get other instances like them.
	OnTrial []string
	// Slack is how many nodes could go while the pool still keeps spare_nodes.
	Slack int
	// Spares are the allocations of spare_for. A scale-in has to leave room for them.
	Spares   []fit.Spare
	Warnings []reason.Note
	// Unknown is set if the work may need more nodes than Needs says, and tells what is not known.
	Unknown reason.Note
	// Attempts records how each waiting task group has fared, for the next evaluation.
	Attempts map[nomad.TaskGroupID]roster.Attempt
}

// Of returns the demand that the work makes. It changes none of its arguments.
//
// The first run gives each task group the type that suits it. If small work could then take the nodes of large
// work, further runs try the two remedies that contest.go describes.
func Of(work *nomad.Work, supply Supply) Demand {
	work = fit.AfterPreemption(supply.Pool.Nodes, work)
	mixed := run(work, supply, nil)
	contest := mixed.findContest()
	if contest == nil {
		return mixed.Demand
	}

	mayYield := contest.mayYield(mixed)
	alike := run(work, supply, contest)
	allowed := allowanceFor(supply.Pool.Spec, mayYield)
	if contest.affordable(contest.billOf(alike), contest.billOf(mixed), allowed) {
		return alike.Demand
	}
	if mayYield {
		contest.smallFirst = true
		return run(work, supply, contest).Demand
	}
	return mixed.Demand
}
