package pool

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

// The pause after a termination that EC2 did not answer doubles from the first to the most.
const firstTerminatePause, maxTerminatePause = 2 * time.Second, time.Minute

// memory is what Status and the loop both know: the policy, what EC2 has said no to,
// and the writes that it does not show yet.
type memory struct {
	mu       sync.Mutex
	writes   writes
	group    groupWrites
	ended    ended
	policies policyWatch
	// count is that of the last plan.
	count int

	terminatePause  time.Duration
	nextTermination time.Time

	refusals []roster.Refusal
	denials  []roster.Denial
	// seen holds what is remembered of each instance. Its maps are replaced and never
	// changed, so snapshots share them.
	seen         roster.Memory
	targetWrites map[roster.TargetID]roster.TargetWrite
	// targetFaults holds since when each target group could not be read.
	targetFaults          map[string]time.Time
	protectors            protectorsReading
	terminationProtection map[string]roster.TerminationProtection
	metric                roster.MetricMemory
	// answer is the metric's last.
	answer dated[*plan.Metric]
	// source is the template version that the refusals were about.
	source cloud.Source
}

// recall completes a snapshot.
func (m *memory) recall(snap *roster.Snapshot) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.source != snap.Template.Source {
		m.source = snap.Template.Source
		m.refusals = slices.DeleteFunc(m.refusals, aboutConfig)
	}
	m.refusals = slices.DeleteFunc(m.refusals, func(r roster.Refusal) bool { return snap.Now.Sub(r.At) > placement.RefusalLife+passTimeout })
	m.denials = slices.DeleteFunc(m.denials, func(d roster.Denial) bool { return snap.Now.Sub(d.At) > roster.DenialMemory })
	for _, lost := range m.writes.giveUp(snap.Now) {
		m.refusals = append(m.refusals, zoneFailing(lost.Launch, cloud.Error{Message: "EC2 never confirmed launch " + lost.ID}, snap.Now))
	}
	snap.Memory = m.seen
	snap.NextTermination, snap.Metric, snap.TargetWrites = m.nextTermination, m.metric, m.targetWrites
	snap.TerminationProtection = m.terminationProtection
	if snap.Protectors == nil {
		snap.Protectors, snap.Jobs = m.protectors.protectors, m.protectors.jobs
	}
	if snap.Group != nil {
		m.group.complete(snap)
	}
	snap.Refusals, snap.Denials = slices.Clone(m.refusals), slices.Clone(m.denials)
	snap.Instances, snap.Unlisted = m.writes.overlay(m.ended.complete(snap.Instances, snap.Now), snap.Now)
	snap.Terminated = m.writes.terminations()
}

func (m *memory) noteListing(listing []cloud.Instance) (missing map[string]cloud.Instance) {
	m.mu.Lock()
	defer m.mu.Unlock()
	launched := lo.MapToSlice(m.writes.launched, func(_ string, d dated[cloud.Instance]) cloud.Instance { return d.value })
	return m.ended.note(listing, launched, time.Now())
}

func (m *memory) noteEnd(i cloud.Instance) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ended.add(i, time.Now())
}

func aboutConfig(r roster.Refusal) bool { return r.Cause.Class == cloud.Configuration }

func (m *memory) notePolicy(s spec.Spec, now time.Time) policyVerdict {
	m.mu.Lock()
	defer m.mu.Unlock()
	verdict := m.policies.note(s, now)
	if verdict.changed {
		m.refusals = slices.DeleteFunc(m.refusals, aboutConfig)
	}
	return verdict
}

// settled reports whether s is the policy that upkeep follows.
func (m *memory) settled(s spec.Spec) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.policies.settled(s, time.Now())
}

// clashing reports whether two policies alternate on the pool.
func (m *memory) clashing() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Now().Before(m.policies.clashUntil)
}

func (m *memory) lastCount() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.count
}

func (m *memory) noteTerminating(unanswered bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.terminatePause = lo.Ternary(unanswered, min(max(2*m.terminatePause, firstTerminatePause), maxTerminatePause), 0)
	m.nextTermination = time.Now().Add(m.terminatePause)
}

func (m *memory) noteRefusal(r roster.Refusal) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refusals = append(slices.DeleteFunc(m.refusals, func(old roster.Refusal) bool {
		return old.Scope == r.Scope && old.Source == r.Source && old.Cause.Code == r.Cause.Code
	}), r)
}

func (m *memory) noteDenial(d roster.Denial) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.denials = append(m.denials, d)
}

// forgetDenials forgets that the role was refused the instances before the given time.
func (m *memory) forgetDenials(ids []string, before time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.denials = slices.DeleteFunc(m.denials, func(d roster.Denial) bool {
		return d.Cause.Class == cloud.Access && d.At.Before(before) && slices.Contains(ids, d.Instance)
	})
}

func (m *memory) noteNodes(p *plan.Plan, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	seen := roster.Memory{HadNode: map[string]bool{}, Removing: map[string]bool{}, Nodeless: map[string]time.Time{}, Missing: map[string]time.Time{}}
	seen.ProtectedBy = map[string]nomad.Protections{}
	for _, s := range p.Steps {
		id := s.ID()
		if len(s.ProtectedBy) > 0 {
			seen.ProtectedBy[id] = s.ProtectedBy
		}
		seen.HadNode[id] = m.seen.HadNode[id] || s.Node != nil
		seen.Removing[id] = s.Step.Fate() != roster.Stays || m.seen.Removing[id] && s.Node != nil && s.Node.Drain.ByClient
		if s.Node == nil {
			seen.Nodeless[id] = cmp.Or(m.seen.Nodeless[id], now)
		}
		if s.State == roster.Gone {
			seen.Missing[id] = cmp.Or(m.seen.Missing[id], now)
		}
	}
	seen.Samples, seen.Overpriced = p.Samples, lo.Ternary(p.Overpriced == nil && !p.Goal.Upkeep, m.seen.Overpriced, p.Overpriced)
	m.seen, m.count = seen, p.After
}

func (m *memory) noteAnswer(p *plan.Plan, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen.Samples, m.metric, m.answer = p.Samples, p.Metric.Memory, dated[*plan.Metric]{p.Metric, now}
}

// lastAnswer returns nil if the metric has never been asked.
func (m *memory) lastAnswer() (*plan.Metric, time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.answer.value, m.answer.at
}

// write changes the record of writes.
func (m *memory) write(change func(*writes)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.writes)
}

func (m *memory) hasUnsettled() bool { return len(m.unsettled(time.Now())) > 0 }

// unsettled returns the launches that are worth sending again.
func (m *memory) unsettled(now time.Time) []cloud.Launch {
	m.mu.Lock()
	defer m.mu.Unlock()
	return lo.FilterMap(m.writes.requests, func(r request, _ int) (cloud.Launch, bool) { return r.Launch, now.Sub(r.first) < resendWindow })
}
