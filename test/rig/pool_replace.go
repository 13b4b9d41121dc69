package rig

import (
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
)

// extremes are the least capacity and the most instances that a pool has been seen with.
type extremes struct {
	mu sync.Mutex
	// fewestServing is how many nodes took work just after any drain, at worst.
	fewestServing int
	// mostLive is how many instances there were just after any launch, at most.
	mostLive int
}

// AddOld gives the pool one more node to start with.
func (p *Pool) AddOld(instance fakeec2.Instance) *Client {
	instance.Tags = map[string]string{cloud.TagPool: PoolName}
	p.Old = append(p.Old, p.Add(instance))
	p.extremes.fewestServing = len(p.Old)
	return p.Old[len(p.Old)-1]
}

// TrackPeak counts the live instances after every launch from now on, for [Pool.Peak].
func (p *Pool) TrackPeak() {
	p.EC2.Inject(fakeec2.Fault{Action: "CreateFleet", After: func(fakeec2.Call) { p.Peak() }})
}

// Peak counts the live instances, and returns the highest count so far.
func (p *Pool) Peak() int {
	p.extremes.mu.Lock()
	defer p.extremes.mu.Unlock()
	p.extremes.mostLive = max(p.extremes.mostLive, len(p.EC2.Live()))
	return p.extremes.mostLive
}

// TrackServing counts the nodes that take work after every drain, for [Pool.AssertNoHarm].
func (p *Pool) TrackServing() {
	p.Proxy.Intercept("/drain", func(w http.ResponseWriter, r *http.Request, nomad http.Handler) {
		nomad.ServeHTTP(w, r)
		query := &api.QueryOptions{Filter: `Status == "ready" and SchedulingEligibility == "eligible"`}
		serving, _, err := p.API.Nodes().List(query)
		assert.NoError(p.t, err)
		p.extremes.mu.Lock()
		defer p.extremes.mu.Unlock()
		p.extremes.fewestServing = min(p.extremes.fewestServing, len(serving))
	})
}

// Steadily is Until, and fails if the pool is ever not ready, or reports another count than it began with.
func (p *Pool) Steadily(what string, holds func() bool) {
	p.t.Helper()
	p.Plugin.Until(p.Target, what, func(status *sdk.TargetStatus) bool {
		if !status.Ready || int(status.Count) != len(p.Old) {
			p.t.Fatalf("while waiting for %s, the status is %+v; want a ready pool of %d", what, status, len(p.Old))
		}
		return holds()
	})
}

// SteadilyLogs waits steadily for a line that has all the parts.
func (p *Pool) SteadilyLogs(parts ...string) {
	p.t.Helper()
	p.Steadily(fmt.Sprint("a log line with ", parts), func() bool { return p.Plugin.Log.Has(parts...) })
}

// Replaces waits steadily until the nodes' instances are gone, and no extra one is left.
func (p *Pool) Replaces(nodes ...*Client) {
	p.t.Helper()
	p.Steadily("instances to be replaced", func() bool {
		return !slices.ContainsFunc(nodes, p.Alive) && len(p.EC2.Live()) == len(p.Old)
	})
	p.EC2.Settle()
}

// Launches waits steadily until that many successors have been launched in all.
func (p *Pool) Launches(count int) []fakeec2.Instance {
	p.t.Helper()
	p.Steadily(fmt.Sprintf("%d successors", count), func() bool { return len(p.Successors()) >= count })
	p.EC2.Settle()
	return p.exactly(count)
}

// StopsAt checks that the plugin decides against any successor beyond that many.
func (p *Pool) StopsAt(count int) {
	p.t.Helper()
	p.Look()
	p.exactly(count)
}

func (p *Pool) exactly(count int) []fakeec2.Instance {
	p.t.Helper()
	successors := p.Successors()
	if len(successors) != count {
		p.t.Fatalf("want %d successors, got %+v", count, successors)
	}
	return successors
}

// RollOut sets replace_drifted and the given pairs, and makes every instance drift with a new template version.
func (p *Pool) RollOut(pairs ...string) {
	p.Set(append(pairs, "replace_drifted", "true")...)
	p.NewVersion()
}

// Fill runs a job with one allocation on each old node, and no room for a second.
func (p *Pool) Fill() { p.Run(Service("web", len(p.Old), 100, 5000)) }

// AssertUntouched checks that the nodes serve, and have never been drained.
func (p *Pool) AssertUntouched(nodes ...*Client) {
	p.t.Helper()
	for _, node := range nodes {
		assert.True(p.t, p.Alive(node) && node.Untouched(), "%s is untouched", node.Name)
	}
}

// AssertWhole checks that no allocation was lost with its node, and that none is queued.
func (p *Pool) AssertWhole() {
	p.t.Helper()
	assert.Empty(p.t, p.Harmed(), "allocations that lost their node")
	assert.Zero(p.t, p.Queued(), "allocations without a place")
}

// AssertNoHarm is AssertWhole, and also checks that capacity never fell, and that
// there were never more than surge extra instances.
func (p *Pool) AssertNoHarm(surge int) {
	p.t.Helper()
	p.AssertWhole()
	assert.LessOrEqual(p.t, p.Peak(), len(p.Old)+surge, "the most instances")
	p.extremes.mu.Lock()
	defer p.extremes.mu.Unlock()
	assert.Equal(p.t, len(p.Old), p.extremes.fewestServing, "the fewest nodes that took work")
}
