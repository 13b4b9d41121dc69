package pool

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
)

// answerLife is how long an answer of the metric steers Scale. The agent calls that at once.
const answerLife = time.Minute

// lastStatus is what a call of Status brought and read. The agent makes one just before each query.
type lastStatus struct {
	spec spec.Spec
	seen *roster.Snapshot
	err  error
	// lease is when the policy is taken to be gone.
	at, lease time.Time
}

// clusterWork is a reading of the whole cluster. An outline has no nodes.
type clusterWork struct {
	nodes []*nomad.Node
	work  *nomad.Work
}

// LastStatus returns when Status was last called, and whether the policy is still there.
func (p *Pool) LastStatus() (at time.Time, live bool) {
	last := lo.FromPtr(p.latest.Load())
	return last.at, time.Now().Before(last.lease)
}

// Needed returns the count at which the work fits. It changes nothing in EC2 or Nomad, and
// returns by the end of ctx. In doubt it gives an error, as any number would be acted on.
func (p *Pool) Needed(ctx context.Context) (int, error) {
	status := p.latest.Load()
	switch {
	case status == nil:
		return 0, errors.New("the agent has yet to ask for the pool's status")
	case status.err != nil:
		return 0, status.err
	}
	last, _ := p.memory.lastAnswer()
	if last != nil && last.Quiet {
		// While that lasts, it takes little to confirm.
		outline, err := p.shared.outline.get(ctx, p.shared, status.at.Add(-statusSharing/2), func(ctx context.Context) (c clusterWork, err error) {
			c.work, err = p.shared.clients().Cluster.Outline(ctx)
			return c, err
		})
		seen := *status.seen
		if seen.Work = outline.work; err == nil {
			if decided := p.measure(ctx, status.spec, &seen, func(m *plan.Metric) bool { return m.Quiet }); decided.Metric.Quiet {
				return decided.Metric.Count, nil
			}
		}
	}
	seen, err := p.observeForMetric(ctx, status, last)
	if err != nil {
		return 0, err
	}
	decided := p.measure(ctx, status.spec, seen, func(*plan.Metric) bool { return true })
	if p.log.answered(decided, last); decided.Metric.Unknown.Set() {
		return 0, errors.New(decided.Metric.Unknown.Text())
	}
	return decided.Metric.Count, nil
}

func (p *Pool) observeForMetric(ctx context.Context, status *lastStatus, last *plan.Metric) (*roster.Snapshot, error) {
	all, err := p.shared.readWork(ctx, status.at)
	if err != nil {
		return nil, fmt.Errorf("read the cluster's work: %w", err)
	}
	p.followProtectors(ctx, status.seen, status.at)
	seen, since := *status.seen, map[string]uint64{}
	seen.Nodes, seen.Work = all.nodes, all.work
	nodeOf := scaleutils.NodesByInstance(seen.Nodes, seen.Instances)
	for id, idle := range lo.FromPtr(last).Memory.Idle {
		if n := nodeOf[id]; n != nil {
			since[n.ID] = idle.Index
		}
	}
	if len(since) > 0 {
		// Without it no node can be said to have stayed idle, and the pool can still grow.
		ran, err := p.ran.get(ctx, p.shared, status.at, func(ctx context.Context) (*nomad.Work, error) {
			return p.shared.clients().Cluster.RanOn(ctx, since)
		})
		if seen.Ran = ran; err != nil {
			seen.Ran, seen.RanFault = nil, err.Error()
		}
	}
	return &seen, nil
}

// measure remembers its answer if that stands.
func (p *Pool) measure(ctx context.Context, s spec.Spec, seen *roster.Snapshot, stands func(*plan.Metric) bool) *plan.Plan {
	p.measuring.Lock()
	defer p.measuring.Unlock()
	decide := func() *plan.Plan { return plan.Decide(s, p.snapshot(seen, time.Now()), plan.Goal{Metric: true}) }
	decided, known := decide(), len(p.shared.types.known())
	if len(decided.NeedsTypes) > 0 {
		if p.backend(s).describeTypes(ctx, decided.NeedsTypes); len(p.shared.types.known()) > known {
			decided = decide()
		}
	}
	if stands(decided.Metric) {
		p.memory.noteAnswer(decided, time.Now())
	}
	return decided
}

// steering returns the answer that a Scale is to follow, or nil.
func (p *Pool) steering() *roster.Answer {
	last, at := p.memory.lastAnswer()
	if last == nil || last.Unknown.Set() || time.Since(at) > answerLife {
		return nil
	}
	return &last.Answer
}

// readWork serves the metric and the gauges of all pools with one reading.
func (s *Shared) readWork(ctx context.Context, notBefore time.Time) (clusterWork, error) {
	return s.work.get(ctx, s, notBefore, func(ctx context.Context) (c clusterWork, err error) {
		c.nodes, c.work, err = s.clients().Cluster.Work(ctx)
		return c, err
	})
}
