package fit_test

import (
	"fmt"

	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// cluster builds the input of a test.
type cluster struct {
	nodes []*nomad.Node
	work  nomad.Work
}

// node adds a node with 4000 MHz, 4096 MiB of memory and 10000 MiB of disk.
func (c *cluster) node(id string) *nomad.Node {
	n := &nomad.Node{
		ID: id, Name: id + "-name", Datacenter: "dc1", Pool: "default", Status: nomad.NodeReady, Eligible: true,
		Attributes: map[string]string{nomad.AttrZone: "a"}, Meta: map[string]string{},
		Capacity: nomad.Capacity{
			Allocatable: nomad.Resources{CPU: 4000, MemoryMB: 4096, DiskMB: 10000},
			Cores:       []int{0, 1, 2, 3}, CoreMHz: 1000,
			Drivers: []string{"exec"}, NetworkModes: []string{"host"},
			Addresses:    []nomad.Address{{IP: "10.0.0.1", Alias: "default"}},
			DynamicPorts: nomad.PortRange{First: 20000, Last: 32000},
		},
	}
	c.nodes = append(c.nodes, n)
	return n
}

// job is a service job of one group with one task.
type job struct {
	*nomad.Job
	group *nomad.TaskGroup
	task  *nomad.Task
}

func (c *cluster) job(name string, memoryMB int) job {
	group := &nomad.TaskGroup{
		Name:        "main",
		NetworkMode: "host",
		Tasks:       []nomad.Task{{Driver: "exec", CPU: 100, MemoryMB: memoryMB}},
	}
	j := &nomad.Job{
		ID: nomad.JobID{Namespace: "default", Name: name}, Type: nomad.Service,
		Datacenters: []string{"*"}, NodePool: "default", Groups: []*nomad.TaskGroup{group},
	}
	if c.work.Jobs == nil {
		c.work.Jobs = map[nomad.JobID]*nomad.Job{}
	}
	c.work.Jobs[j.ID] = j
	return job{j, group, &group.Tasks[0]}
}

func (j job) groupID() nomad.TaskGroupID { return nomad.TaskGroupID{Job: j.ID, Name: j.group.Name} }

func (j job) constrain(left, operator, right string) {
	j.group.Constraints = append(j.group.Constraints, nomad.Constraint{Left: left, Operator: operator, Right: right})
}

// run starts one allocation on each of the nodes, and returns the last.
func (c *cluster) run(j job, nodes ...string) (a *nomad.Alloc) {
	for _, node := range nodes {
		name := fmt.Sprintf("%s.%s[%d]", j.ID.Name, j.group.Name, j.group.Count)
		a = &nomad.Alloc{
			ID: name, Name: name, Node: node, Group: j.groupID(), JobType: j.Type, Status: nomad.AllocRunning,
			Uses: nomad.Resources{CPU: j.task.CPU, MemoryMB: j.task.MemoryMB, DiskMB: j.group.DiskMB},
		}
		j.group.Count++
		c.work.Allocs = append(c.work.Allocs, a)
	}
	return a
}

// like returns the shape of a new node that is like a known one.
func like(n *nomad.Node) *fit.Shape {
	return &fit.Shape{Node: n, Type: "m5.large", Most: n.Allocatable}
}

func (c *cluster) room() *fit.Room { return fit.New(c.nodes, &c.work) }

// verdict renders an obstacle, and gives "" for none.
func verdict(o *fit.Obstacle) string {
	if o == nil {
		return ""
	}
	return string(o.Kind) + ": " + o.Detail
}

func destinations(room *fit.Room, node string) (to []string) {
	for _, move := range room.Moves(node) {
		to = append(to, move.To)
	}
	return to
}
