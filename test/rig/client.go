package rig

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/sourcegraph/conc/iter"
)

// Client is a Nomad client: a real process, or one that the rig plays over RPC.
type Client struct {
	// NodeSpec has its defaults filled in, so ID is the node's.
	NodeSpec

	nomad  *Nomad
	secret string
	// silent is set while a played client answers nothing.
	silent atomic.Bool
	// appliedMeta is what ApplyMeta has set. It overrides the spec's meta.
	metaMu      sync.Mutex
	appliedMeta map[string]string
	// stop ends a real client's process.
	stop func()
}

func (n *Nomad) newClient(spec NodeSpec) *Client {
	return &Client{NodeSpec: spec.withDefaults(), nomad: n, secret: uuid.NewString(), stop: func() {}}
}

// Play registers a node that has no process. Its allocations start, turn healthy
// and stop as soon as the server asks, unless [Nomad.Misbehave] says otherwise.
func (n *Nomad) Play(spec NodeSpec) *Client {
	n.t.Helper()
	return n.PlayAll([]NodeSpec{spec})[0]
}

// PlayAll registers many nodes at once, in no set order.
func (n *Nomad) PlayAll(specs []NodeSpec) []*Client {
	n.t.Helper()
	clients, err := inParallel(specs, func(spec NodeSpec) (*Client, error) {
		c := n.newClient(spec)
		return c, c.play()
	})
	must(n.t, err, "register nodes")
	return clients
}

func inParallel[In any](inputs []In, start func(In) (*Client, error)) ([]*Client, error) {
	mapper := iter.Mapper[In, *Client]{MaxGoroutines: rpcConns}
	return mapper.MapErr(inputs, func(in *In) (*Client, error) { return start(*in) })
}

func (c *Client) play() error {
	c.nomad.player.add(c)
	return c.register()
}

// replay is play for a node that the server knows. Registering again leaves such a node's status as it was, so
// replay sets the status too.
func (c *Client) replay() error {
	return errors.Join(c.play(), c.setStatus(c.Status))
}

func (c *Client) register() error {
	c.metaMu.Lock()
	defer c.metaMu.Unlock()
	spec := c.NodeSpec
	spec.Meta = lo.Assign(spec.Meta, c.appliedMeta)
	return c.nomad.RPC("Node.Register", "", Body{"Node": spec.body(c.secret, c.nomad.Version)})
}

// Register sends a played client's NodeSpec again, as after a restart or a new fingerprint.
func (c *Client) Register() {
	c.nomad.t.Helper()
	must(c.nomad.t, c.register(), "register "+c.Name)
}

// ApplyMeta changes a played client's meta, and registers it again. A nil value removes its key.
func (c *Client) ApplyMeta(changes map[string]*string) error {
	c.metaMu.Lock()
	for key, value := range changes {
		c.appliedMeta = lo.OmitByKeys(c.appliedMeta, []string{key})
		if value != nil {
			c.appliedMeta[key] = *value
		}
	}
	c.metaMu.Unlock()
	return c.register()
}

// Silence stops a played client's answers while its node stays ready, as before heartbeats are missed.
func (c *Client) Silence() { c.silent.Store(true) }

// Down kills the client, and marks its node down as missed heartbeats would.
func (c *Client) Down() {
	c.nomad.t.Helper()
	c.kill()
	must(c.nomad.t, c.markDown(), "take down "+c.Name)
}

// Disconnect is Down for a played client whose work tolerates a lost connection.
func (c *Client) Disconnect() {
	c.nomad.t.Helper()
	c.Silence()
	must(c.nomad.t, c.setStatus(api.NodeStatusDisconnected), "disconnect "+c.Name)
}

// Up makes a played client ready, and has it answer again.
func (c *Client) Up() {
	t := c.nomad.t
	t.Helper()
	c.silent.Store(false)
	// A node that was disconnected is only initializing until it has reported on its work.
	Wait(t, c.Name+" to be ready", func() bool {
		must(t, c.setStatus(api.NodeStatusReady), "bring up "+c.Name)
		c.nomad.player.recheck()
		return c.Node().Status == api.NodeStatusReady
	})
}

// Node reads the client's node from the server.
func (c *Client) Node() *api.Node {
	c.nomad.t.Helper()
	node, _, err := c.nomad.API.Nodes().Info(c.ID, nil)
	must(c.nomad.t, err, "read node "+c.Name)
	return node
}

// Emit adds events to a played client's node, as the unmounting of volumes does.
func (c *Client) Emit(count int) {
	c.nomad.t.Helper()
	events := slices.Repeat([]Body{{"Message": "Unmount volume", "Subsystem": "Storage", "Timestamp": now()}}, count)
	must(c.nomad.t, c.nomad.RPC("Node.EmitEvents", c.secret, Body{"NodeEvents": Body{c.ID: events}}), "emit events")
}

func (c *Client) drainItself() error {
	options := &api.DrainOptions{
		DrainSpec: &api.DrainSpec{Deadline: time.Minute},
		Meta:      map[string]string{"message": "shutting down"},
	}
	_, err := c.nomad.API.Nodes().UpdateDrainOpts(c.ID, options, nil)
	return err
}

func (c *Client) kill() {
	c.Silence()
	c.stop()
}

func (c *Client) markDown() error {
	err := c.setStatus(api.NodeStatusDown)
	if purged(err) {
		return nil
	}
	return err
}

func (c *Client) setStatus(status string) error {
	return c.nomad.RPC("Node.UpdateStatus", c.secret, Body{"NodeID": c.ID, "Status": status})
}

// purged reports whether the server refused a client because it no longer knows the node or its secret.
func purged(err error) bool {
	return err != nil &&
		(strings.Contains(err.Error(), "not found") || strings.Contains(err.Error(), "Permission denied"))
}
