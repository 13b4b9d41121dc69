package scene

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// types are as EC2 describes them. A node of the first has 4,000 MHz and 4,096 MiB.
var types = []cloud.InstanceType{
	{Name: "m5.large", VCPUs: 2, MHz: 2500, MemoryMB: 4400},
	{Name: "m6i.large", VCPUs: 2, MHz: 2500, MemoryMB: 4400},
	{Name: "c5.large", VCPUs: 2, MHz: 2500, MemoryMB: 2200},
	{Name: "m5.xlarge", VCPUs: 4, MHz: 2500, MemoryMB: 8800},
	{Name: "m5d.large", VCPUs: 2, MHz: 2500, MemoryMB: 4400, Store: cloud.Store{Disks: 1, TotalMB: 70_000}},
	{Name: "m5d.xlarge", VCPUs: 4, MHz: 2500, MemoryMB: 8800, Store: cloud.Store{Disks: 1, TotalMB: 140_000}},
	{
		Name:     "g4dn.xlarge",
		VCPUs:    4,
		MHz:      2500,
		MemoryMB: 8800,
		GPUs:     []cloud.GPUs{{Manufacturer: "NVIDIA", Name: "T4", Count: 1}},
	},
}

// setForMetric has the verbs about waiting work, and about what the metric remembers.
func (s *Scene) setForMetric(verb string, args []string, opts options) {
	snap, work := &s.Snapshot, s.Snapshot.Work
	switch verb {
	case "types":
		snap.InstanceTypes = lo.KeyBy(types, func(t cloud.InstanceType) string { return t.Name })
	case "waits":
		// waits JOB:MEMORY[:KEY=VALUE...] [count=N] [quota=NAME] [for=DURATION] [unread] [untried]
		// The nodes that come after this line are those that the scheduler has not yet tried for the job.
		id := s.takeAlloc("", args[0]).Group
		count := s.number(cmp.Or(opts["count"], "1"))
		work.Group(id).Count += count - 1
		queued := nomad.Queued{
			Group:   id,
			Count:   count,
			Since:   uint64(len(snap.Nodes)),
			Quota:   opts["quota"],
			Untried: opts.has("untried"),
		}
		if opts.has("for") {
			queued.Began = s.ago(opts["for"])
		}
		work.Queued = append(work.Queued, queued)
		if opts.has("unread") {
			delete(work.Jobs, id.Job)
			work.Unread = map[nomad.JobID]string{id.Job: "no answer"}
		}
	case "spare-job": // spare-job JOB[:MEMORY[:KEY=VALUE...]] [gone | unread], for a job that runs or for a new one
		id := taskGroupOf(strings.Split(args[0], ":")[0]).Job
		job := work.Jobs[id]
		if strings.Contains(args[0], ":") {
			s.takeAlloc("", args[0])
			job = work.Jobs[id]
			delete(work.Jobs, id)
		}
		read := roster.JobReading{Known: !opts.has("unread"), Fault: "no answer", Job: job}
		snap.SpareJobs = lo.Assign(snap.SpareJobs, map[nomad.JobID]roster.JobReading{id: read})
	case "updated": // updated JOB
		work.Jobs[taskGroupOf(args[0]).Job].Version++
	case "ran": // ran NODE JOB:MEMORY
		snap.Ran = &nomad.Work{Allocs: []*nomad.Alloc{s.takeAlloc(args[0], args[1]+":type=batch")}}
	case "gone": // gone ID, with its node and work
		snap.Instances = slices.DeleteFunc(snap.Instances, func(i cloud.Instance) bool { return i.ID == args[0] })
		work.Allocs = slices.DeleteFunc(work.Allocs, func(a *nomad.Alloc) bool { return a.Node == args[0] })
		n := s.node(args[0])
		n.Status = nomad.NodeDown
		n.Attributes = lo.OmitByKeys(n.Attributes, []string{nomad.AttrInstanceID})
	case "neighbour": // neighbour: another pool has launched an instance like ours
		other := Stage(s.t, "node a0\nnode a9 unjoined age=1s")
		snap.Neighbours = other.Decide().Arrivals
	case "asked": // asked [later=DURATION]: the agent asks the metric, and time passes
		p := plan.Decide(s.Spec(), snap, plan.Goal{Metric: true})
		snap.Samples = p.Samples
		snap.Metric = p.Metric.Memory
		snap.Ran = nil
		snap.Now = snap.Now.Add(s.duration(cmp.Or(opts["later"], "0")))
		snap.Answer = nil
		if !opts.has("later") {
			snap.Answer = &roster.Answer{Count: p.Metric.Count, Work: new(*work), Unneeded: p.Metric.Unneeded}
		}
	}
}

// takeAlloc adds a job, and returns an allocation of it that is not in the scene.
func (s *Scene) takeAlloc(node, text string) *nomad.Alloc {
	work := s.Snapshot.Work
	s.addAlloc(node, strings.Split(text, ":"))
	a := work.Allocs[len(work.Allocs)-1]
	work.Allocs = work.Allocs[:len(work.Allocs)-1]
	a.ID += "-taken"
	return a
}
