package main

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/nomad-autoscaler/plugins/shared"
	"github.com/sourcegraph/conc/iter"

	"aws-ec2/test/rig"
)

const (
	// removed is how many nodes a scale-in asks for.
	removed = 9
	// rounds is how many fresh processes are measured at each size.
	rounds = 3
	// statusDeadline is the agent's, at its default evaluation interval.
	statusDeadline = 7500 * time.Millisecond
	// drainDeadline ends a drain whose work has nowhere to go.
	drainDeadline = 30 * time.Second
	// restPeriod comes before and after a quiet Status. It outlasts the readings
	// that the plugin shares between calls, and the upkeep that a call starts.
	restPeriod = 3 * time.Second
	// pools is how many pools manyPools divides the nodes into.
	pools = 10
)

// cost is what one step took.
type cost struct {
	// time leaves out standIn, which is what the stand-in for AWS spent on its replies.
	time, standIn time.Duration
	// requests and bytes are those to Nomad.
	requests int
	bytes    int64
}

// round is the life of one plugin process.
type round struct {
	warmUp, quiet, scale cost
	conns                int
	memory               int64
}

type result struct {
	// busy are rounds with batch jobs coming and going.
	rounds, busy            []round
	removed, skew, stranded int
	// manyWarmUp and manyQuiet are for the same nodes as ten pools.
	manyWarmUp, manyQuiet cost
}

// measure gives the contender a cluster of its own. Only the last round's drains reach Nomad.
func measure(t rig.T, who contender, nodes int) (r result) {
	rig.Scope(t, func(t rig.T) {
		t.Logf("%s: loading %d nodes", who.name, nodes)
		c := newCluster(t, nodes)
		who.adopt(c)
		stop := c.churn(slowChurn)
		for i := range rounds {
			t.Logf("%s: busy round %d of %d", who.name, i+1, rounds)
			r.busy = append(r.busy, c.busyRound(who))
		}
		stop()
		for i := range rounds {
			t.Logf("%s: round %d of %d", who.name, i+1, rounds)
			r.rounds = append(r.rounds, c.round(who, i == rounds-1))
		}
		c.WaitIdle()
		r.removed = nodes - len(c.EC2.Live())
		r.skew = c.skew()
		r.stranded = c.Queued()
		if who.name == awsEC2.name {
			t.Logf("%s: as %d pools", who.name, pools)
			r.manyWarmUp, r.manyQuiet = c.manyPools()
		}
	})
	return r
}

func (c *cluster) start(who contender) *rig.Plugin {
	config := c.PluginConfig("nomad_address", c.proxy.Addr)
	return rig.StartPlugin(c.t, rig.PluginOptions{Bin: who.bin(c.t), Env: c.EC2.Env(), Config: config})
}

func withDeadlines(policy map[string]string) map[string]string {
	return rig.With(policy,
		shared.PluginConfigKeyGRPCTimeout, statusDeadline.String(),
		"node_drain_deadline", drainDeadline.String(),
	)
}

func (c *cluster) round(who contender, forReal bool) (r round) {
	p := c.start(who)
	policy := withDeadlines(who.policy(c))
	defer p.Kill()
	notePeak := func() { r.conns = max(r.conns, c.proxy.Traffic().PeakConns) }

	r.warmUp = c.meter(func() { c.warmUp(p, policy) })
	notePeak()
	r.quiet = c.meter(func() { c.quietStatus(p, policy) })
	c.nudge()
	r.scale = c.scaleIn(p, policy, forReal)
	notePeak()
	r.memory = p.PeakRSS()
	return r
}

func (c *cluster) busyRound(who contender) (r round) {
	p := c.start(who)
	policy := withDeadlines(who.policy(c))
	defer p.Kill()
	c.meter(func() { c.warmUp(p, policy) })
	r.scale = c.scaleIn(p, policy, false)
	r.memory = p.PeakRSS()
	return r
}

