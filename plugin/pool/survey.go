package pool

import (
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/report"
)

// The whole cluster's work is read for the gauges after this many calls of Status, or this long.
const surveyCalls, surveyLife = 6, time.Minute

// survey is the plan that the gauges show, which rests on the whole cluster's work.
type survey struct {
	mu      sync.Mutex
	plan    *plan.Plan
	err     error
	began   time.Time
	calls   int
	running bool
}

// begin reports whether a survey is due, and returns when the last one began.
func (s *survey) begin() (last time.Time, due bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls++
	if s.running || s.calls < surveyCalls && time.Since(s.began) < surveyLife {
		return s.began, false
	}
	last = s.began
	s.began, s.calls, s.running = time.Now(), 0, true
	return last, true
}

// end keeps the last plan that had the work, if this one has not.
func (s *survey) end(decided *plan.Plan, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err, s.running = err, false
	if err == nil || s.plan == nil {
		s.plan = decided
	}
}

func (s *survey) result() (*plan.Plan, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.plan, s.err
}

// Survey has the gauges brought up to date in the background, if that is due. It follows a
// Status, changes nothing, and steers nothing.
func (p *Pool) Survey() {
	status, tasks, observer := p.latest.Load(), p.shared.tasks, p.driver.observer
	if status == nil || status.err != nil {
		return
	}
	observer.FollowPrices(tasks.Life, status.spec, status.seen, 0)
	last, due := p.survey.begin()
	if !due {
		return
	}
	tasks.Go(func() {
		var decided *plan.Plan
		var err error
		defer func() { p.survey.end(decided, err) }()
		// A reading since this pool's last will do, so that pools share them.
		notBefore := lo.Latest(last.Add(time.Since(last)/2), status.at.Add(-surveyLife))
		seen, err := observer.WithWork(tasks.Life, status.seen, notBefore)
		decided = plan.Decide(status.spec, observer.Snapshot(status.spec, seen, time.Now()), plan.Goal{Upkeep: true, Metric: true})
	})
}

// Vitals returns how the pool stands. It reads nothing.
func (p *Pool) Vitals() report.Vitals {
	status := lo.FromPtr(p.latest.Load())
	surveyed, workErr := p.survey.result()
	notices, prices := p.shared.readings.Failing()
	asksEC2 := roster.AbilitiesOf(status.spec).AsksEC2
	return report.Vitals{
		Now:      time.Now(),
		Latest:   status.preview,
		Survey:   surveyed,
		Orders:   p.Orders(),
		Clashing: p.policies.clashing(time.Now()),
		Actions:  p.driver.journal.Actions(),
		Failing: map[string]bool{
			"pool":          status.err != nil,
			"settings":      status.seen.SettingsFailing(),
			"work":          workErr != nil,
			"target_groups": slices.ContainsFunc(status.seen.TargetGroups, func(g roster.TargetGroup) bool { return g.Fault != "" }),
			"notices":       asksEC2 && notices,
			"prices":        asksEC2 && prices,
		},
	}
}
