package fit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// pair is a cluster in which db, of 1024 MiB, is to go from one node to the other.
type pair struct {
	cluster
	from, to *nomad.Node
	db       job
	alloc    *nomad.Alloc
}

func newPair() *pair {
	p := &pair{}
	p.from = p.node("from")
	p.to = p.node("to")
	p.db = p.job("db", 1024)
	p.alloc = p.run(p.db, "from")
	return p
}

// neighbour starts another job on the destination.
func (p *pair) neighbour(memoryMB int) *nomad.Alloc { return p.run(p.job("other", memoryMB), "to") }

func (p *pair) verdict() string { return verdict(p.room().Remove("from", fit.Terms{})) }

type ruleCase struct {
	name  string
	setUp func(*pair)
	want  string
}

// testRules sets up a new pair for each case, first by base and then by the case, and checks the verdict on its drain.
func testRules(t *testing.T, base func(*pair), cases []ruleCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			p := newPair()
			base(p)
			c.setUp(p)
			assert.Equal(t, c.want, p.verdict())
		})
	}
}

func asItIs(*pair) {}

// lacks returns the verdict for a need of db that no other node meets.
func lacks(kind fit.ObstacleKind, what string) string {
	return string(kind) + ": db needs " + what + ", which no other suitable node has"
}

func TestCandidates(t *testing.T) {
	const alone = "no-room: db needs a node, and no other takes work"
	testRules(t, asItIs, []ruleCase{
		{"ready", asItIs, ""},
		{"initializing", func(p *pair) { p.to.Status = nomad.NodeInitializing }, alone},
		{"cordoned", func(p *pair) { p.to.Eligible = false }, alone},
		{"draining", func(p *pair) { p.to.Drain.Status = nomad.DrainRunning }, alone},
		{"datacenter glob", func(p *pair) { p.db.Datacenters = []string{"x", "dc*"} }, ""},
		{"other datacenter", func(p *pair) {
			p.db.Datacenters = []string{"dc2"}
		}, lacks(fit.NoMatch, `a datacenter in ["dc2"]`)},
		{"other node pool", func(p *pair) { p.to.Pool = "gpu" }, lacks(fit.NoMatch, `node pool "default"`)},
		{"all node pools", func(p *pair) { p.to.Pool, p.db.NodePool = "gpu", "all" }, ""},
		{"no driver", func(p *pair) { p.to.Drivers = nil }, lacks(fit.NoMatch, `a healthy driver "exec"`)},
		{"no bridge", func(p *pair) { p.db.group.NetworkMode = "bridge" }, lacks(fit.NoMatch, `network mode "bridge"`)},
		{"no network", func(p *pair) { p.db.group.NetworkMode = "none" }, ""},
		{"no secret provider", func(p *pair) {
			p.db.task.SecretProviders = []string{"aws"}
		}, lacks(fit.NoMatch, `secret provider "aws"`)},
		{"secret provider", func(p *pair) {
			p.db.task.SecretProviders = []string{"aws"}
			p.to.Attributes["plugins.secrets.aws.version"] = "1"
		}, ""},
	})
}

func TestWhatMustMove(t *testing.T) {
	const stuck = "no-room: db needs 1024 MiB of memory, and the largest gap is 0"
	testRules(t, func(p *pair) { p.neighbour(4096) }, []ruleCase{
		{"service", asItIs, stuck},
		{"batch", func(p *pair) { p.alloc.JobType = nomad.Batch }, stuck},
		{"from a cordoned node", func(p *pair) { p.from.Eligible = false }, stuck},
		{"system", func(p *pair) { p.alloc.JobType = nomad.System }, ""},
		{"sysbatch", func(p *pair) { p.alloc.JobType = nomad.SysBatch }, ""},
		{"finished", func(p *pair) { p.alloc.Status = nomad.AllocComplete }, ""},
		{"stopping", func(p *pair) { p.alloc.Stopping = true }, ""},
		{"replaced already", func(p *pair) { p.alloc.Next = "next" }, ""},
		{"of a stopped job", func(p *pair) { delete(p.work.Jobs, p.db.ID) }, ""},
		{"from a node that is down", func(p *pair) { p.from.Status = nomad.NodeDown }, ""},
	})
}

