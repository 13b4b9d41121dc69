package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const (
	allocsPerNode = 5
	allocsPerJob  = 50
	// extraAttributes bring a played node up to about as many as a real one on EC2 has.
	extraAttributes = 50
	// slowLimit bounds the waits that grow with the cluster.
	slowLimit = 15 * time.Minute
)

// contender is a plugin, and how it is told about the pool.
type contender struct {
	name string
	bin  func(rig.T) string
	// adopt makes the instances of a new cluster a pool that needs no upkeep.
	adopt  func(*cluster)
	policy func(*cluster) map[string]string
}

var awsEC2 = contender{
	name: "aws-ec2",
	bin:  rig.PluginBin,
	adopt: func(c *cluster) {
		c.divide(func(int) string { return rig.PoolName })
	},
	policy: func(c *cluster) map[string]string { return c.Policy() },
}

var awsASG = contender{
	name: "aws-asg",
	bin:  rig.ASGBin,
	adopt: func(c *cluster) {
		for _, instance := range c.EC2.Live() {
			c.EC2.Tag(instance.ID, "aws:autoscaling:groupName", rig.PoolName)
		}
		c.EC2.AddGroup(rig.PoolName, c.size)
		c.AllowAsStock()
	},
	policy: func(*cluster) map[string]string {
		return map[string]string{"aws_asg_name": rig.PoolName, "node_class": rig.NodeClass}
	},
}

// cluster is a loaded world, with a proxy through which the plugin sees Nomad.
type cluster struct {
	*rig.World
	t     rig.T
	size  int
	proxy *rig.Proxy
	// nudges is how often the load has changed.
	nudges int
}

func newCluster(t rig.T, size int) *cluster {
	attributes := map[string]string{}
	for i := range extraAttributes {
		attributes[fmt.Sprintf("platform.fingerprint.item-%d", i)] = fmt.Sprintf("value-of-item-%d", i)
	}
	c := &cluster{t: t, size: size, World: rig.NewWorld(t, rig.WorldOptions{
		Nomad: rig.NomadOptions{Algorithm: api.SchedulerAlgorithmSpread},
		Node:  func(_ fakeec2.Instance, node *rig.NodeSpec) { node.Attributes = attributes },
	})}
	c.proxy = c.StartProxy()

	// The instances are held back, so that their nodes can then register in parallel.
	c.HoldBack(func(fakeec2.Instance) bool { return true })
	zones := c.EC2.Zones()
	for i := range size {
		c.EC2.AddInstance(fakeec2.Instance{Zone: zones[i%len(zones)], Template: fakeec2.TemplateName})
	}
	c.Join(c.EC2.Live()...)
	c.load()
	return c
}

// load spreads work over every node, so that none is free to remove, and then
// gives the scheduler its default algorithm back.
func (c *cluster) load() {
	start := c.Misbehave(rig.StaysPending)
	jobs := c.size * allocsPerNode / allocsPerJob
	for i := range jobs {
		// Largest first. A tenth need half a node, and the rest a sixteenth to a sixth.
		memoryMB := 1280 - 256*(4*i/jobs)
		if i < jobs/10 {
			memoryMB = rig.NodeMemoryMB / 2
		}
		cpu := memoryMB * rig.NodeCPU / rig.NodeMemoryMB
		c.Submit(rig.Service(fmt.Sprintf("service-%d", i), allocsPerJob, cpu, memoryMB))
	}
	start()
	c.settle()
	queued := c.Queued()
	if queued > 0 {
		c.t.Fatalf("%d allocations found no place before the benchmark began", queued)
	}
	config := &api.SchedulerConfiguration{SchedulerAlgorithm: api.SchedulerAlgorithmBinpack}
	if _, _, err := c.API.Operator().SchedulerSetConfiguration(config, nil); err != nil {
		c.t.Fatalf("switch the scheduler to bin packing: %v", err)
	}
}

// settle waits until the server has nothing left to do.
func (c *cluster) settle() {
	rig.WaitUpTo(c.t, slowLimit, "every deployment to end", func() bool {
		running, _, err := c.API.Deployments().List(&api.QueryOptions{Filter: `Status == "running"`, PerPage: 1})
		return err == nil && len(running) == 0
	})
	c.WaitIdle()
}

// nudge adds an allocation, so that the plugin's last reading of the allocations is stale. A real scale-in also
// follows a change of the allocations, which is what moved its metric.
func (c *cluster) nudge() {
	c.nudges++
	c.Submit(rig.Service(fmt.Sprintf("nudge-%d", c.nudges), 1, 10, 10))
	c.settle()
	time.Sleep(restPeriod)
}

// divide tags each instance as the plugin would have, for the pool that its index gives.
func (c *cluster) divide(poolOf func(index int) string) {
	sizes := map[string]int{}
	for i, instance := range c.EC2.Live() {
		pool := poolOf(i)
		ordinal := strconv.Itoa(sizes[pool])
		sizes[pool]++
		c.EC2.Tag(instance.ID, cloud.TagPool, pool)
		c.EC2.Tag(instance.ID, cloud.TagOrdinal, ordinal)
		c.EC2.Tag(instance.ID, cloud.TagName, pool+"-"+ordinal)
		c.EC2.Tag(instance.ID, cloud.TagNode, c.Client(instance.ID).ID)
	}
}

// skew is the fullest zone's instances less the emptiest one's.
func (c *cluster) skew() int {
	tally := c.EC2.Tally()
	return slices.Max(tally) - slices.Min(tally)
}
