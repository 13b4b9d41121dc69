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

// The whole cluster's work is read for the gauges after surveyCalls calls of Status, or after surveyLife.
const (
	surveyCalls = 6
	surveyLife  = time.Minute
)

// survey is the plan that the gauges show, which rests on the whole cluster's work.
type survey struct {
	mu      sync.Mutex
	plan    *plan.Plan
	err     error
	began   time.Time
	calls   int
	running bool
}

// begin counts a call of Status, and marks a survey as running if one is due. last is when the survey before began.
func (s *survey) begin() (last time.Time, due bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls++
	recent := s.calls < surveyCalls && time.Since(s.began) < surveyLife
	if s.running || recent {
		return s.began, false
	}
	last = s.began
	s.began = time.Now()
	s.calls = 0
	s.running = true
	return last, true
}

// end stores a survey's result. If the cluster's work could not be read, the earlier plan stays.
func (s *survey) end(decided *plan.Plan, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
	s.running = false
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
	status := p.latest.Load()
	tasks := p.shared.tasks
	observer := p.driver.observer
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
		// A reading from the later half of the time since this pool's last survey will do,
		// so that pools share readings.
		halfway := last.Add(time.Since(last) / 2)
		notBefore := lo.Latest(halfway, status.at.Add(-surveyLife))
		seen, err := observer.WithWork(tasks.Life, status.seen, notBefore)
		snap := observer.Snapshot(status.spec, seen, time.Now())
		decided = plan.Decide(status.spec, snap, plan.Goal{Upkeep: true, Metric: true})
	})
}

// State returns how the pool stands. It reads nothing.
func (p *Pool) State() report.PoolState {
	status := lo.FromPtr(p.latest.Load())
	surveyed, workErr := p.survey.result()
	notices, prices := p.shared.readings.Failing()
	asksEC2 := roster.AbilitiesOf(status.spec).AsksEC2
	unreadable := func(g roster.TargetGroup) bool { return g.Fault != "" }
	return report.PoolState{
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
			"target_groups": slices.ContainsFunc(status.seen.TargetGroups, unreadable),
			"notices":       asksEC2 && notices,
			"prices":        asksEC2 && prices,
		},
	}
}
