package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/hashicorp/nomad-autoscaler/plugins/shared"
	"github.com/hashicorp/nomad/api"
	"github.com/sourcegraph/conc/iter"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

const (
	// slowChurn and fastChurn are in dispatched jobs a second. Each runs for about churnSpan.
	slowChurn, fastChurn = 2, 25
	churnSpan            = 5 * time.Second
	// A measured minute has ticks calls of Status, one at each interval.
	interval = 10 * time.Second
	ticks    = 6
)

// clusterCase is measured for this plugin alone, on a cluster of its own.
type clusterCase struct {
	nodes   int
	measure func(*cluster) []target
}

func busyTargets(t rig.T) []target {
	return onClusters(t, []clusterCase{
		{300, fiveDrains},
		{minNodes, oneDrain},
		{minNodes, slowStart},
		{60, spotPools},
	})
}

func onClusters(t rig.T, cases []clusterCase) (targets []target) {
	for _, busy := range cases {
		rig.Scope(t, func(t rig.T) {
			c := newCluster(t, busy.nodes)
			awsEC2.adopt(c)
			targets = append(targets, busy.measure(c)...)
		})
	}
	return targets
}

// churn dispatches short jobs until it is stopped.
func (c *cluster) churn(perSecond int) (stop func()) {
	// Churn notices a job's end only at its next poll, so each job holds its place for about seven seconds.
	halt := c.Churn(perSecond*7, churnSpan)
	return func() {
		halt()
		c.WaitIdle()
		c.Finish(func(a *api.AllocationListStub) bool { return a.JobType == api.JobTypeBatch })
	}
}

func (c *cluster) defaultPolicy(pairs ...string) map[string]string {
	return rig.With(c.Policy(pairs...), shared.PluginConfigKeyGRPCTimeout, statusDeadline.String())
}

// openDrains begins drains that stay open, as the services that they move never start.
func (c *cluster) openDrains(p *rig.Plugin, count int) {
	c.meter(func() { c.warmUp(p, c.defaultPolicy()) })
	c.Misbehave(rig.StaysPending, func(a *api.AllocationListStub) bool { return a.JobType == api.JobTypeService })
	if err := p.ScaleTo(c.size-count, c.defaultPolicy()); err != nil {
		c.t.Fatalf("open %d drains: %v", count, err)
	}
}

// minute returns the traffic to Nomad and the calls to EC2 of a minute, after a tick to settle in.
func (c *cluster) minute(name string, p *rig.Plugin, policies ...map[string]string) (rig.Traffic, float64) {
	together := iter.Iterator[map[string]string]{MaxGoroutines: len(policies)}
	tick := func() {
		next := time.After(interval)
		together.ForEach(policies, func(policy *map[string]string) {
			if _, err := p.Status(*policy); err != nil {
				c.t.Errorf("Status: %v", err)
			}
		})
		<-next
	}
	tick()
	jobs := c.jobCount()
	c.proxy.Reset()
	c.EC2.ResetCalls()
	for range ticks {
		tick()
	}
	traffic := c.proxy.Traffic()
	calls := len(c.EC2.Calls())
	live := len(c.EC2.Live())
	if live != c.size {
		c.t.Errorf("%s: %d of %d instances are left, so the drains were not open all along", name, live, c.size)
	}
	fmt.Printf("A minute of %s, with %.1f jobs a second: %d requests, %s, %d EC2 calls\n",
		name, float64(c.jobCount()-jobs)/(ticks*interval).Seconds(), len(traffic.Requests), size(traffic.Bytes), calls)
	return traffic, float64(calls)
}

func (c *cluster) jobCount() int {
	jobs, _, err := c.API.Jobs().List(nil)
	if err != nil {
		c.t.Fatalf("list the jobs: %v", err)
	}
	return len(jobs)
}

func fiveDrains(c *cluster) []target {
	p := c.start(awsEC2)
	defer p.Kill()
	c.meter(func() { c.warmUp(p, c.defaultPolicy()) })
	if err := p.SetConfig(c.PluginConfig("nomad_address", c.proxy.Addr)); err != nil {
		c.t.Fatalf("SetConfig: %v", err)
	}
	c.openDrains(p, 5)
	reread := c.proxy.Traffic().Count("/v1/job/")
	c.churn(slowChurn)
	traffic, calls := c.minute("5 drains at 300 nodes", p, c.defaultPolicy())
	return []target{
		atMost("a minute of 5 drains, MB from Nomad", float64(traffic.Bytes)/megabyte, 1),
		atMost("a minute of 5 drains, EC2 calls", calls, 30),
		atMost("jobs read by a scale-in after an unchanged SetConfig", float64(reread), 0),
	}
}

