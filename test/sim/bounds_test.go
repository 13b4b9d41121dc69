package sim

import (
	"math"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/day"
)

// boundTypes are those over which the plain bound is taken, whatever an arm may launch.
var boundTypes = []string{"m5.xlarge", "m5.large", "c5.large"}

// rate is a size of instance, and its price by the hour.
type rate struct {
	size  nomad.Resources
	price float64
}

// cheapestSpot returns a type's lowest spot price in any zone, whether or not that zone has any to sell.
func (w *world) cheapestSpot(instanceType string) float64 {
	return lo.Min(lo.Map(allZones, func(zone string, _ int) float64 {
		return w.priceOf(cloud.Offer{Zone: zone, Type: instanceType, Market: cloud.Spot})
	}))
}

func (w *world) boundRates() []rate {
	return lo.Map(boundTypes, func(name string, _ int) rate { return rate{sizeOf(name), w.cheapestSpot(name)} })
}

// ratesWithCapacity returns the cheapest rate of each size that EC2 sells now, the largest size first. The system jobs
// are subtracted from each size.
func (w *world) ratesWithCapacity() []rate {
	cheapest := map[nomad.Resources]float64{}
	for name, price := range listPrices {
		for _, zone := range allZones {
			if !w.suffers(soldOut(zone, string(cloud.Spot))) {
				price = min(price, w.priceOf(cloud.Offer{Zone: zone, Type: name, Market: cloud.Spot}))
			}
		}
		size := sizeOf(name).Minus(w.systemSize())
		cheapest[size] = min(price, lo.ValueOr(cheapest, size, price))
	}
	return lo.Map(sortedSizes(cheapest), func(size nomad.Resources, _ int) rate { return rate{size, cheapest[size]} })
}

func (w *world) systemSize() (size nomad.Resources) {
	for _, j := range w.jobs {
		if j.kind.PerNode() && !j.purged {
			size = size.Plus(j.size)
		}
	}
	return size
}

// runningBySize counts the allocations that have a place, without the system jobs.
func (w *world) runningBySize() map[nomad.Resources]int {
	counts := map[nomad.Resources]int{}
	for _, j := range w.jobs {
		for _, a := range j.allocs {
			if a.Wanted() && !j.kind.PerNode() {
				counts[j.size]++
			}
		}
	}
	return counts
}

func totalOf(counts map[nomad.Resources]int) (total nomad.Resources) {
	for size, n := range counts {
		total = total.Plus(nomad.Resources{CPU: n * size.CPU, MemoryMB: n * size.MemoryMB})
	}
	return total
}

// fractionalCost is the lowest price of a need, if fractions of instances could be bought. There are two resources, so
// the best mix has two types at most.
func fractionalCost(rates []rate, need nomad.Resources) float64 {
	cpu, memory := float64(need.CPU), float64(need.MemoryMB)
	least := math.Inf(1)
	for _, a := range rates {
		aCPU, aMemory := float64(a.size.CPU), float64(a.size.MemoryMB)
		least = min(least, a.price*max(cpu/aCPU, memory/aMemory))
		for _, b := range rates {
			bCPU, bMemory := float64(b.size.CPU), float64(b.size.MemoryMB)
			determinant := aCPU*bMemory - bCPU*aMemory
			if determinant <= 0 {
				continue
			}
			ofA := (cpu*bMemory - memory*bCPU) / determinant
			ofB := (memory*aCPU - cpu*aMemory) / determinant
			if ofA >= 0 && ofB >= 0 {
				least = min(least, ofA*a.price+ofB*b.price)
			}
		}
	}
	return least
}

// workOn returns the size of a node's allocations, without the system jobs.
func workOn(n *node) (size nomad.Resources) {
	for _, a := range n.allocs {
		if a.Wanted() && !a.JobType.PerNode() {
			size = size.Plus(a.Uses)
		}
	}
	return size
}

