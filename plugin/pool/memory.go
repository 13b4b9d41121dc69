package pool

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
)

// memory holds what EC2 has said no to, and the writes that it does not show yet.
type memory struct {
	mu     sync.Mutex
	writes writes

	refusals []plan.Refusal
	denials  []plan.Denial
	// met and nodeless are replaced and never changed, so snapshots share them.
	met      map[string]bool
	nodeless map[string]time.Time
	// source is the template version that the refusals were about.
	source cloud.Source
}

// recall completes a snapshot.
func (m *memory) recall(snap *plan.Snapshot) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.source != snap.Template.Source {
		m.source = snap.Template.Source
		m.refusals = slices.DeleteFunc(m.refusals, aboutConfig)
	}
	m.refusals = slices.DeleteFunc(m.refusals, func(r plan.Refusal) bool { return snap.Now.Sub(r.At) > plan.RefusalLife+actionTimeout })
	m.denials = slices.DeleteFunc(m.denials, func(d plan.Denial) bool { return snap.Now.Sub(d.At) > plan.LockLife })
	for _, lost := range m.writes.giveUp(snap.Now) {
		m.refusals = append(m.refusals, zoneFailing(lost, cloud.Error{Message: "EC2 never confirmed launch " + lost.ID}, snap.Now))
	}
	snap.Memory = plan.Memory{Refusals: slices.Clone(m.refusals), Denials: slices.Clone(m.denials), Met: m.met, Nodeless: m.nodeless}
	snap.Instances, snap.Unlisted = m.writes.overlay(snap.Instances, snap.Now)
	snap.Ended = m.writes.ended()
}

func aboutConfig(r plan.Refusal) bool { return r.Cause.Class == cloud.Configuration }

func (m *memory) forgetConfigRefusals() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refusals = slices.DeleteFunc(m.refusals, aboutConfig)
}

func (m *memory) noteRefusal(r plan.Refusal) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refusals = append(slices.DeleteFunc(m.refusals, func(old plan.Refusal) bool {
		return old.Scope == r.Scope && old.Cause.Code == r.Cause.Code
	}), r)
}

func (m *memory) noteDenial(d plan.Denial) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.denials = append(m.denials, d)
}

// forgetDenials forgets that the role was refused the instances before the given time.
func (m *memory) forgetDenials(ids []string, before time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.denials = slices.DeleteFunc(m.denials, func(d plan.Denial) bool {
		return d.Cause.Class == cloud.Access && d.At.Before(before) && slices.Contains(ids, d.Instance)
	})
}

func (m *memory) noteNodes(p *plan.Plan, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	met, nodeless := map[string]bool{}, map[string]time.Time{}
	for _, member := range p.Members {
		id := member.Instance.ID
		met[id] = m.met[id] || member.Node != nil
		if member.Node == nil {
			nodeless[id] = cmp.Or(m.nodeless[id], now)
		}
	}
	m.met, m.nodeless = met, nodeless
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
	var launches []cloud.Launch
	for _, r := range m.writes.requests {
		if now.Sub(r.first) < resendWindow {
			launches = append(launches, r.Launch)
		}
	}
	return launches
}
