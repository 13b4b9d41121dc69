// Package day holds the results of a simulated day, which test/sim writes and test/bench reads.
// It imports nothing of the project.
package day

// The arms are the ways of scaling that a day compares.
const (
	OneType      = "one type at 70%"
	NeededNodes  = "needed_nodes, three types"
	Consolidated = "three types, consolidate"
	Patterns     = "patterns, consolidate"
	Spare        = "patterns, consolidate, spare_for"
)

// Bill is what one arm cost on one day, and how well it served the work.
type Bill struct {
	Arm  string
	Seed uint64
	Cost float64
	// Bound is the cost of the running work alone, on fractions of the cheapest spot instances.
	Bound float64
	// Reachable is the cost of that work on whole instances, at the cheapest rate that has capacity.
	Reachable float64
	Gap       Gap
	// Waiting is in allocation-minutes.
	Waiting float64
	// Moved counts the allocations that a drain moved.
	Moved    int
	Launches int
	// Curve has a point for every few minutes.
	Curve []Point
}

// Gap says where the money above the bound went. Its parts add up to the cost less the bound.
type Gap struct {
	// System is for system jobs and reserved resources.
	System float64
	// Packing is for the room that is free on nodes with work.
	Packing float64
	// BootsAndDrains is for the instances that take no work yet, or no more.
	BootsAndDrains float64
	// Idle is for the nodes that take work and have none.
	Idle float64
	// OnDemand and SpotPrice are what those markets cost above the cheapest spot price of the same type.
	OnDemand, SpotPrice float64
	// TypeChoice is what the types cost above the cheapest mix with the same capacity.
	TypeChoice float64

	// Mergeable and MuchCheaperSpot are not part of that sum. Mergeable is the most that replacing several nodes with
	// one could save. MuchCheaperSpot is the most that replacing spot with cheaper spot could save. Each counts only
	// the moves that save enough for the work that they disturb.
	Mergeable, MuchCheaperSpot float64
}

// Point is the pool at one instant.
type Point struct {
	Hour float64
	// Demand is the CPU of the work that runs or waits, in GHz. Capacity is the CPU of the instances.
	Demand, Capacity float64
	// Hourly is the pool's price by the hour.
	Hourly float64
}
