package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/nomad-autoscaler/plugins/apm"
	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
)

// Pool is a world in which the test plays the agent for one policy. The plugin
// reaches Nomad through a proxy.
type Pool struct {
	*World
	Plugin *Plugin
	Proxy  *Proxy
	// Target is the policy's target block.
	Target map[string]string
	// T is the test, for helpers that take a pool.
	T T
	// Old are the nodes that [Pool.AddOld] gave the pool to start with.
	Old []*Client

	extremes extremes
	// metric was started for the plugin process whose ID is metricOf.
	metric   apm.APM
	metricOf int
}

// Manage loads the plugin for [World.Policy]. The pairs are more policy keys, each followed by its value.
func (w *World) Manage(pairs ...string) *Pool {
	w.t.Helper()
	proxy := w.StartProxy()
	return &Pool{
		World:  w,
		T:      w.t,
		Proxy:  proxy,
		Plugin: w.StartPlugin("nomad_address", proxy.Addr),
		Target: w.Policy(pairs...),
	}
}

// Set edits the policy. The pairs are keys, each followed by its value.
func (p *Pool) Set(pairs ...string) { p.Target = With(p.Target, pairs...) }

// Count waits until the pool is ready, and returns the count that the agent sees.
func (p *Pool) Count() int {
	p.t.Helper()
	return p.Plugin.WaitReady(p.Target)
}

// TryScale calls Scale once the pool is ready, as the agent does.
func (p *Pool) TryScale(count int) error {
	p.t.Helper()
	p.Count()
	return p.TryScaleNow(count)
}

// Scale is TryScale, and fails the test on an error.
func (p *Pool) Scale(count int) {
	p.t.Helper()
	must(p.t, p.TryScale(count), fmt.Sprintf("scale to %d", count))
}

// TryScaleNow calls Scale whether or not the pool is ready.
func (p *Pool) TryScaleNow(count int) error { return p.Plugin.ScaleTo(count, p.Target) }

// ScaleNow is TryScaleNow, and fails the test on an error.
func (p *Pool) ScaleNow(count int) {
	p.t.Helper()
	must(p.t, p.TryScaleNow(count), fmt.Sprintf("scale to %d", count))
}

// Status calls Status once.
func (p *Pool) Status() *sdk.TargetStatus {
	p.t.Helper()
	status, err := p.Plugin.Status(p.Target)
	must(p.t, err, "call Status")
	return status
}

// HeldBack expects TryScale to give the SDK's no-op error, and returns its text.
func (p *Pool) HeldBack(count int) string {
	p.t.Helper()
	err := p.TryScale(count)
	noOp, ok := errors.AsType[*sdk.TargetScalingNoOpError](err)
	if !ok {
		p.t.Fatalf("scale to %d: want the no-op error, got %v", count, err)
	}
	return noOp.Error()
}

// Look returns once the plugin has made a plan from a fresh reading and applied
// it, upkeep included. What has not happened by then was decided against.
func (p *Pool) Look() {
	p.t.Helper()
	p.Count() // The first Status after a change of policy allows no upkeep.
	p.Scale(p.Count())
}

// Until calls Status again and again until the condition holds.
func (p *Pool) Until(what string, holds func() bool) {
	p.t.Helper()
	p.Plugin.Until(p.Target, what, func(*sdk.TargetStatus) bool { return holds() })
}

// UntilLogged is Until for a line of the plugin's log that has all the parts.
func (p *Pool) UntilLogged(parts ...string) {
	p.t.Helper()
	p.Until("a log line with "+strings.Join(parts, ", "), func() bool { return p.Plugin.Log.Has(parts...) })
}

// UntilGone is Until for the end of the clients' instances.
func (p *Pool) UntilGone(clients ...*Client) {
	p.t.Helper()
	p.Until("instances to be terminated", func() bool { return !slices.ContainsFunc(clients, p.Alive) })
	p.EC2.Settle()
}

// SettleAt drives upkeep until the zones hold that many instances, all of them
// serving and counted.
func (p *Pool) SettleAt(want ...int) {
	p.t.Helper()
	p.Plugin.Until(p.Target, "the pool to settle", func(status *sdk.TargetStatus) bool {
		return status.Ready && int(status.Count) == len(p.EC2.Live()) &&
			slices.Equal(p.EC2.Tally(), want) && slices.Equal(p.ReadyTally(), want)
	})
}

// Watch drives upkeep for a time, and passes every status to check.
func (p *Pool) Watch(span time.Duration, check func(*sdk.TargetStatus)) {
	p.t.Helper()
	end := time.Now().Add(span)
	p.Plugin.Until(p.Target, "time to pass", func(status *sdk.TargetStatus) bool {
		check(status)
		return time.Now().After(end)
	})
}

// HoldsAt drives upkeep for a time, in which the count must not move.
func (p *Pool) HoldsAt(count int, span time.Duration) {
	p.t.Helper()
	p.Watch(span, func(status *sdk.TargetStatus) {
		if int(status.Count) != count {
			p.t.Fatalf("the count is %d, and should stay %d", status.Count, count)
		}
	})
}

// JustBeforeTheDrain calls Scale. It makes a change after the plugin has last read Nomad, and before the plugin's
// request to drain arrives there.
func (p *Pool) JustBeforeTheDrain(count int, change func()) {
	p.t.Helper()
	p.Count()
	arrived := make(chan struct{})
	changed := make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	lift := p.Proxy.Intercept("/drain", func(w http.ResponseWriter, r *http.Request, nomad http.Handler) {
		arrive()
		select {
		case <-changed:
			nomad.ServeHTTP(w, r)
		case <-p.ended.Done():
		}
	})
	defer lift()
	scaled := make(chan error, 1)
	go func() { scaled <- p.TryScaleNow(count) }()
	select {
	case <-arrived:
	case err := <-scaled:
		p.t.Fatalf("Scale sent no drain, and returned %v", err)
	}
	change()
	close(changed)
	must(p.t, <-scaled, "scale")
}

// Needed asks the metric as the agent does, once the pool is ready.
func (p *Pool) Needed() (int, error) {
	p.t.Helper()
	if p.metric == nil || p.metricOf != p.Plugin.pid {
		p.metric = p.Plugin.StartMetric()
		p.metricOf = p.Plugin.pid
	}
	p.Count()
	now := time.Now()
	series, err := p.metric.Query("needed_nodes/"+poolName(p.Target), sdk.TimeRange{From: now, To: now})
	if err != nil {
		return 0, err
	}
	return int(series[0].Value), nil
}

// Evaluate is one evaluation of a policy that passes the metric through. It returns the count that was asked for.
func (p *Pool) Evaluate() int {
	p.t.Helper()
	needed, err := p.Needed()
	must(p.t, err, "query the metric")
	// The work may have changed since the query. The plugin then gives the no-op error, which the agent accepts.
	err = p.TryScaleNow(needed)
	if _, noOp := errors.AsType[*sdk.TargetScalingNoOpError](err); !noOp {
		must(p.t, err, "scale")
	}
	return needed
}

// AnswerForMeta has played clients do what a real one does with new meta: register again.
func (p *Pool) AnswerForMeta() {
	p.Proxy.Intercept("/v1/client/metadata", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		var request api.NodeMetaApplyRequest
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		p.mu.Lock()
		client, _ := lo.Find(lo.Values(p.clients), func(c *Client) bool { return c.ID == request.NodeID })
		p.mu.Unlock()
		if err := client.ApplyMeta(request.Meta); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_, _ = io.WriteString(w, "{}")
	})
}
