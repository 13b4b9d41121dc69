package sim

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/pool/client"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

// agent plays the autoscaler: it calls Status on every tick and Scale when the
// count differs, and it is restarted when it dies.
type agent struct {
	*world
	name   string
	tamper tampering
}

// tampering lets a test break the plugin, by wrapping its clients or replacing its log. Either field may be nil.
type tampering struct {
	clients func(client.Set) client.Set
	log     hclog.Logger
}

func (a agent) run(ctx context.Context) {
	var lives sync.WaitGroup
	defer lives.Wait()
	for life := 1; ctx.Err() == nil; life++ {
		d := newDice(a.seed, uint64(life), a.name)
		time.Sleep(d.between(time.Millisecond, oneOf(d, 2*time.Second, 20*time.Second, 50*time.Second)))
		var outage time.Duration
		a.visit(func() { outage = a.agentsBack.Sub(a.now) })
		if outage > 0 {
			time.Sleep(outage + d.between(time.Millisecond, time.Second))
		}
		p := newProcess(a.world, fmt.Sprint(a.name, life))
		a.visit(func() { a.processes = append(a.processes, p) })
		// The next process does not wait for this one to wind down.
		// The time that takes depends on the order in which goroutines run.
		lives.Go(func() { a.live(ctx, p) })
		<-p.died
	}
}

// live runs one process until it dies or ctx ends.
func (a agent) live(ctx context.Context, p *process) {
	clients := p.clients
	var log hclog.Logger = processLog{hclog.NewNullLogger(), p}
	if a.tamper.clients != nil {
		clients = func() client.Set { return a.tamper.clients(p.clients()) }
	}
	if a.tamper.log != nil {
		log = a.tamper.log
	}
	shared := pool.NewShared(clients, roster.Self{Copy: p.name}, log)
	h := handler{process: p, target: pool.New(shared, log)}
	defer h.scales.Wait()
	defer shared.Close()
	defer p.catchPanic()
	if a.neighbour {
		h.scales.Go(func() { p.runNeighbour(pool.New(shared, laggingLog{log})) })
	}
	for {
		select {
		case <-time.After(h.tick()):
		case <-p.died:
			return
		case <-ctx.Done():
			a.visit(func() { p.kill("for good") })
			return
		}
	}
}

// handler is the agent's handler of the one policy.
type handler struct {
	*process
	target *pool.Pool
	scales sync.WaitGroup
	// cooldownEnds is when the cooldown after the last Scale ends.
	cooldownEnds time.Time
	// pause is the time between the last tick and this one. The timeout of Status is a share of it.
	pause time.Duration
}

// tick evaluates the policy, and returns the time until the next tick.
func (h *handler) tick() (pause time.Duration) {
	var s spec.Spec
	h.visit(func() { s = h.spec })
	ctx, cancel := context.WithTimeout(context.Background(), max(h.interval, h.pause)*3/5)
	defer cancel()
	status := h.target.Status(ctx, s)
	var needed int
	var metricErr error
	if h.ownMetric && status.Ready {
		ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
		defer cancel()
		needed, metricErr = h.target.Needed(ctx)
	}
	h.visit(func() {
		pause = h.interval
		if h.calm {
			// Ticks that find nothing to do are most of the cost of a seed.
			pause = min(max(pause, h.since(h.lastWrite)/3), maxTick)
		}
		h.pause = pause
		if h.dead {
			return
		}
		h.status = status
		h.judgeStatus(status)
		if h.ownMetric && status.Ready {
			h.judgeAnswer(status.Plan.Count, needed, metricErr)
		}
		if !status.Ready || metricErr != nil || h.scaling >= 0 || h.now.Before(h.cooldownEnds) {
			return
		}
		want := h.strategy(status.Plan.Count)
		if want != status.Plan.Count {
			h.scaling = want
			before := h.beforeScale()
			h.scales.Go(func() { h.scale(s, status.Plan.Count, want, before) })
		}
	})
	return pause
}

func (h *handler) scale(s spec.Spec, from, to int, before poolBeforeScale) {
	// The APM's query takes a moment, so upkeep may act before the Scale does.
	time.Sleep(newDice(h.seed, uint64(before.at.UnixNano())).between(time.Millisecond, 100*time.Millisecond))
	err := h.target.Scale(s, to)
	h.visit(func() {
		if h.dead {
			return
		}
		if err == nil || h.scaleErr == nil || err.Error() != h.scaleErr.Error() {
			h.tell("%s scales from %d to %d: %v", h.process, from, to, err)
		}
		h.judgeScale(before, from, to, err)
		h.scaling = -1
		h.scaleErr = err
		if err == nil {
			h.cooldownEnds = h.now.Add(h.cooldown)
		}
	})
}

// strategy returns the count to scale to. A closed loop follows target-value.
func (p *process) strategy(current int) int {
	if p.ownMetric {
		return min(p.needed, p.policyMax)
	}
	if !p.closedLoop() {
		return p.asked
	}
	allocated, ok := p.metric()
	factor := allocated / p.target
	if !ok || math.Abs(factor-1) <= 0.01 {
		return current
	}
	return min(max(int(math.Ceil(float64(current)*factor)), 1), maxCount)
}

// metric is the Nomad APM's percentage-allocated_cpu, as a share. It sees only
// nodes that take work, and by default fails while any drains or initializes.
func (w *world) metric() (share float64, ok bool) {
	var free, all nomad.Resources
	for _, n := range w.nodes {
		if !w.metricIgnoresDrains && (n.draining() || n.status == nomad.NodeInitializing) {
			return 0, false
		}
		if n.takesWork() {
			free = free.Plus(n.free())
			all = all.Plus(n.instance.size())
		}
	}
	share = 1 - float64(free.CPU)/float64(max(all.CPU, 1))
	if w.watchesMemory {
		share = max(share, 1-float64(free.MemoryMB)/float64(max(all.MemoryMB, 1)))
	}
	return share, all.CPU > 0 && !w.suffers(nomadDown)
}