func TestResources(t *testing.T) {
	const gap1023 = "no-room: db needs 1024 MiB of memory, and the largest gap is 1023"
	phases := func(phases ...nomad.Phase) func(*pair) {
		return func(p *pair) {
			p.neighbour(2048)
			for _, phase := range phases {
				p.db.group.Tasks = append(p.db.group.Tasks, nomad.Task{Driver: "exec", Phase: phase, MemoryMB: 1500})
			}
		}
	}
	testRules(t, asItIs, []ruleCase{
		{"exact fit", func(p *pair) { p.neighbour(3072) }, ""},
		{"one MiB short", func(p *pair) { p.neighbour(3073) }, gap1023},
		{"a stopping neighbour counts", func(p *pair) { p.neighbour(3073).Stopping = true }, gap1023},
		{"a failed neighbour does not", func(p *pair) { p.neighbour(3073).Status = nomad.AllocFailed }, ""},
		{"CPU", func(p *pair) {
			p.neighbour(1).Uses.CPU = 3950
		}, "no-room: db needs 100 MHz of CPU, and the largest gap is 50"},
		{"disk", func(p *pair) {
			p.db.group.DiskMB = 10001
		}, "no-room: db needs 10001 MiB of disk, and the largest gap is 10000"},
		{"each on a different node", func(p *pair) {
			p.neighbour(4000)
			p.node("third").Allocatable.CPU = 99
		}, "no-room: db needs 1024 MiB of memory, 100 MHz of CPU and 0 MiB of disk, and no node has all three free"},
		{"the job has grown", func(p *pair) {
			p.db.task.MemoryMB = 5000
		}, "no-room: db needs 5000 MiB of memory, and the largest gap is 4096"},
		{"the job has shrunk", func(p *pair) {
			p.neighbour(3073)
			p.db.task.MemoryMB = 1
		}, gap1023},
		{"prestart and poststop run alone", phases(nomad.Prestart, nomad.Poststop), ""},
		{"a sidecar runs beside", phases(nomad.PrestartSidecar),
			"no-room: db needs 2524 MiB of memory, and the largest gap is 2048"},
		{"below the cap", func(p *pair) {
			p.neighbour(1)
			p.to.MaxAllocs = 2
		}, ""},
		{"at the cap", func(p *pair) {
			p.neighbour(1)
			p.to.MaxAllocs = 1
		}, lacks(fit.NoRoom, "a place under node_max_allocs")},
	})
}

func TestCores(t *testing.T) {
	testRules(t, func(p *pair) { p.db.task.CPU, p.db.task.Cores = 0, 2 }, []ruleCase{
		{"free", func(p *pair) { p.neighbour(1).Cores = []int{0, 3} }, ""},
		{"claimed", func(p *pair) { p.neighbour(1).Cores = []int{0, 1, 3} }, lacks(fit.NoRoom, "2 free cores")},
		{"their speed is in use", func(p *pair) { p.neighbour(1).Uses.CPU = 2001 }, lacks(fit.NoRoom, "2 free cores")},
		{"claimed by the first to move", func(p *pair) {
			p.to.Cores = []int{0, 1, 2}
			p.run(p.db, "from")
		}, lacks(fit.NoRoom, "2 free cores")},
	})
}

