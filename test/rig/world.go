package rig

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sourcegraph/conc"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
)

// The pool of [World.Policy], and the class of every node unless [WorldOptions.Node] changes it.
const (
	PoolName  = "workers"
	NodeClass = "workers"
)

// WorldOptions vary a [World]. The zero value gives played clients on a plain server.
type WorldOptions struct {
	Nomad NomadOptions
	// Group makes the pool an Auto Scaling group of the same name, under the role of aws-asg.
	Group bool
	// Region is the region that the stand-in for EC2 serves.
	Region string
	// RealClients has each instance boot a Nomad process.
	RealClients bool
	// Stateful has an instance boot its client only once it has a data volume, as the shipped boot script does.
	Stateful bool
	// Node edits the node that an instance is about to register.
	Node func(fakeec2.Instance, *NodeSpec)
	// DownAfter is how long a node stays ready once its instance is gone. Real heartbeats make it about 20 s.
	DownAfter time.Duration
	// DrainOnShutdown has a played client drain its own node as its instance stops.
	DrainOnShutdown bool
}

// World is Nomad and EC2 wired together: an instance that starts running boots
// a client, and one that stops or terminates kills it. EC2.Settle waits for both.
type World struct {
	*Nomad
	EC2 *fakeec2.Server

	opts       WorldOptions
	volumesDir string
	ended      context.Context
	heartbeats conc.WaitGroup

	mu       sync.Mutex
	clients  map[string]*Client
	holdBack func(fakeec2.Instance) bool
}

// NewWorld starts Nomad and the stand-in for EC2, with no instance.
func NewWorld(t T, opts WorldOptions) *World {
	t.Helper()
	ended, end := context.WithCancel(context.Background())
	w := &World{Nomad: StartNomad(t, opts.Nomad), opts: opts, ended: ended, clients: map[string]*Client{}}
	w.EC2 = fakeec2.Start(fakeec2.Options{
		Region:   opts.Region,
		OnBoot:   w.onBoot,
		OnStop:   w.onStop,
		OnAttach: w.onAttach,
	})
	w.Allow()
	if opts.Group {
		w.startGroup()
	}
	if opts.Stateful {
		w.volumesDir = t.TempDir()
		w.Allow("iam-policy-stateful.json")
	}
	t.Cleanup(func() {
		end()
		w.EC2.Close()
		w.heartbeats.Wait()
		for _, c := range w.clients {
			c.kill()
		}
	})
	return w
}

// Allow has EC2 enforce examples/iam-policy.json, and any other example policies.
func (w *World) Allow(others ...string) {
	var documents [][]byte
	for _, name := range append(others, "iam-policy.json") {
		document, err := os.ReadFile(filepath.Join(Root(w.t), "examples", name))
		must(w.t, err, "read an IAM policy")
		documents = append(documents, document)
	}
	w.EC2.EnforcePolicies(documents...)
}

// PluginConfig returns the plugin's config for this world. The pairs are as for [With].
func (w *World) PluginConfig(pairs ...string) map[string]string {
	config := map[string]string{"aws_region": w.EC2.Region()}
	config = With(config, "nomad_address", w.Addr, "nomad_token", w.Token, "nomad_ca-cert", w.CACert)
	return With(config, pairs...)
}

// Policy returns a policy's target block for a pool across every subnet. The pairs are as for [With].
func (w *World) Policy(pairs ...string) map[string]string {
	if w.opts.Group {
		return With(map[string]string{"aws_asg_name": PoolName, "node_class": NodeClass}, pairs...)
	}
	return With(map[string]string{
		"aws_pool_name":       PoolName,
		"aws_launch_template": fakeec2.TemplateName,
		"aws_subnet_ids":      strings.Join(w.EC2.SubnetIDs(), ","),
		"node_class":          NodeClass,
	}, pairs...)
}

// With returns an edited copy of config. The pairs are keys, each followed by its value.
// An empty value removes its key.
func With(config map[string]string, pairs ...string) map[string]string {
	config = maps.Clone(config)
	for pair := range slices.Chunk(pairs, 2) {
		key, value := pair[0], pair[1]
		if value == "" {
			delete(config, key)
		} else {
			config[key] = value
		}
	}
	return config
}

// Populate gives the pool that many instances in each zone, as if the plugin
// had launched them, and returns their clients in the order of registration.
func (w *World) Populate(perZone ...int) []*Client {
	w.t.Helper()
	var clients []*Client
	for i, count := range perZone {
		for range count {
			clients = append(clients, w.Add(fakeec2.Instance{
				Zone:     w.EC2.Zones()[i],
				Template: fakeec2.TemplateName,
				Tags:     map[string]string{cloud.TagPool: PoolName},
			}))
		}
	}
	return clients
}

// Add starts any instance, and returns its client once its node is ready, or nil if it boots none.
func (w *World) Add(instance fakeec2.Instance) *Client {
	w.t.Helper()
	inGroup := w.opts.Group && maps.Equal(instance.Tags, map[string]string{cloud.TagPool: PoolName})
	if inGroup {
		instance.Tags = nil
	}
	id := w.EC2.AddInstance(instance).ID
	if inGroup {
		w.EC2.Attach(PoolName, id)
	}
	w.EC2.Settle()
	c := w.Client(id)
	if c != nil && w.opts.RealClients {
		c.waitReady()
	}
	return c
}

// Client returns the client that an instance has booted, or nil.
func (w *World) Client(instanceID string) *Client {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.clients[instanceID]
}

// HoldBack keeps the chosen instances from booting a client from now on. Nil lets later ones join again.
func (w *World) HoldBack(chosen func(fakeec2.Instance) bool) {
	w.EC2.Settle()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.holdBack = chosen
}

// Join boots the clients of instances that were held back, all at once.
func (w *World) Join(instances ...fakeec2.Instance) {
	w.t.Helper()
	w.EC2.Settle()
	_, err := inParallel(instances, w.boot)
	must(w.t, err, "boot clients")
}

// ReadyTally counts the nodes in each zone that can take work, as EC2.Tally counts instances.
func (w *World) ReadyTally() []int {
	w.t.Helper()
	zoneOf := map[string]string{}
	w.mu.Lock()
	for _, c := range w.clients {
		zoneOf[c.ID] = c.Zone
	}
	w.mu.Unlock()
	zones := w.EC2.Zones()
	tally := make([]int, len(zones))
	for _, node := range w.Nodes() {
		zone := slices.Index(zones, zoneOf[node.ID])
		if zone >= 0 && takesWork(node.Status, node.SchedulingEligibility) {
			tally[zone]++
		}
	}
	return tally
}

// WaitTally waits until each zone has that many live instances, and as many nodes that can take work.
func (w *World) WaitTally(want ...int) {
	w.t.Helper()
	for start := time.Now(); ; time.Sleep(pollInterval(start)) {
		instances, nodes := w.EC2.Tally(), w.ReadyTally()
		if slices.Equal(instances, want) && slices.Equal(nodes, want) {
			return
		}
		if time.Since(start) > Patience {
			w.t.Fatalf("waited %s in vain for zones of %v: they have %v instances and %v ready nodes",
				Patience, want, instances, nodes)
		}
	}
}
