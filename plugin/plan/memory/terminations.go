package memory

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
)

// terminations is what AWS has said about ending the pool's instances.
type terminations struct {
	denials    []roster.Denial
	protection map[string]roster.TerminationProtection
	// failed counts the calls in a row that got no answer, and last is when the last call was.
	failed int
	last   time.Time
}

func (t terminations) answered(e Terminated, now time.Time) terminations {
	t.last = now
	unexplained := func(f cloud.Failure) bool { return !f.Cause.Denies() && f.Cause.Class != cloud.Busy }
	if slices.ContainsFunc(e.Failures, unexplained) {
		t.failed++
	} else {
		t.failed = 0
	}
	return t.denied(e.Failures, now)
}

// dryRun records the denials of a dry run. For each instance that the dry run cleared, it forgets the denials of access
// from earlier passes.
func (t terminations) dryRun(e DryRunAnswered, now time.Time) terminations {
	failed := causesOf(e.Failures)
	t.denials = lo.Reject(t.denials, func(d roster.Denial, _ int) bool {
		passed := slices.Contains(e.Instances, d.Instance) && !lo.HasKey(failed, d.Instance)
		return passed && d.Cause.Class == cloud.Access && d.At.Before(e.Began)
	})
	return t.denied(e.Failures, now)
}

func (t terminations) denied(failures []cloud.Failure, now time.Time) terminations {
	t.denials = t.recentDenials(now)
	for _, f := range failures {
		if f.Cause.Denies() {
			t.denials = append(t.denials, roster.Denial{Failure: f, At: now})
		}
	}
	return t
}

func (t terminations) recentDenials(now time.Time) []roster.Denial {
	return lo.Filter(t.denials, func(d roster.Denial, _ int) bool { return within(d.At, roster.DenialMemory, now) })
}

func (t terminations) protectionRead(e ProtectionRead, now time.Time) terminations {
	recent := lo.PickBy(t.protection, func(_ string, read roster.TerminationProtection) bool {
		return within(read.At, roster.DenialMemory, now)
	})
	t.protection = lo.Assign(recent, e.ByInstance)
	return t
}

func (t terminations) show(snap *roster.Snapshot) {
	snap.Denials = t.recentDenials(snap.Now)
	snap.TerminationProtection = t.protection
	snap.FailedTerminations = t.failed
	snap.LastTermination = t.last
}
