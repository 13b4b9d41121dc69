package sim

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// bill is what one way of scaling made of the day.
type bill struct {
	Cost, Bound float64
	// Waiting is in allocation-minutes.
	Waiting  float64
	Launches int
}

var dayTypes = []string{"m5.xlarge", "m5.large", "c5.large"}

// TestADayOfMixedLoad is also a part of make bench, which holds the figures to their targets.
func TestADayOfMixedLoad(t *testing.T) {
	metric := map[string]string{"aws_instance_types": "m5.xlarge,m5.large,c5.large", "aws_allocation_strategy": "lowest-price", "node_filter_ignore_init": "true"}
	consolidated := maps.Clone(metric)
	consolidated["consolidate"] = "true"
	bills := []bill{replayDay(t, 0.7, map[string]string{"aws_instance_types": dayTypes[0]}), replayDay(t, 0, metric), replayDay(t, 0, consolidated)}
	t.Logf("%+v", bills)

	assert.Less(t, bills[1].Cost, bills[0].Cost)
	assert.Less(t, bills[2].Cost, bills[1].Cost)
	assert.Greater(t, bills[2].Cost, bills[2].Bound)
	if path := os.Getenv("DAY_BILLS"); path != "" {
		text, err := json.Marshal(bills)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, text, 0o600))
	}
}

// replayDay scales to a share of the CPU or memory, or by the plugin's metric if that is 0.
func replayDay(t *testing.T, target float64, keys map[string]string) (b bill) {
	const day, sample = 24 * time.Hour, 10 * time.Second
	policy := basePolicy()
	maps.Copy(policy, keys)
	maps.Copy(policy, map[string]string{"aws_capacity_types": "spot,on-demand", "min_count": "1"})
	synctest.Test(t, func(t *testing.T) {
		w := emptyWorld(scenario{
			seed: 1, policy: policy, storm: day, interval: 30 * time.Second, cooldown: 30 * time.Second,
			target: target, watchesMemory: true, metricIgnoresDrains: true, ownMetric: target == 0, most: maxCount,
		})
		w.scheduleDay()
		ctx, stop := context.WithCancel(t.Context())
		var agents sync.WaitGroup
		agents.Go(func() { agent{w, "A", tampering{}}.run(ctx) })
		for range day / sample {
			time.Sleep(sample)
			w.visit(func() {
				b.Bound += w.cheapestRate() * sample.Hours()
				for _, i := range w.members() {
					b.Cost += w.priceOf(i.Offer()) * sample.Hours()
				}
				for _, j := range w.jobs {
					b.Waiting += float64(j.blocked) * sample.Minutes()
				}
			})
		}
		stop()
		agents.Wait()
		if b.Launches = len(w.instances); w.breach != nil {
			t.Error(w.verdict(w.narrate(w.breach.subject, storyLines)))
		}
	})
	return b
}

// scheduleDay has twelve services follow the sun, from a third of their peak, with a burst of
// batch work every hour or so. No zone has spot for two hours of the morning's rise.
func (w *world) scheduleDay() {
	d := w.dice("day")
	plain := func(kind nomad.JobType, d *dice) *job {
		j := w.submit(d, kind)
		*j = job{id: j.id, kind: kind, count: j.count, size: j.size, maxParallel: 1, stopTime: 5 * time.Second, healthyAfter: 10 * time.Second, runTime: j.runTime}
		return j
	}
	plain(nomad.System, d)
	for range 12 {
		j, peak, noon := plain(nomad.Service, d), float64(3+d.below(10)), d.between(12*time.Hour, 16*time.Hour)
		for at := time.Duration(0); at < 24*time.Hour; at += d.between(10*time.Minute, 30*time.Minute) {
			w.after(at, func() {
				j.count, j.view, j.resized = int(math.Round(peak*(2+math.Cos((at-noon).Hours()*math.Pi/12))/3)), nil, w.now
				w.evaluate()
			})
		}
	}
	for at := time.Hour; at < 23*time.Hour; at += d.between(30*time.Minute, 90*time.Minute) {
		burst := newDice(w.seed, uint64(at))
		w.after(at, func() {
			j := plain(nomad.Batch, burst)
			j.count, j.runTime = 4+burst.below(17), burst.between(10*time.Minute, 40*time.Minute)
		})
	}
	w.after(8*time.Hour, func() {
		for _, zone := range allZones {
			w.afflict(soldOut(zone, string(cloud.Spot)), 2*time.Hour)
		}
	})
}

// cheapestRate is what the running work's own size would cost on parts of the cheapest instances,
// in any zone and market. With two resources, the best mix has two types at most.
func (w *world) cheapestRate() float64 {
	var cpu, memory float64
	for _, j := range filter(w.jobs, func(j *job) bool { return !j.kind.PerNode() }) {
		n := float64(count(j.allocs, func(a *alloc) bool { return a.Wanted() }))
		cpu, memory = cpu+n*float64(j.size.CPU), memory+n*float64(j.size.MemoryMB)
	}
	type offer struct{ cpu, memory, price float64 }
	var offers []offer
	for _, name := range dayTypes {
		o := offer{float64(sizeOf(name).CPU), float64(sizeOf(name).MemoryMB), listPrices[name]}
		for _, zone := range allZones {
			o.price = min(o.price, w.priceOf(cloud.Offer{Zone: zone, Type: name, Market: cloud.Spot}))
		}
		offers = append(offers, o)
	}
	least := math.Inf(1)
	for _, a := range offers {
		least = min(least, a.price*max(cpu/a.cpu, memory/a.memory))
		for _, b := range offers {
			if det := a.cpu*b.memory - b.cpu*a.memory; det > 0 {
				if x, y := (cpu*b.memory-memory*b.cpu)/det, (memory*a.cpu-cpu*a.memory)/det; x >= 0 && y >= 0 {
					least = min(least, x*a.price+y*b.price)
				}
			}
		}
	}
	return least
}