// meter times some calls, and also counts the requests of any work that they leave running.
func (c *cluster) meter(calls func()) cost {
	stop := c.stopwatch()
	calls()
	took := stop()
	for {
		time.Sleep(restPeriod)
		traffic := c.proxy.Traffic()
		quiet := len(traffic.Requests) == took.requests
		took.requests = len(traffic.Requests)
		took.bytes = traffic.Bytes
		if quiet {
			return took
		}
	}
}

func (c *cluster) stopwatch() (stop func() cost) {
	c.proxy.Reset()
	c.EC2.ResetCalls()
	began := time.Now()
	return func() cost {
		traffic := c.proxy.Traffic()
		standIn := c.EC2.Busy()
		return cost{
			time:     traffic.At.Sub(began) - standIn,
			standIn:  standIn,
			requests: len(traffic.Requests),
			bytes:    traffic.Bytes,
		}
	}
}

// warmUp calls Status until it reports Ready.
func (c *cluster) warmUp(p *rig.Plugin, policy map[string]string) {
	rig.WaitUpTo(c.t, slowLimit, "Ready", func() bool {
		status, err := p.Status(policy)
		return err == nil && status.Ready
	})
}

func (c *cluster) quietStatus(p *rig.Plugin, policy map[string]string) {
	status, err := p.Status(policy)
	if err != nil || !status.Ready {
		c.t.Errorf("a Status on a quiet pool gave %+v, %v", status, err)
	}
}

// scaleIn runs a scale-in to its end, and returns its cost up to the first request for a drain.
func (c *cluster) scaleIn(p *rig.Plugin, policy map[string]string, forReal bool) cost {
	reached := make(chan cost, 1)
	returned := make(chan error, 1)
	stop := c.stopwatch()
	note := sync.OnceFunc(func() { reached <- stop() })
	lift := c.proxy.Intercept("/drain", func(w http.ResponseWriter, r *http.Request, nomad http.Handler) {
		note()
		if forReal {
			nomad.ServeHTTP(w, r)
		} else {
			http.Error(w, "only a rehearsal", http.StatusServiceUnavailable)
		}
	})
	defer lift()
	go func() { returned <- p.ScaleTo(c.size-removed, policy) }()
	rig.WaitUpTo(c.t, slowLimit, "Scale to return", func() bool { return len(returned) > 0 })
	err := <-returned
	if len(reached) == 0 || (forReal && err != nil) {
		c.t.Fatalf("Scale returned %v after %d requests for a drain", err, c.proxy.Traffic().Count("/drain"))
	}
	rig.WaitUpTo(c.t, slowLimit, "each node to be gone or back in service", func() bool {
		return slices.Equal(c.EC2.Tally(), c.ReadyTally())
	})
	return <-reached
}

// manyPools has one process serve the nodes as several pools, whose Status calls come together.
func (c *cluster) manyPools() (warmUp, quiet cost) {
	var policies []map[string]string
	for i := range pools {
		policies = append(policies, withDeadlines(c.Policy("aws_pool_name", fmt.Sprintf("pool-%d", i))))
	}
	c.divide(func(index int) string { return policies[index%pools]["aws_pool_name"] })
	p := c.start(awsEC2)
	defer p.Kill()
	together := iter.Iterator[map[string]string]{MaxGoroutines: pools}
	meterAll := func(call func(*rig.Plugin, map[string]string)) cost {
		return c.meter(func() {
			together.ForEach(policies, func(policy *map[string]string) { call(p, *policy) })
		})
	}
	warmUp = meterAll(c.warmUp)
	quiet = meterAll(c.quietStatus)
	return warmUp, quiet
}

// median returns the cost of a step in the round where that step took the middle time.
func median(rounds []round, step func(round) cost) cost {
	byTime := func(a, b round) int { return cmp.Compare(step(a).time, step(b).time) }
	sorted := slices.SortedFunc(slices.Values(rounds), byTime)
	return step(sorted[len(sorted)/2])
}

// worst returns the highest figure of any round.
func worst[N cmp.Ordered](r result, figure func(round) N) (highest N) {
	for _, round := range slices.Concat(r.rounds, r.busy) {
		highest = max(highest, figure(round))
	}
	return highest
}
