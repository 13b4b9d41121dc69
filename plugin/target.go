// Package plugin is the target and the metric that the Nomad Autoscaler agent calls. It checks
// what the agent passes, and hands each call to the pool that it names.
//
// It also builds the clients of AWS and Nomad, serves the gauges, and has both ends of the socket on which
// the metric and the commands ask a running target. It may import any package but cli and policyfile.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad-autoscaler/plugins/base"
	"github.com/hashicorp/nomad-autoscaler/plugins/target"
	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/samber/lo"

	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/plugin/spec"
)

// Target implements the agent's target interface. Its methods may overlap.
type Target struct {
	log  hclog.Logger
	link atomic.Pointer[Link]

	// configuring lets one SetConfig run at a time. It is taken before mu.
	configuring sync.Mutex

	mu     sync.Mutex
	shared *pool.Shared
	pools  map[poolKey]*pool.Pool
	warned map[string]bool
	// blocks hold the agent's config: under true as a group takes it, and under false as a pool of the plugin's own.
	blocks map[bool]block

	socket socket
	gauges gaugeServer
}

// poolKey identifies a pool. A dry run has a key of its own, so that it shares no memory with a live policy.
type poolKey struct {
	name          string
	group, dryRun bool
}

// block is the agent's target block. Which keys it may have depends on the kind of policy.
// A group's block may have unknown keys, as the plugin aws-asg ignores those.
type block struct {
	spec.Connection
	warnings []string
	err      error
}

func parseBlock(config map[string]string, group bool) (b block) {
	b.Connection, b.warnings, b.err = spec.ParseConnectionFor(config, group)
	return b
}

var _ target.Target = (*Target)(nil)

// New returns a target that waits for SetConfig.
func New(log hclog.Logger) *Target {
	t := &Target{log: log, pools: map[poolKey]*pool.Pool{}, warned: map[string]bool{}}
	t.shared = t.newShared()
	return t
}

func (t *Target) newShared() *pool.Shared {
	return pool.NewShared(func() client.Set { return t.link.Load().Clients() }, findSelf(), t.log)
}

// PluginInfo names the plugin to the agent.
func (t *Target) PluginInfo() (*base.PluginInfo, error) {
	return &base.PluginInfo{Name: spec.Driver, PluginType: sdk.PluginTypeTarget}, nil
}

// SetConfig builds the clients of AWS and Nomad, without calling either. Work that is under way
// carries on with the new clients. If SetConfig fails, the work carries on with the old ones.
func (t *Target) SetConfig(config map[string]string) (err error) {
	defer t.survive(func(cause error) { err = cause })
	forPools := parseBlock(config, false)
	forGroups := parseBlock(config, true)
	if forPools.err != nil && forGroups.err != nil {
		return forPools.err
	}
	if forPools.err != nil {
		t.warn(forGroups.warnings)
	}
	blocks := map[bool]block{false: forPools, true: forGroups}
	connection := forGroups.Connection
	if forGroups.err != nil {
		connection = forPools.Connection
	}

	t.configuring.Lock()
	defer t.configuring.Unlock()
	defer t.serveGauges()
	// Connect may wait seconds for the metadata service. The pools must answer meanwhile, so t.mu is not held.
	fresh, err := Connect(context.Background(), connection, lo.FromPtr(t.link.Load()))
	if err != nil {
		return err
	}
	return t.adopt(fresh, blocks)
}

// adopt puts a new config in force, unless the config has a mistake for a kind of pool that the target serves.
func (t *Target) adopt(fresh *Link, blocks map[bool]block) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range t.pools {
		if err := blocks[key.group].err; err != nil {
			return err
		}
	}
	old := t.link.Load()
	if old != nil && old.EC2.Region() != fresh.EC2.Region() {
		// What the pools remember is about instances in the other region.
		t.shared.Close()
		t.shared = t.newShared()
		t.pools = map[poolKey]*pool.Pool{}
	}
	t.link.Store(fresh)
	t.blocks = blocks
	return nil
}

// Status reports a pool's count, and starts its upkeep. Its only errors are
// mistakes in the policy.
func (t *Target) Status(config map[string]string) (status *sdk.TargetStatus, err error) {
	defer t.survive(func(cause error) {
		status = statusOf(pool.Status{Why: cause.Error()})
		err = nil
	})
	// The reads get four fifths of the agent's timeout. The rest is for deciding, and for the reply.
	ctx, cancel := context.WithTimeout(context.Background(), spec.StatusTimeout(config)*4/5)
	defer cancel()
	p, s, err := t.poolFor(config)
	if err != nil {
		return nil, defused(err)
	}
	t.openSocket()
	status = statusOf(p.Status(ctx, s))
	servesGauges := t.serveGauges()
	if servesGauges && !s.DryRun {
		p.Survey()
	}
	return status, nil
}

// openSocket only warns of a failure, since a pool can scale without the socket.
func (t *Target) openSocket() {
	err := t.socket.open(t)
	if err != nil && t.firstTime("socket") {
		t.log.Warn("cannot open the socket that the metric and the commands need; "+
			"give the agent a short, writable TMPDIR", "error", err)
	}
}

// Close removes the socket.
func (t *Target) Close() { t.socket.close() }

// Scale brings a pool to the action's count.
func (t *Target) Scale(action sdk.ScalingAction, config map[string]string) (err error) {
	defer t.survive(func(cause error) { err = cause })
	count, dryRun, err := askedCount(action)
	if err != nil {
		return err
	}
	if dryRun {
		config = withDryRun(config)
	}
	p, s, err := t.poolFor(config)
	if err != nil {
		return err
	}
	return p.Scale(s, count)
}

// poolFor parses a policy's config, and returns its pool. The first call for a pool creates it.
func (t *Target) poolFor(config map[string]string) (*pool.Pool, spec.Spec, error) {
	s, warnings, err := spec.Parse(config)
	t.warn(warnings)
	if err != nil {
		return nil, s, err
	}
	if t.link.Load() == nil {
		return nil, s, errors.New("the plugin has no valid config; mend the agent's target block")
	}
	key := poolKey{name: s.Pool, group: s.ASG != "", dryRun: s.DryRun}
	t.mu.Lock()
	b := t.blocks[key.group]
	t.mu.Unlock()
	t.warn(b.warnings)
	if b.err != nil {
		return nil, s, fmt.Errorf("in the agent's target block: %w", b.err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pools[key] == nil {
		t.pools[key] = pool.New(t.shared, t.log.With("pool", s.Pool))
	}
	return t.pools[key], s.WithAgentDefaults(b.Connection), nil
}

// warn logs each warning about a config once, and not on every tick.
func (t *Target) warn(warnings []string) {
	for _, warning := range warnings {
		if t.firstTime(warning) {
			t.log.Warn("a key has no effect", "detail", warning)
		}
	}
}

// firstTime notes a warning, and reports whether it is new.
func (t *Target) firstTime(warning string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	first := !t.warned[warning]
	t.warned[warning] = true
	return first
}

// survive must be deferred. It hands a panic to result as an error, since the agent never restarts a dead plugin.
func (t *Target) survive(result func(error)) {
	if cause := recover(); cause != nil {
		t.log.Error("recovered from a panic; please report it", "panic", cause, "stack", hclog.Stacktrace())
		result(fmt.Errorf("internal error: %v", cause))
	}
}
