package report

import (
	"cmp"
	"math"
	"slices"
	"time"

	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/roster"
)

const (
	// maxBar is the length of the fullest zone's bar in a large pool.
	maxBar = 40
	// maxUnfolded is the size of the largest pool that is always listed whole.
	maxUnfolded = 50
)

// Status is a pool as the status command shows it.
type Status struct {
	Pool      string     `json:"pool"`
	Count     int        `json:"count"`
	Ready     bool       `json:"ready"`
	NotReady  *Note      `json:"not_ready"`
	Zones     []Zone     `json:"zones"`
	Instances []Instance `json:"instances"`
	Warnings  []Note     `json:"warnings"`
	Cost      *Cost      `json:"cost"`
	Limits    []Limit    `json:"limits"`
	// Attention is what will not mend without a person.
	Attention []Note `json:"attention"`
	// Pause is nil unless the pool is paused.
	Pause *Pause `json:"pause"`
	// Window is nil unless the policy has windows for replacements.
	Window *Window `json:"next_window"`
	Queue
	Volumes
}

// Window is the one for replacements that is open, or else the next.
type Window struct {
	Open   bool      `json:"open"`
	Opens  time.Time `json:"opens_at"`
	Closes time.Time `json:"closes_at"`
}

// Zone is a zone's share of the count.
type Zone struct {
	Name   string `json:"name"`
	Count  int    `json:"count"`
	Listed bool   `json:"listed"`
	Failed bool   `json:"failed"`
}

// Instance is how one instance stands.
type Instance struct {
	Identity
	State string `json:"state"`
	// Counted is false for one that is leaving, has a successor, or is not the pool's.
	Counted    bool      `json:"counted"`
	Type       string    `json:"instance_type"`
	Market     string    `json:"capacity_type"`
	Launched   time.Time `json:"launched_at"`
	AgeSeconds int64     `json:"age_seconds"`
	// CPU and Memory are how much of the node is allocated.
	CPU     int      `json:"cpu_percent"`
	Memory  int      `json:"memory_percent"`
	Drift   []Drift  `json:"drift"`
	Targets []Target `json:"targets"`
	// Action is what upkeep does with it next. The note says why, or what a
	// removal waits for.
	Action string `json:"action"`
	Note
	// Due is why it should be replaced, or nil. Blocked is true if the note says why it is not.
	Due     *Note `json:"due"`
	Blocked bool  `json:"blocked"`
}

// Target is how an instance stands in one target group.
type Target struct {
	ARN   string `json:"arn"`
	State string `json:"state"`
	// Reason is the load balancer's code for the state, or "".
	Reason string `json:"reason"`
}

// Drift is one difference between an instance and the policy.
type Drift struct {
	Key  string `json:"key"`
	From string `json:"from"`
	To   string `json:"to"`
}

// NewStatus describes the pool that a plan of upkeep was made for.
func NewStatus(p *plan.Plan, now time.Time) *Status {
	s := &Status{
		Pool:     p.Pool,
		Count:    p.Count,
		Ready:    !p.NotReady.Set(),
		NotReady: optionalNote(p.NotReady),
		Zones: each(p.Zones, func(z plan.Zone) Zone {
			return Zone{Name: z.Name, Count: z.Before, Listed: z.Listed, Failed: z.Failed}
		}),
		Instances: each(p.Steps, func(m *plan.Step) Instance { return instanceOf(m, now) }),
		Warnings:  each(p.Warnings, noteOf),
		Queue:     queueOf(p),
		Cost:      costOf(p),
		Attention: each(p.Attention(), noteOf),
		Volumes:   volumesOf(p),
		Pause:     pauseOf(p.Orders, p.Pause.Set()),
		Limits:    each(p.Limits, func(u placement.Usage) Limit { return Limit(u) }),
	}
	w := p.Window
	if !w.Opens.IsZero() {
		s.Window = &Window{Open: !now.Before(w.Opens), Opens: w.Opens, Closes: w.Closes}
	}
	// Shorter names first puts workers-9 before workers-10.
	slices.SortStableFunc(s.Instances, func(a, b Instance) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return s
}

func instanceOf(m *plan.Step, now time.Time) Instance {
	i := Instance{
		Identity: identityOf(m),
		State:    string(m.State),
		Type:     m.Instance.Type,
		Market:   string(m.Instance.Market),
		Launched: m.Instance.Launched.UTC(),
		Counted:  m.Slot != nil && m.Slot.Holder((*roster.Member).Fate) == m.Member,
		CPU:      int(math.Round(100 * m.Load.CPU)),
		Memory:   int(math.Round(100 * m.Load.Memory)),
		Drift:    each(m.Drift, func(c roster.Change) Drift { return Drift(c) }),
		Action:   string(m.Action),
		Note:     noteOf(m.Note),
		Due:      optionalNote(m.Due),
		Blocked:  m.Blocked(),
	}
	i.Targets = each(m.Targets, func(t roster.Target) Target { return Target{t.Group.ARN, string(t.State), t.Reason} })
	if !i.Launched.IsZero() {
		i.AgeSeconds = int64(max(now.Sub(i.Launched), 0).Seconds())
	}
	return i
}
