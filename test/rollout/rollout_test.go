// Package rollout_test replaces nodes through the plugin's binary, on a real
// Nomad server whose clients are played.
package rollout_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// pool watches for what no replacement may do, whatever else its test checks.
type pool struct {
	*rig.Pool
	t *testing.T
	// old are the nodes that the pool started with.
	old []*rig.Client

	mu sync.Mutex
	// fewestServing is how many nodes took work just after any drain, at worst.
	fewestServing int
	// mostLive is how many instances there were just after any launch, at most.
	mostLive int
}

// newPool starts a test that has a world of its own, with that many nodes in each zone.
func newPool(t *testing.T, perZone ...int) *pool {
	t.Helper()
	return newPoolIn(t, rig.WorldOptions{}, fakeec2.OnDemand, perZone...)
}

func newPoolIn(t *testing.T, opts rig.WorldOptions, market string, perZone ...int) *pool {
	t.Helper()
	t.Parallel()
	p := &pool{Pool: rig.NewWorld(t, opts).Manage("aws_capacity_types", market), t: t}
	for zone, count := range perZone {
		for range count {
			p.add(fakeec2.Instance{Zone: p.EC2.Zones()[zone], Market: market, Template: fakeec2.TemplateName})
		}
	}
	p.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", After: func(fakeec2.Call) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.mostLive = max(p.mostLive, len(p.EC2.Live()))
	}})
	p.Proxy.Intercept("/drain", p.countServing)
	return p
}

// add gives the pool one more node to start with.
func (p *pool) add(instance fakeec2.Instance) *rig.Client {
	instance.Tags = map[string]string{cloud.TagPool: rig.PoolName}
	p.old = append(p.old, p.Add(instance))
	p.fewestServing = len(p.old)
	return p.old[len(p.old)-1]
}

func (p *pool) countServing(w http.ResponseWriter, r *http.Request, nomad http.Handler) {
	nomad.ServeHTTP(w, r)
	serving, _, err := p.API.Nodes().List(&api.QueryOptions{Filter: `Status == "ready" and SchedulingEligibility == "eligible"`})
	assert.NoError(p.t, err)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fewestServing = min(p.fewestServing, len(serving))
}

// steadily is Until, and fails if the agent ever sees another count, or no count.
func (p *pool) steadily(what string, holds func() bool) {
	p.t.Helper()
	p.Plugin.Until(p.Target, what, func(status *sdk.TargetStatus) bool {
		require.True(p.t, status.Ready, status.Meta)
		require.EqualValues(p.t, len(p.old), status.Count, "the count, while waiting for %s", what)
		return holds()
	})
}

// logs waits steadily for a line that has all the parts.
func (p *pool) logs(parts ...string) {
	p.t.Helper()
	p.steadily(fmt.Sprint("a log line with ", parts), func() bool { return p.Plugin.Log.Has(parts...) })
}

// replaces waits steadily until the nodes' instances are gone, and no extra one is left.
func (p *pool) replaces(nodes ...*rig.Client) {
	p.t.Helper()
	p.steadily("instances to be replaced", func() bool {
		return !slices.ContainsFunc(nodes, p.Alive) && len(p.EC2.Live()) == len(p.old)
	})
	p.EC2.Settle()
}

// successors returns the instances that were launched to replace another, oldest first.
func (p *pool) successors() []fakeec2.Instance {
	return slices.DeleteFunc(p.EC2.Instances(), func(i fakeec2.Instance) bool { return i.Tags[cloud.TagReplaces] == "" })
}

// launches waits steadily until that many successors have been launched in all.
func (p *pool) launches(count int) []fakeec2.Instance {
	p.t.Helper()
	p.steadily(fmt.Sprintf("%d successors", count), func() bool { return len(p.successors()) >= count })
	p.EC2.Settle()
	require.Len(p.t, p.successors(), count)
	return p.successors()
}

// stopsAt checks that the plugin decides against any successor beyond that many.
func (p *pool) stopsAt(count int) {
	p.t.Helper()
	p.Look()
	require.Len(p.t, p.successors(), count)
}

// oldOf returns the node that an instance was launched to replace.
func (p *pool) oldOf(successor fakeec2.Instance) *rig.Client {
	return p.Client(successor.Tags[cloud.TagReplaces])
}

// newVersion makes a new version the template's default.
func (p *pool) newVersion() {
	version := p.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData())
	p.EC2.SetDefaultVersion(fakeec2.TemplateName, version)
}

// rollOut has every instance drift, in a policy that replaces those.
func (p *pool) rollOut(pairs ...string) {
	p.Set(append(pairs, "replace_drifted", "true")...)
	p.newVersion()
}

func (p *pool) retire(node *rig.Client) { p.EC2.Tag(node.InstanceID, cloud.TagRetire, "") }

// holdSuccessors keeps new instances from joining, until Join is called for them.
func (p *pool) holdSuccessors() { p.HoldBack(func(fakeec2.Instance) bool { return true }) }

// fill runs a job with one allocation on each node, and no room for a second.
func (p *pool) fill() { p.Run(rig.Service("web", len(p.old), 100, 5000)) }

// assertUntouched checks that the nodes serve, and have never been drained.
func (p *pool) assertUntouched(nodes ...*rig.Client) {
	p.t.Helper()
	for _, node := range nodes {
		assert.True(p.t, p.Alive(node) && node.Untouched(), "%s is untouched", node.Name)
	}
}

// assertNoHarm checks that capacity never fell, that no work was lost, and that
// there were never more than so many extra instances.
func (p *pool) assertNoHarm(surge int) {
	p.t.Helper()
	assert.Empty(p.t, p.Harmed(), "allocations that lost their node")
	assert.Zero(p.t, p.Queued(), "allocations without a place")
	p.mu.Lock()
	defer p.mu.Unlock()
	assert.Equal(p.t, len(p.old), p.fewestServing, "the fewest nodes that took work")
	assert.LessOrEqual(p.t, p.mostLive, len(p.old)+surge, "the most instances")
}
