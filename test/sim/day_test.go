package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/day"
)

const (
	dayLength = 24 * time.Hour
	// sampleTime is the step in which a bill is summed.
	sampleTime = 10 * time.Second
	// curveStep is the time between two points of a bill's curve.
	curveStep = 5 * time.Minute
	// benchmarkDays is how many seeds the benchmark replays.
	benchmarkDays = 5
	spareAllocs   = 5
)

// arm is one way of scaling.
type arm struct {
	name string
	// target is the share of CPU or memory to scale to. With 0, the plugin's own metric decides.
	target float64
	keys   map[string]string
	// spare is the count that spare_for gives the largest service.
	spare int
}

var (
	threeTypes = map[string]string{
		"aws_instance_types":      "m5.xlarge,m5.large,c5.large",
		"aws_allocation_strategy": "lowest-price",
		"node_filter_ignore_init": "true",
	}
	byPattern = map[string]string{
		"aws_instance_types":      "m*,c*",
		"node_filter_ignore_init": "true",
		"consolidate":             "true",
	}

	arms = []arm{
		{name: day.OneType, target: 0.7, keys: map[string]string{"aws_instance_types": "m5.xlarge"}},
		{name: day.NeededNodes, keys: threeTypes},
		{name: day.Consolidated, keys: lo.Assign(threeTypes, map[string]string{"consolidate": "true"})},
		{name: day.Patterns, keys: byPattern},
		{name: day.Spare, keys: byPattern, spare: spareAllocs},
	}
)

// TestTheDaysOfTheBenchmark is a part of make bench, which holds the figures to their targets.
// Without DAY_BILLS, which names the file to write them to, it replays only the first day.
func TestTheDaysOfTheBenchmark(t *testing.T) {
	path := os.Getenv("DAY_BILLS")
	days := lo.Ternary(path == "", 1, benchmarkDays)
	bills := make([]day.Bill, days*len(arms))
	t.Run("replay", func(t *testing.T) {
		for at := range bills {
			seed := uint64(1 + at/len(arms))
			arm := arms[at%len(arms)]
			t.Run(fmt.Sprintf("%s, day %d", arm.name, seed), func(t *testing.T) {
				t.Parallel()
				bills[at] = replayDay(t, seed, arm)
			})
		}
	})
	if path != "" {
		text, err := json.Marshal(bills)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, text, 0o600))
	}

	first := lo.KeyBy(bills[:len(arms)], func(b day.Bill) string { return b.Arm })
	assert.Less(t, first[day.NeededNodes].Cost, first[day.OneType].Cost)
	assert.Less(t, first[day.Consolidated].Cost, first[day.NeededNodes].Cost)
	for _, b := range bills {
		gap := b.Gap
		parts := gap.System + gap.Packing + gap.BootsAndDrains + gap.Idle +
			gap.OnDemand + gap.SpotPrice + gap.TypeChoice
		assert.InDelta(t, b.Cost-b.Bound, parts, 1e-6, "the parts of the gap add up")
		assert.Greater(t, b.Cost, b.Bound)
	}
}

// Some of the work is small and some large, so the pool has every kind of swap to choose from.
func TestAPoolUnderSteadyLoadAndPricesMakesNoMove(t *testing.T) {
	const settling, watched = time.Hour, 2 * time.Hour
	for seed := range uint64(benchmarkDays) {
		for _, arm := range arms[2:] {
			t.Run(fmt.Sprintf("%s, seed %d", arm.name, seed+1), func(t *testing.T) {
				t.Parallel()
				synctest.Test(t, func(t *testing.T) {
					s := dayScenario(seed+1, arm)
					s.steadyPrices = true
					s.policy["aws_on_demand_base"] = fmt.Sprint(seed % 3)
					w := emptyWorld(s)
					d := w.dice("steady")
					for range 12 {
						w.submitPlain(d, nomad.Service)
					}
					w.keepSpareForLargest(arm.spare)
					w.runFor(t, settling+watched, func() {})

					assert.Empty(t, w.waiting())
					assert.Less(t, w.lastWrite.Sub(w.began), settling)
				})
			})
		}
	}
}

func dayScenario(seed uint64, arm arm) scenario {
	policy := basePolicy()
	maps.Copy(policy, arm.keys)
	policy["aws_capacity_types"] = "spot,on-demand"
	policy["min_count"] = "1"
	return scenario{
		seed:                seed,
		policy:              policy,
		storm:               dayLength,
		interval:            30 * time.Second,
		cooldown:            30 * time.Second,
		target:              arm.target,
		watchesMemory:       true,
		metricIgnoresDrains: true,
		ownMetric:           arm.target == 0,
		policyMax:           maxCount,
	}
}

