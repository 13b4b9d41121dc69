package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/nomad-autoscaler/plugins/apm"
	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/hashicorp/nomad/api"

	"aws-ec2/test/rig"
)

// The long queue has this many jobs of this many allocations.
const queuedJobs, allocsPerQueuedJob = 500, 20

func queryTargets(t rig.T) []target {
	return onClusters(t, []clusterCase{{1000, longQueue}, {minNodes, quietTick}})
}

// query calls Status and then the metric, as the agent does, and returns the metric's answer and its cost.
// The keys are more policy keys, each followed by its value.
func (c *cluster) query(p *rig.Plugin, metric apm.APM, keys ...string) (needed int, took cost) {
	c.warmUp(p, rig.With(c.defaultPolicy(), keys...))
	stop := c.stopwatch()
	series, err := metric.Query("needed_nodes/"+rig.PoolName, sdk.TimeRange{From: time.Now(), To: time.Now()})
	took = stop()
	if err != nil {
		c.t.Fatalf("query the metric: %v", err)
	}
	return int(series[0].Value), took
}

func longQueue(c *cluster) []target {
	for i := range queuedJobs {
		// None of these fits beside the services.
		job := rig.Batch(fmt.Sprint("queued-", i), allocsPerQueuedJob, 500+i, 4200+8*i)
		c.Submit(job.Constrain(api.NewConstraint("${attr.kernel.name}", "=", "linux")))
	}
	c.settle()
	p := c.start(awsEC2)
	defer p.Kill()
	metric := p.StartMetric()
	c.meter(func() { c.warmUp(p, c.defaultPolicy()) })
	_, first := c.query(p, metric)
	fmt.Printf("The first query, which reads each waiting job's summary: %v\n", first)
	one := c.medianQuery(p, metric, "the template's type")
	three := c.medianQuery(p, metric, "three types", threeTypes...)
	many := c.medianQuery(p, metric, "patterns", manyTypes...)
	return []target{
		atMost("a query on 1000 nodes with 10,000 waiting, seconds", one.Seconds(), 1),
		atMost("the same with over 300 matching types, times as long as with three", many.Seconds()/three.Seconds(), 2),
	}
}

// threeTypes are a list that an operator might keep by hand, and manyTypes match over 300.
var (
	threeTypes = []string{
		"aws_instance_types", "m5.large,m5.xlarge,c5.large",
		"aws_allocation_strategy", "lowest-price",
	}
	manyTypes = []string{"aws_instance_types", "m*,c*,r*"}
)

// medianQuery leaves out a first query, which reads the types and their prices.
func (c *cluster) medianQuery(p *rig.Plugin, metric apm.APM, label string, keys ...string) time.Duration {
	c.query(p, metric, keys...)
	var times []time.Duration
	for range rounds {
		c.nudge()
		needed, took := c.query(p, metric, keys...)
		fmt.Printf("With %s, a query on %d nodes with %d allocations waiting answers %d: %v\n",
			label, c.size, c.Queued(), needed, took)
		times = append(times, took.time)
	}
	slices.Sort(times)
	return times[rounds/2]
}

func quietTick(c *cluster) []target {
	c.Run(rig.OnePerNode(rig.Service("everywhere", c.size, 10, 10)))
	c.settle()
	defer c.churn(slowChurn)()
	p := c.start(awsEC2)
	defer p.Kill()
	metric, most := p.StartMetric(), 0
	c.meter(func() { c.query(p, metric) })
	for range ticks {
		time.Sleep(restPeriod)
		_, took := c.query(p, metric)
		most = max(most, took.requests)
	}
	return []target{
		atMost("requests of a query while nothing waits and nothing can go, on a busy cluster", float64(most), 3),
	}
}
