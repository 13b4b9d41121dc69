package sim

import (
	"context"
	"errors"
	"runtime/debug"
	"time"

	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/pool/client"
)

// slowest is the longest that a request or its reply is under way.
const slowest = 2 * time.Second

var (
	errKilled    = errors.New("the process is dead")
	errNoAnswer  = errors.New("no answer")
	errLostReply = errors.New("connection reset")
)

// process is one life of one copy of the plugin.
type process struct {
	*world
	name string
	born time.Time
	dead bool
	// died is closed when dead is set.
	died chan struct{}

	// scaling is the count of the Scale under way, or -1.
	scaling int
	// status and scaleErr are the last answers to the agent.
	status   pool.Status
	scaleErr error
	// needed is the metric's last answer.
	needed int
	// metricErr is the error of the last query of the metric, or nil.
	metricErr error
	// lastCount is when Status last had a count.
	lastCount time.Time

	knowledge
	// owed has the instances and refusals about which the process has yet to log a reason, and since when.
	owed map[string]time.Time
	// failing are the instances for which it has logged a failed step.
	failing map[string]bool
	// loggedProtected has the instances that the process has logged as protected from termination.
	loggedProtected map[string]bool
}

func newProcess(w *world, name string) *process {
	return &process{
		world:           w,
		name:            name,
		born:            time.Now(),
		died:            make(chan struct{}),
		scaling:         -1,
		knowledge:       knowledge{readNode: map[string]time.Time{}, sentBefore: map[string]bool{}},
		owed:            map[string]time.Time{},
		failing:         map[string]bool{},
		loggedProtected: map[string]bool{},
	}
}

func (p *process) String() string { return p.name }

func (p *process) kill(when string) {
	if !p.dead {
		p.tell("%s is killed %s", p, when)
		p.dead = true
		p.lastFault = p.now
		close(p.died)
	}
}

// catchPanic turns a panic in one of the agent's calls into a verdict. Otherwise the process's other goroutines would
// run for ever.
func (p *process) catchPanic() {
	caught := recover()
	if caught != nil {
		stack := debug.Stack()
		p.visit(func() {
			p.breaks(neverPanics, "", "%v\n%s", caught, stack)
			p.kill("by a panic")
		})
	}
}

func (p *process) clients() client.Set {
	c := client.Set{
		Cloud:     ec2API{p},
		Volumes:   ebsAPI{p},
		Groups:    asgAPI{p},
		Pricing:   pricingAPI{p},
		Catalog:   catalogAPI{p},
		Balancers: balancerAPI{p},
		Cluster:   nomadAPI{p},
	}
	p.visit(func() {
		if p.grouped {
			c.Cloud = nil // The role allows nothing of EC2.
		}
		if p.suffers(otherCluster) {
			c.Cluster = emptyCluster{nomadAPI{p}}
		}
	})
	return c
}

// call names a request. Its faults follow from that name, the instant and the seed.
type call struct {
	op, subject string
	// outage is the trouble during which it gets no answer.
	outage trouble
}

func (p *process) latency(d *dice) time.Duration {
	if d.chance(p.slow) {
		return d.between(slowest/10, slowest)
	}
	return d.between(2*time.Millisecond, 60*time.Millisecond)
}

// fault returns what keeps a call from taking effect.
func (p *process) fault(c call, d *dice) error {
	fails := d.chance(p.failure)
	if fails {
		p.lastFault = p.now
	}
	switch {
	case p.dead:
		return errKilled
	case fails && c.outage == ec2Down && d.chance(0.5):
		return errThrottled
	case fails, p.suffers(c.outage):
		return errNoAnswer
	}
	return nil
}

// read looks at the world, and takes a while to bring back what it saw.
func (p *process) read(ctx context.Context, c call, look func(*dice) error) (err error) {
	var latency time.Duration
	p.visit(func() {
		d := p.dice(p.name, c.op, c.subject)
		latency = p.latency(d)
		err = p.fault(c, d)
		if err == nil {
			err = look(d)
		} else if p.dead {
			latency = 0 // What a dead process was about to do must not delay its next life.
		}
	})
	time.Sleep(latency)
	return errors.Join(err, ctx.Err())
}

// write changes the world. The process can die just before the change, or just after it.
func (p *process) write(ctx context.Context, c call, apply func() error) (err error) {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var d *dice
	var latency time.Duration
	p.visit(func() {
		d = p.dice(p.name, c.op, c.subject)
		latency = p.latency(d)
	})
	time.Sleep(latency)
	p.visit(func() {
		latency = p.latency(d)
		p.writes++
		if d.chance(p.crash/2) || p.writes == p.crashBefore {
			p.seen["crash before "+c.op]++
			p.kill("before " + c.op)
		}
		err = p.fault(c, d)
		if err != nil {
			p.tell("%s fails to %s %s: %v", p, c.op, c.subject, err)
			return
		}
		err = apply()
		if !errors.Is(err, errAllProtected) {
			p.lastWrite = p.now
		}
		if d.chance(p.crash/2) || p.writes == p.crashAfter {
			p.seen["crash after "+c.op]++
			p.kill("after " + c.op)
		}
		if d.chance(p.lostReply) || p.dead {
			p.tell("%s gets no reply to %s %s", p, c.op, c.subject)
			err = errLostReply
		}
	})
	time.Sleep(latency)
	return err
}