// runFor runs one agent on the world, and calls sample after each sampleTime.
func (w *world) runFor(t *testing.T, span time.Duration, sample func()) {
	ctx, stop := context.WithCancel(t.Context())
	var agents sync.WaitGroup
	agents.Go(func() { agent{w, "A", tampering{}}.run(ctx) })
	for range span / sampleTime {
		time.Sleep(sampleTime)
		w.visit(sample)
	}
	stop()
	agents.Wait()
	if w.breach != nil {
		t.Error(w.verdict(w.narrate(w.breach.subject, storyLines)))
	}
}

func replayDay(t *testing.T, seed uint64, arm arm) day.Bill {
	bill := day.Bill{Arm: arm.name, Seed: seed}
	synctest.Test(t, func(t *testing.T) {
		w := emptyWorld(dayScenario(seed, arm))
		w.scheduleDay()
		w.keepSpareForLargest(arm.spare)
		var packer packer
		w.runFor(t, dayLength, func() { w.addSample(t, &bill, &packer) })
		bill.Launches = len(w.instances)
		bill.Moved = w.allocsMoved()
	})
	return bill
}

func (w *world) keepSpareForLargest(count int) {
	// A MHz costs about as much as two MB.
	weight := func(j *job) int { return 2*j.size.CPU + j.size.MemoryMB }
	largest := lo.MaxBy(w.services(), func(a, b *job) bool { return weight(a) > weight(b) })
	w.editPolicy("spare_for", fmt.Sprintf("%s/%s/g=%d", largest.id.Namespace, largest.id.Name, count))
}

func (w *world) allocsMoved() int {
	return lo.SumBy(w.instances, func(i *instance) int {
		return count(i.placed, func(a *alloc) bool { return a.Migrating })
	})
}

func (w *world) addSample(t *testing.T, bill *day.Bill, packer *packer) {
	work := totalOf(w.runningBySize())
	point := day.Point{Hour: w.since(w.began).Hours(), Demand: float64(work.CPU) / 1000}
	for _, i := range w.members() {
		point.Hourly += w.priceOf(i.Offer())
		point.Capacity += float64(i.size().CPU) / 1000
	}
	for _, j := range w.jobs {
		bill.Waiting += float64(j.blocked) * sampleTime.Minutes()
		point.Demand += float64(j.blocked*j.size.CPU) / 1000
	}
	if w.since(w.began)%curveStep == 0 {
		bill.Curve = append(bill.Curve, point)
		bill.Reachable += packer.cost(t, w.ratesWithCapacity(), w.runningBySize()) * curveStep.Hours()
		w.addPossibleSavings(&bill.Gap, curveStep.Hours())
	}

	hours := sampleTime.Hours()
	bill.Cost += point.Hourly * hours
	bill.Bound += fractionalCost(w.boundRates(), work) * hours
	w.addToGap(&bill.Gap, hours)
}

// submitPlain adds a job that has a size and a count, and no quirk.
func (w *world) submitPlain(d *dice, kind nomad.JobType) *job {
	j := w.submit(d, kind)
	*j = job{
		id:           j.id,
		kind:         kind,
		count:        j.count,
		size:         j.size,
		maxParallel:  1,
		stopTime:     5 * time.Second,
		healthyAfter: 10 * time.Second,
		runTime:      j.runTime,
	}
	return j
}

// scheduleDay submits twelve services whose counts rise and fall once a day, between their peak and a third of it. A
// burst of batch work comes every hour or so. No zone has spot capacity for two hours of the morning's rise.
func (w *world) scheduleDay() {
	d := w.dice("day")
	w.submitPlain(d, nomad.System)
	for range 12 {
		j := w.submitPlain(d, nomad.Service)
		peak := float64(3 + d.below(10))
		noon := d.between(12*time.Hour, 16*time.Hour)
		for at := time.Duration(0); at < 24*time.Hour; at += d.between(10*time.Minute, 30*time.Minute) {
			w.after(at, func() {
				angle := (at - noon).Hours() * math.Pi / 12
				j.setCount(int(math.Round(peak * (2 + math.Cos(angle)) / 3)))
				j.resized = w.now
				w.evaluate()
			})
		}
	}
	for at := time.Hour; at < 23*time.Hour; at += d.between(30*time.Minute, 90*time.Minute) {
		burst := newDice(w.seed, uint64(at))
		w.after(at, func() {
			j := w.submitPlain(burst, nomad.Batch)
			j.count = 4 + burst.below(17)
			j.runTime = burst.between(10*time.Minute, 40*time.Minute)
		})
	}
	w.after(8*time.Hour, func() {
		for _, zone := range allZones {
			w.startTrouble(soldOut(zone, string(cloud.Spot)), 2*time.Hour)
		}
	})
}
