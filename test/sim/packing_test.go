package sim

import (
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize/convex/lp"

	"aws-ec2/scaleutils/nomad"
)

// The reachable bound is the cost of the best packing of whole allocations on whole instances.
// That is too slow to find exactly, so it is approached from below, and never flatters the plugin.
//
// The method is that of the cutting stock problem. Give each size of allocation a worth, such that
// no instance can hold more worth than its price. No packing then costs less than the worth of all
// the work. A linear program finds the highest such worths, and learns the ways to fill an instance as it goes.

// Every size in the simulation is a multiple of these.
const cpuStep, memoryStep = 100, 100

// filling is one way to fill an instance of a size. It counts the allocations of each size.
type filling struct {
	size   nomad.Resources
	counts map[nomad.Resources]int
}

func (f filling) worth(worths map[nomad.Resources]float64) (sum float64) {
	for size, n := range f.counts {
		sum += float64(n) * worths[size]
	}
	return sum
}

// packer remembers the fillings that mattered last time, since the work changes little between samples.
type packer struct{ fillings []filling }

// cost returns a price by the hour that no packing of the work can beat. The work counts allocations by size.
func (p *packer) cost(t *testing.T, rates []rate, work map[nomad.Resources]int) float64 {
	if len(work) == 0 {
		return 0
	}
	return wholeCost(rates, totalOf(work), p.worthOf(t, rates, work))
}

func (p *packer) worthOf(t *testing.T, rates []rate, work map[nomad.Resources]int) float64 {
	prices := lo.SliceToMap(rates, func(r rate) (nomad.Resources, float64) { return r.size, r.price })
	// These keep the program bounded: each size of allocation fits the largest instance.
	fillings := lo.Filter(p.fillings, func(f filling, _ int) bool { return lo.HasKey(prices, f.size) })
	for _, size := range sortedSizes(work) {
		fillings = append(fillings, filling{rates[0].size, map[nomad.Resources]int{size: 1}})
	}
	for {
		worths := highestWorths(t, fillings, prices, work)
		known := len(fillings)
		for _, r := range rates {
			best := richestFilling(r.size, worths)
			if best.worth(worths) > r.price*(1+1e-6) {
				fillings = append(fillings, best)
			}
		}
		if len(fillings) == known {
			p.fillings = filter(fillings, func(f filling) bool { return f.worth(worths) > 0.995*prices[f.size] })
			p.fillings = p.fillings[max(0, len(p.fillings)-2*len(work)):]
			return filling{counts: work}.worth(worths)
		}
	}
}

func sortedSizes[V any](bySize map[nomad.Resources]V) []nomad.Resources {
	return slices.SortedFunc(maps.Keys(bySize), func(a, b nomad.Resources) int {
		return lo.CoalesceOrEmpty(b.MemoryMB-a.MemoryMB, b.CPU-a.CPU)
	})
}

// highestWorths makes the work worth the most, while no filling is worth more than its instance's price.
func highestWorths(
	t *testing.T,
	fillings []filling,
	prices map[nomad.Resources]float64,
	work map[nomad.Resources]int,
) map[nomad.Resources]float64 {
	sizes := sortedSizes(work)
	// Each filling has a row, and a column for what its worth leaves of the price.
	columns := len(sizes) + len(fillings)
	objective := make([]float64, columns)
	rows := mat.NewDense(len(fillings), columns, nil)
	var limits []float64
	var slacks []int
	for row, f := range fillings {
		for column, size := range sizes {
			objective[column] = -float64(work[size])
			rows.Set(row, column, float64(f.counts[size]))
		}
		rows.Set(row, len(sizes)+row, 1)
		// Limits that differ a little keep the simplex method from going in circles.
		limits = append(limits, prices[f.size]*(1-1e-8*float64(row)))
		slacks = append(slacks, len(sizes)+row)
	}
	_, solution, err := lp.Simplex(objective, rows, limits, 1e-9, slacks)
	require.NoError(t, err)
	worths := map[nomad.Resources]float64{}
	for column, size := range sizes {
		worths[size] = solution[column]
	}
	return worths
}

// richestFilling solves the knapsack problem for one instance.
func richestFilling(room nomad.Resources, worths map[nomad.Resources]float64) filling {
	type cell struct {
		worth float64
		last  nomad.Resources
	}
	rows, columns := room.CPU/cpuStep+1, room.MemoryMB/memoryStep+1
	cells := make([]cell, rows*columns)
	for _, size := range sortedSizes(worths) {
		cpu, memory, worth := size.CPU/cpuStep, size.MemoryMB/memoryStep, worths[size]
		for row := cpu; row < rows; row++ {
			for column := memory; column < columns; column++ {
				with := cells[(row-cpu)*columns+column-memory].worth + worth
				if with > cells[row*columns+column].worth {
					cells[row*columns+column] = cell{with, size}
				}
			}
		}
	}
	best := filling{room, map[nomad.Resources]int{}}
	for {
		c := cells[room.CPU/cpuStep*columns+room.MemoryMB/memoryStep]
		if c.worth == 0 {
			return best
		}
		best.counts[c.last]++
		room = room.Minus(c.last)
	}
}

// wholeCost is the lowest price of whole instances whose sizes add up to the need, and that is no less than a floor.
func wholeCost(rates []rate, need nomad.Resources, floor float64) float64 {
	least := math.Inf(1)
	spent := 0.0
	for need.CPU > 0 || need.MemoryMB > 0 || spent < floor-1e-6 {
		if len(rates) > 1 {
			least = min(least, spent+wholeCost(rates[1:], need, floor-spent))
		}
		need = need.Minus(rates[0].size)
		spent += rates[0].price
	}
	return min(least, spent)
}

func TestTheReachableBoundCountsGapsThatNoPackingAvoids(t *testing.T) {
	large := rate{nomad.Resources{CPU: 7900, MemoryMB: 15900}, 0.2}
	small := rate{nomad.Resources{CPU: 3900, MemoryMB: 7900}, 0.1}
	// A large instance holds five of these, and a small one two.
	heavy := nomad.Resources{CPU: 300, MemoryMB: 3000}

	assert.InDelta(t, 4.2, new(packer).cost(t, []rate{large, small}, map[nomad.Resources]int{heavy: 105}), 1e-9)
	assert.InDelta(t, 0.3, new(packer).cost(t, []rate{large, small}, map[nomad.Resources]int{heavy: 7}), 1e-9)
	assert.InDelta(t, 0.5, new(packer).cost(t, []rate{small}, map[nomad.Resources]int{heavy: 10}), 1e-9)
}
