package pool

import (
	"context"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

const (
	// Status reads the settings anew after this many calls, if plan.SettingsLife has not passed first.
	settingsCalls = 6
	// A policy is taken to be gone when no Status has come for leaseFactor times the timeout of Status,
	// and for at least minLease. The agent derives that timeout from the policy's evaluation interval.
	leaseFactor = 4
	minLease    = 10 * time.Second
	// maxWakeWait is how long Status waits for the loop. It is well within the time that is left
	// between the end of Status's context and the agent's own timeout.
	maxWakeWait = 200 * time.Millisecond
)

// Status is how a pool stands.
type Status struct {
	Ready bool
	// Why says why the pool is not ready.
	Why string
	// Plan is what upkeep would do, or nil if the pool could not be read.
	Plan *plan.Plan
}

// lastStatus is what a call of Status brought, read and planned.
// The agent calls Status just before each query of the metric.
type lastStatus struct {
	spec spec.Spec
	seen roster.Observation
	// preview is nil if err is set.
	preview *plan.Plan
	err     error
	// at is when the call came.
	at time.Time
	// lease is when the policy is taken to be gone.
	lease time.Time
}

// LastStatus returns when Status was last called, and whether the policy is still there.
func (p *Pool) LastStatus() (at time.Time, live bool) {
	last := lo.FromPtr(p.latest.Load())
	return last.at, time.Now().Before(last.lease)
}

// Status reads the pool, and wakes its loop for upkeep. It returns by the end of
// ctx. An outage makes the pool not ready. It is not an error, as that would make the agent stop its policies.
func (p *Pool) Status(ctx context.Context, s spec.Spec) Status {
	now := time.Now()
	d := p.driver
	verdict := p.notePolicy(s, now)
	deadline, _ := ctx.Deadline()
	leaseLength := max(leaseFactor*deadline.Sub(now), minLease)
	status := &lastStatus{spec: s, at: now, lease: now.Add(leaseLength)}
	// The watch goes on through an outage of the listing, with the instances that it last saw.
	defer d.observer.WatchNotices(verdict.sinceLast, status.lease)

	settingsAge := min(verdict.sinceLast*settingsCalls, plan.SettingsLife)
	freshness := roster.Freshness{Listing: now, Settings: now.Add(-settingsAge)}
	status.seen, status.err = d.observer.ForStatus(ctx, s, freshness)
	d.journal.Log.Trace("read the pool", "took", time.Since(now))
	d.journal.Log.Outage(status.err)
	if status.err != nil {
		p.latest.Store(status)
		return Status{Why: status.err.Error()}
	}
	defer p.shared.readings.WarmUp()
	if s.UsesPrices() || s.MaxVCPUs > 0 {
		d.observer.FollowPrices(ctx, s, status.seen, 0)
	}

	preview := p.preview(ctx, status, plan.Goal{Upkeep: !verdict.changed && len(verdict.clash) == 0})
	status.preview = preview
	p.latest.Store(status)
	p.reportedCount.Store(&preview.Count)
	d.journal.Log.Warnings(preview)
	if preview.NotReady.Reason != reason.WrongCluster {
		p.wake(ctx, tick{s, preview})
	}
	if preview.NotReady.Set() {
		return Status{Why: preview.NotReady.Text(), Plan: preview}
	}
	return Status{Ready: true, Plan: preview}
}

// notePolicy records the policy of a call, and warns if two policies alternate.
func (p *Pool) notePolicy(s spec.Spec, now time.Time) policyVerdict {
	verdict := p.policies.note(s, now)
	if verdict.changed {
		p.driver.journal.Record(memory.PolicyChanged{})
	}
	if keys := strings.Join(verdict.clash, ","); keys != "" {
		p.driver.journal.Log.WarnOnce(keys, "two policies alternate on this pool, so upkeep has stopped; "+
			"remove one, or give it its own aws_pool_name", "differing_keys", keys)
	}
	return verdict
}

// preview plans from what a Status has read. It waits for nothing more but a template version to fall back on.
func (p *Pool) preview(ctx context.Context, status *lastStatus, goal plan.Goal) *plan.Plan {
	d := p.driver
	s := status.spec
	snap := d.observer.Snapshot(s, status.seen, status.at)
	decided := plan.Decide(s, snap, goal)
	if len(decided.Wants.Versions) > 0 {
		learned := d.observer.Describe(ctx, s, roster.Needs{Versions: decided.Wants.Versions})
		if learned {
			snap = d.observer.Snapshot(s, status.seen, status.at)
			decided = plan.Decide(s, snap, goal)
		}
	}
	d.remember(s, snap, decided)
	return decided
}

// wake gives the loop a tick. A loop that is slow to take it does not hold up the answer for long.
func (p *Pool) wake(ctx context.Context, t tick) {
	// A Status that has used up its time still has to start upkeep.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxWakeWait)
	defer cancel()
	select {
	case p.inbox.ticks <- t:
	case <-ctx.Done():
	case <-p.shared.tasks.Life.Done():
	}
}
