package pool

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/report"
)

// The whole cluster's work is read for the gauges after this many calls of Status, or this long.
const surveyCalls, surveyLife = 6, time.Minute

// vitals are what the gauges need, beside the last Status.
type vitals struct {
	// preview is nil while the pool cannot be read.
	preview atomic.Pointer[plan.Plan]

	mu      sync.Mutex
	survey  *plan.Plan
	err     error
	began   time.Time
	calls   int
	running bool
	actions map[report.Action]int
}

func (v *vitals) count(action string, why reason.Reason, n int, failed bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.actions == nil {
		v.actions = map[report.Action]int{}
	}
	if n > 0 {
		v.actions[report.Action{Name: action, Reason: why, Failed: failed}] += n
	}
}

// Survey has the gauges brought up to date in the background, if that is due. It follows a
// Status, changes nothing, and steers nothing.
func (p *Pool) Survey() {
	status, v := p.latest.Load(), &p.vitals
	if status == nil || status.err != nil {
		return
	}
	p.shared.followPrices(status.spec, status.seen)
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.calls++; v.running || v.calls < surveyCalls && time.Since(v.began) < surveyLife {
		return
	}
	since := v.began
	v.began, v.calls, v.running = time.Now(), 0, true
	p.shared.spawn(func() {
		var survey *plan.Plan
		var err error
		defer func() {
			v.mu.Lock()
			defer v.mu.Unlock()
			if v.err, v.running = err, false; err == nil || v.survey == nil {
				v.survey = survey
			}
		}()
		// A reading since this pool's last will do, so that pools share them.
		all, err := p.shared.readWork(p.shared.life, lo.Latest(since.Add(time.Since(since)/2), status.at.Add(-surveyLife)))
		seen := *status.seen
		if seen.WorkFault = faultOf(err); err == nil {
			seen.Nodes, seen.Work = all.nodes, all.work
		}
		survey = plan.Decide(status.spec, p.snapshot(&seen, time.Now()), plan.Goal{Upkeep: true, Metric: true})
	})
}

// Vitals returns how the pool stands. It reads nothing.
func (p *Pool) Vitals() report.Vitals {
	status, v := lo.FromPtr(p.latest.Load()), &p.vitals
	seen := lo.FromPtr(status.seen)
	group, clashing := lo.FromPtr(seen.Group), p.memory.clashing()
	v.mu.Lock()
	defer v.mu.Unlock()
	return report.Vitals{Now: time.Now(), Latest: v.preview.Load(), Survey: v.survey, Clashing: clashing, Actions: maps.Clone(v.actions), Failing: map[string]bool{
		"pool":          status.err != nil,
		"settings":      seen.Fault+group.ActivitiesFault+group.RefreshFault+group.HookFault != "",
		"work":          v.err != nil,
		"target_groups": slices.ContainsFunc(seen.TargetGroups, func(g roster.TargetGroup) bool { return g.Fault != "" }),
		"notices":       seen.Group == nil && slices.ContainsFunc(p.shared.notices.feeds, func(f *noticeFeed) bool { return f.failing.Load() }),
		"prices":        seen.Group == nil && (p.shared.prices.spotFailing.Load() || p.shared.prices.onDemandFailing.Load()),
	}}
}
