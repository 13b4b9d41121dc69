package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/words"
)

func (s *Status) write(out *page) {
	out.line(strong, s.title())
	s.Pause.write(out)
	writeAttention(out, s.Attention)
	writeNote(out, "Not ready", s.NotReady)
	s.writeMetric(out)
	for _, limit := range s.Limits {
		out.prose(plain, "", limit.text())
	}
	w := s.Window
	if w != nil && w.Open {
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
	column := len(header) - 2
	if header[column] == "" {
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
	unwell := tally(counted, func(state roster.State) string {
		return lo.Ternary(state == roster.Serving, "", string(state))
	})
	unlaunched := s.Count - len(counted)
	if unlaunched > 0 {
		unwell = append(unwell, fmt.Sprintf("%d yet to launch", unlaunched))
	}
	if len(unwell) > 0 {
		title += " (" + strings.Join(unwell, ", ") + ")"
	}
	outside := map[roster.State]string{roster.Leaving: "leaving", roster.Foreign: "foreign", roster.Gone: "gone"}
	extra := tally(others, func(state roster.State) string { return cmp.Or(outside[state], "being replaced") })
	if len(extra) > 0 {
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
		bar := strings.Repeat("■", length)
		return row{cells: []string{z.Name, strconv.Itoa(z.Count), bar, zoneRemark(z.Listed, z.Failed)}}
	})
}

func (i Instance) row() row {
	cpu, memory := "-", "-"
	if i.Node != "" {
		cpu = fmt.Sprintf("%d%%", i.CPU)
		memory = fmt.Sprintf("%d%%", i.Memory)
	}
	kind := i.Type
	if i.Market == string(cloud.Spot) {
		kind += " spot"
	}
	// "aws_launch_template_version" is too wide for a column.
	shortener := strings.NewReplacer("aws_", "", "launch_", "")
	drift := each(i.Drift, func(d Drift) string { return shortener.Replace(d.Key) })
	targets := each(i.Targets, func(t Target) string { return cloud.TargetGroupName(t.ARN) + ":" + t.State })
	ageText := lo.Ternary(i.Launched.IsZero(), "-", age(i.AgeSeconds))
	r := row{
		cells: []string{
			i.Instance, i.Name, i.Zone, kind, i.State, ageText, cpu, memory,
			strings.Join(targets, " "), strings.Join(drift, ","),
		},
		kind: i.State,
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
