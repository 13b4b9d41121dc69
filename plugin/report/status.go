package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/words"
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
		Pool: p.Pool, Count: p.Count, Ready: !p.NotReady.Set(),
		NotReady:  optionalNote(p.NotReady),
		Zones:     each(p.Zones, func(z plan.Zone) Zone { return Zone{Name: z.Name, Count: z.Before, Listed: z.Listed, Failed: z.Failed} }),
		Instances: each(p.Steps, func(m *plan.Step) Instance { return instanceOf(m, now) }),
		Warnings:  each(p.Warnings, noteOf),
		Queue:     queueOf(p), Cost: costOf(p), Attention: each(p.Attention(), noteOf),
		Volumes: volumesOf(p),
		Pause:   pauseOf(p),
		Limits:  each(p.Limits, func(u placement.Usage) Limit { return Limit(u) }),
	}
	if w := p.Window; !w.Opens.IsZero() {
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
		Identity: identityOf(m), State: string(m.State), Type: m.Instance.Type, Market: string(m.Instance.Market),
		Launched: m.Instance.Launched.UTC(), Counted: m.Slot != nil && m.Slot.Holder((*roster.Member).Fate) == m.Member,
		CPU: int(math.Round(100 * m.Load.CPU)), Memory: int(math.Round(100 * m.Load.Memory)),
		Drift:  each(m.Drift, func(c roster.Change) Drift { return Drift(c) }),
		Action: string(m.Action), Note: noteOf(m.Note), Due: optionalNote(m.Due), Blocked: m.Blocked(),
	}
	i.Targets = each(m.Targets, func(t roster.Target) Target { return Target{t.Group.ARN, string(t.State), t.Reason} })
	if !i.Launched.IsZero() {
		i.AgeSeconds = int64(max(now.Sub(i.Launched), 0).Seconds())
	}
	return i
}

func (s *Status) write(out *page) {
	out.line(strong, s.title())
	s.Pause.write(out)
	writeAttention(out, s.Attention)
	writeNote(out, "Not ready", s.NotReady)
	s.writeMetric(out)
	for _, limit := range s.Limits {
		out.prose(plain, "", limit.text())
	}
	if w := s.Window; w != nil && w.Open {
		out.prose(plain, "", "The window for replacements is open until "+words.Clock(w.Closes))
	} else if w != nil {
		out.prose(plain, "", "The next window for replacements opens at "+words.Clock(w.Opens))
	}
	out.gap()
	out.table(s.bars())
	if len(s.Instances) > 0 {
		out.gap()
		out.table(s.rows())
	}
	s.writeVolumes(out)
	s.Cost.writeNow(out)
	s.writeWork(out)
	writeWarnings(out, s.Warnings, s.Attention)
}

func (s *Status) rows() []row {
	header := []string{"Instance", "Name", "Zone", "Type", "State", "Age", "CPU", "Mem", "", ""}
	rows := []row{{ink: strong, cells: header}}
	for _, i := range s.Instances {
		if len(i.Drift) > 0 {
			header[len(header)-1] = "Drift"
		}
		if len(i.Targets) > 0 {
			header[len(header)-2] = "Targets"
		}
		r := i.row()
		if len(s.Instances) <= maxUnfolded {
			r.kind = ""
		}
		rows = append(rows, r)
	}
	if column := len(header) - 2; header[column] == "" {
		for i := range rows {
			rows[i].cells = slices.Delete(rows[i].cells, column, column+1)
		}
	}
	return rows
}

// title says how the count comes about: "has 4 instances (1 booting), plus 1 being replaced".
func (s *Status) title() string {
	counted, others := lo.FilterReject(s.Instances, func(i Instance, _ int) bool { return i.Counted })
	tally := func(instances []Instance, name func(roster.State) string) (parts []string) {
		names := lo.Compact(each(instances, func(i Instance) string { return name(roster.State(i.State)) }))
		for _, one := range slices.Sorted(slices.Values(lo.Uniq(names))) {
			parts = append(parts, fmt.Sprintf("%d %s", lo.Count(names, one), one))
		}
		return parts
	}
	title := fmt.Sprintf("Pool %q has %s", s.Pool, words.Plural(s.Count, "instance"))
	unwell := tally(counted, func(state roster.State) string { return lo.Ternary(state == roster.Serving, "", string(state)) })
	if unlaunched := s.Count - len(counted); unlaunched > 0 {
		unwell = append(unwell, fmt.Sprintf("%d yet to launch", unlaunched))
	}
	if len(unwell) > 0 {
		title += " (" + strings.Join(unwell, ", ") + ")"
	}
	outside := map[roster.State]string{roster.Leaving: "leaving", roster.Foreign: "foreign", roster.Gone: "gone"}
	if extra := tally(others, func(state roster.State) string { return cmp.Or(outside[state], "being replaced") }); len(extra) > 0 {
		title += ", plus " + strings.Join(extra, " and ")
	}
	return title
}

func (s *Status) bars() []row {
	fullest := maxBar
	for _, z := range s.Zones {
		fullest = max(fullest, z.Count)
	}
	return each(s.Zones, func(z Zone) row {
		length := (z.Count*maxBar + fullest - 1) / fullest
		return row{cells: []string{z.Name, strconv.Itoa(z.Count), strings.Repeat("■", length), zoneRemark(z.Listed, z.Failed)}}
	})
}

func (i Instance) row() row {
	cpu, memory := "-", "-"
	if i.Node != "" {
		cpu, memory = fmt.Sprintf("%d%%", i.CPU), fmt.Sprintf("%d%%", i.Memory)
	}
	kind := i.Type
	if i.Market == string(cloud.Spot) {
		kind += " spot"
	}
	// "aws_launch_template_version" is too wide for a column.
	drift := each(i.Drift, func(d Drift) string { return strings.NewReplacer("aws_", "", "launch_", "").Replace(d.Key) })
	targets := each(i.Targets, func(t Target) string { return cloud.TargetGroupName(t.ARN) + ":" + t.State })
	r := row{
		cells: []string{i.Instance, i.Name, i.Zone, kind, i.State, lo.Ternary(i.Launched.IsZero(), "-", age(i.AgeSeconds)), cpu, memory, strings.Join(targets, " "), strings.Join(drift, ",")},
		kind:  i.State,
	}
	if len(drift) > 0 {
		r.kind += ", drifted"
	}
	if slices.ContainsFunc(i.Targets, func(t Target) bool { return t.State != string(cloud.TargetHealthy) }) {
		r.kind += ", not healthy"
	}
	if i.Reason != string(reason.InService) && i.Reason != "" {
		r.kind += " (" + i.Reason + ")"
		r.notes = []string{fmt.Sprintf("%s (%s): %s", i.Action, i.Reason, i.Detail)}
	}
	if i.Blocked {
		r.notes = blockedNotes(*i.Due, i.Note)
		r.sharesNotes = true
	}
	switch roster.State(i.State) {
	case roster.Serving, roster.Foreign, roster.Gone:
	case roster.Broken:
		r.ink = deletion
	default:
		r.ink = caution
	}
	return r
}

// age gives a number of seconds in the largest unit of which it has two.
func age(seconds int64) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch {
	case seconds >= 2*day:
		return fmt.Sprintf("%dd", seconds/day)
	case seconds >= 2*hour:
		return fmt.Sprintf("%dh", seconds/hour)
	case seconds >= 2*minute:
		return fmt.Sprintf("%dm", seconds/minute)
	}
	return fmt.Sprintf("%ds", seconds)
}