func TestPorts(t *testing.T) {
	taken := lacks(fit.NoRoom, "port 80 free")
	holds := func(p *pair, ip string, port int) { p.neighbour(1).Ports = []nomad.BoundPort{{IP: ip, Port: port}} }
	dynamic := func(p *pair) {
		p.to.DynamicPorts = nomad.PortRange{First: 80, Last: 82}
		port := nomad.Port{HostNetwork: "default"}
		p.db.group.Ports = append(p.db.group.Ports, port, port)
	}
	testRules(t, func(p *pair) { p.db.group.Ports = []nomad.Port{{Static: 80, HostNetwork: "default"}} }, []ruleCase{
		{"free", func(p *pair) { holds(p, "10.0.0.1", 81) }, ""},
		{"used", func(p *pair) { holds(p, "10.0.0.1", 80) }, taken},
		{"used on another address", func(p *pair) { holds(p, "10.0.0.2", 80) }, ""},
		{"used by the first to move", func(p *pair) { p.run(p.db, "from") }, taken},
		{"collision ignored", func(p *pair) {
			holds(p, "10.0.0.1", 80)
			p.db.group.Ports[0].IgnoreCollision = true
		}, ""},
		{"reserved", func(p *pair) { p.to.Addresses[0].Reserved = []nomad.PortRange{{First: 22, Last: 80}} }, taken},
		{"no such host network", func(p *pair) {
			p.db.group.Ports[0].HostNetwork = "public"
		}, lacks(fit.NoMatch, `host network "public"`)},
		{"interpolated host network", func(p *pair) {
			p.db.group.Ports[0].HostNetwork = "${meta.net}"
			p.to.Meta["net"] = "default"
		}, ""},
		{"enough dynamic ports", dynamic, ""},
		{"too few dynamic ports", func(p *pair) {
			dynamic(p)
			holds(p, "10.0.0.1", 82)
		}, lacks(fit.NoRoom, "port 80 and 2 dynamic ports free")},
	})
}

func TestDistinct(t *testing.T) {
	const (
		hosts    = "no-match: db has distinct_hosts, and every other node with room already runs it"
		property = `no-match: db has distinct_property, and every other node with room ` +
			`shares its "${meta.rack}" with 1 allocation of it`
	)
	sibling := func(p *pair) { p.run(p.db, "to").Group.Name = "sibling" }
	racks := func(p *pair, limit string) *nomad.Alloc {
		p.from.Meta["rack"] = "r1"
		p.to.Meta["rack"] = "r2"
		third := p.node("third")
		third.Meta["rack"], third.Eligible = "r2", false
		p.db.constrain("${meta.rack}", "distinct_property", limit)
		return p.run(p.db, "third")
	}
	testRules(t, asItIs, []ruleCase{
		{"hosts", func(p *pair) {
			p.db.constrain("", "distinct_hosts", "")
			p.run(p.db, "to")
		}, hosts},
		{"hosts, in a large group", func(p *pair) {
			p.db.constrain("", "distinct_hosts", "")
			p.run(p.db, "to")
			p.db.group.Count = 100
		}, lacks(fit.NoMatch, "a node to itself (distinct_hosts)")},
		{"hosts, switched off", func(p *pair) {
			p.db.constrain("", "distinct_hosts", "false")
			p.run(p.db, "to")
		}, ""},
		{"hosts, of the group", func(p *pair) {
			p.db.constrain("", "distinct_hosts", "true")
			sibling(p)
		}, ""},
		{"hosts, of the job", func(p *pair) {
			p.db.Constraints = []nomad.Constraint{{Operator: "distinct_hosts"}}
			sibling(p)
		}, hosts},
		{"property at its limit", func(p *pair) { racks(p, "") }, property},
		{"property below its limit", func(p *pair) { racks(p, "2") }, ""},
		{"property of a stopping allocation", func(p *pair) { racks(p, "1").Stopping = true }, ""},
		{"property that the mover gives up", func(p *pair) {
			racks(p, "1")
			p.to.Meta["rack"] = "r1"
		}, ""},
		{"property missing", func(p *pair) {
			racks(p, "9")
			delete(p.to.Meta, "rack")
		}, lacks(fit.NoMatch, `"${meta.rack}" is_set`)},
		{"limit unreadable", func(p *pair) {
			racks(p, "x")
		}, `unjudged: db has distinct_property with the limit "x", which is not a number`},
	})
}