// addToGap adds what the pool costs above the bound, for some hours at the present rates.
func (w *world) addToGap(gap *day.Gap, hours float64) {
	var capacity, system nomad.Resources
	atCheapestSpot := 0.0
	for _, i := range w.members() {
		price := w.priceOf(i.Offer())
		switch {
		case i.node == nil || !i.node.takesWork():
			gap.BootsAndDrains += price * hours
			continue
		case workOn(i.node).CPU == 0:
			gap.Idle += price * hours
			continue
		case i.Market == cloud.OnDemand:
			gap.OnDemand += (price - w.cheapestSpot(i.Type)) * hours
		default:
			gap.SpotPrice += (price - w.cheapestSpot(i.Type)) * hours
		}
		capacity = capacity.Plus(i.size())
		system = system.Plus(w.systemSize())
		atCheapestSpot += w.cheapestSpot(i.Type)
	}

	rates, work := w.boundRates(), totalOf(w.runningBySize())
	ofWork := fractionalCost(rates, work)
	withSystem := fractionalCost(rates, work.Plus(system))
	ofCapacity := fractionalCost(rates, capacity)
	gap.System += (withSystem - ofWork) * hours
	gap.Packing += (ofCapacity - withSystem) * hours
	gap.TypeChoice += (atCheapestSpot - ofCapacity) * hours
}

// moves estimates the savings of replacements that the plugin does not make. A move counts if the share of the bill
// that it saves is at least half of the share of the work that it disturbs.
type moves struct {
	*world
	// onSpot are the spot instances that run work.
	onSpot []*instance
	// savingPerDisruption is the least that a move has to save for each unit of its disruption.
	savingPerDisruption float64
}

// disruptionOf counts one for the node, and one for each allocation that would have to move.
func disruptionOf(i *instance) int {
	return 1 + count(i.node.allocs, func(a *alloc) bool { return a.Wanted() && !a.JobType.PerNode() })
}

// addPossibleSavings takes each move to be instant and free, so it errs high.
func (w *world) addPossibleSavings(gap *day.Gap, hours float64) {
	serving := filter(w.members(), func(i *instance) bool { return i.node != nil && i.node.takesWork() })
	bill := lo.SumBy(serving, func(i *instance) float64 { return w.priceOf(i.Offer()) })
	m := moves{world: w, savingPerDisruption: 0.5 * bill / float64(max(lo.SumBy(serving, disruptionOf), 1))}
	// A node with batch work cannot move, and an empty node is left to a scale-in.
	m.onSpot = filter(serving, func(i *instance) bool {
		runsBatch := slices.ContainsFunc(i.node.allocs, func(a *alloc) bool {
			return a.Wanted() && a.JobType == nomad.Batch
		})
		return i.Market == cloud.Spot && workOn(i.node).CPU > 0 && !runsBatch
	})
	gap.MuchCheaperSpot += lo.SumBy(m.onSpot, m.savingOfOtherSpot) * hours
	gap.Mergeable += m.savingOfMerges() * hours
}

// worth returns the saving of a move, or 0 if that is too little for the instances that it disturbs.
func (m moves) worth(saving float64, disturbed ...*instance) float64 {
	if saving < m.savingPerDisruption*float64(lo.SumBy(disturbed, disruptionOf)) {
		return 0
	}
	return saving
}

// savingOfOtherSpot is what the cheapest spot of an instance's size would save, in any zone.
func (m moves) savingOfOtherSpot(i *instance) (saving float64) {
	for name := range listPrices {
		if sizeOf(name) == i.size() {
			saving = max(saving, m.priceOf(i.Offer())-m.cheapestSpot(name))
		}
	}
	return m.worth(saving, i)
}

// savingOfMerges replaces pairs of nodes by the cheapest instance that holds the work of both.
func (m moves) savingOfMerges() (total float64) {
	rates := m.ratesWithCapacity()
	merged := map[*instance]bool{}
	for at, a := range m.onSpot {
		for _, b := range m.onSpot[at+1:] {
			work := workOn(a.node).Plus(workOn(b.node))
			saving := 0.0
			for _, r := range rates {
				if work.Within(r.size) {
					saving = max(saving, m.worth(m.priceOf(a.Offer())+m.priceOf(b.Offer())-r.price, a, b))
				}
			}
			if saving > 0 && !merged[a] && !merged[b] {
				merged[a], merged[b] = true, true
				total += saving
			}
		}
	}
	return total
}