func oneDrain(c *cluster) []target {
	p := c.start(awsEC2)
	defer p.Kill()
	c.openDrains(p, 1)
	c.churn(fastChurn)
	plain, _ := c.minute("1 drain", p, c.defaultPolicy())
	c.mountVolumes(200)
	withVolumes, _ := c.minute("1 drain beside 200 CSI volumes", p, c.defaultPolicy())
	return []target{
		atMost("a minute of 1 drain and 25 jobs a second, requests", float64(len(plain.Requests)), 120),
		atMost("the same beside 200 CSI volumes, requests", float64(len(withVolumes.Requests)), 120),
	}
}

// mountVolumes has that many volumes claimed on a node outside the pool.
func (c *cluster) mountVolumes(count int) {
	const access, attachment, write = "single-node-writer", "file-system", 1
	node := c.Play(rig.NodeSpec{DiskMB: 1_000_000, Edit: func(body rig.Body) {
		body["CSINodePlugins"] = rig.Body{
			"ebs": rig.Body{
				"PluginID": "ebs",
				"Healthy":  true,
				"NodeInfo": rig.Body{"ID": "storage", "MaxVolumes": count},
			},
		}
	}})
	var request api.CSIVolumeRegisterRequest
	for i := range count {
		id := fmt.Sprintf("disk[%d]", i)
		request.Volumes = append(request.Volumes, &api.CSIVolume{
			ID:                    id,
			Name:                  id,
			ExternalID:            id,
			PluginID:              "ebs",
			RequestedCapabilities: []*api.CSIVolumeCapability{{AccessMode: access, AttachmentMode: attachment}},
		})
	}
	if _, err := c.API.Raw().Write("/v1/volume/csi/disk", request, nil, nil); err != nil {
		c.t.Fatalf("register the volumes: %v", err)
	}
	job := rig.Batch("store", count, 10, 10)
	job.TaskGroups[0].Volumes = map[string]*api.VolumeRequest{
		"disk": {Type: "csi", Source: "disk", PerAlloc: true, AccessMode: access, AttachmentMode: attachment},
	}
	c.Run(job)
	for i, a := range c.Allocs(rig.OfJob("store")) {
		claim := rig.Body{
			"Namespace":      "default",
			"VolumeID":       request.Volumes[i].ID,
			"AllocationID":   a.ID,
			"NodeID":         node.ID,
			"Claim":          write,
			"AccessMode":     access,
			"AttachmentMode": attachment,
		}
		if err := c.RPC("CSIVolume.Claim", "", claim); err != nil {
			c.t.Fatalf("claim a volume: %v", err)
		}
	}
}

func slowStart(c *cluster) []target {
	const dispatched, latency = 3000, 50 * time.Millisecond
	parent := rig.Batch("render", 1, 1, 10)
	parent.ParameterizedJob = &api.ParameterizedJobConfig{}
	c.Submit(parent)
	for i := range dispatched {
		if _, _, err := c.API.Jobs().Dispatch("render", nil, nil, "", nil); err != nil {
			c.t.Fatalf("dispatch a job: %v", err)
		}
		if (i+1)%250 == 0 {
			c.WaitIdle() // The scheduler is slower than the dispatches.
		}
	}
	c.proxy.Intercept("/v1/", func(w http.ResponseWriter, r *http.Request, nomad http.Handler) {
		time.Sleep(latency)
		nomad.ServeHTTP(w, r)
	})
	p := c.start(awsEC2)
	defer p.Kill()
	took := c.meter(func() { c.warmUp(p, c.defaultPolicy()) })
	fmt.Printf("Start to Ready, with %d dispatched jobs and %s a request: %s\n", dispatched, latency, took)
	return []target{atMost("seconds from start to Ready with 3000 dispatched jobs", took.time.Seconds(), 2)}
}

func spotPools(c *cluster) []target {
	const pools = 20
	var policies []map[string]string
	c.HoldBack(func(fakeec2.Instance) bool { return false })
	for i := range pools {
		name := fmt.Sprintf("pool-%d", i)
		policies = append(policies, c.defaultPolicy("aws_pool_name", name, "aws_capacity_types", "spot"))
		c.Add(fakeec2.Instance{Template: fakeec2.TemplateName, Market: fakeec2.Spot})
	}
	c.size += pools
	c.divide(func(index int) string { return policies[index%pools]["aws_pool_name"] })
	p := c.start(awsEC2)
	defer p.Kill()
	_, calls := c.minute("20 quiet spot pools", p, policies...)
	return []target{atMost("EC2 calls for a tick of 20 spot pools", calls/ticks, 30)}
}
