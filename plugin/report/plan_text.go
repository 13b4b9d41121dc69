package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"

	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

// maxMoves bounds the task groups listed under a drain, and the nodes for each.
const maxMoves = 4

// maxLaunchTypes bounds the types listed under a launch.
const maxLaunchTypes = 4

// Lines returns a plan as the plan command prints it, for a log: without colour
// or blank lines, and without the cost and the matches, so that it changes only when the plan does.
func Lines(p *plan.Plan) []string {
	var out page
	unpriced := NewPlan(p)
	unpriced.Cost = nil
	unpriced.Matches = nil
	unpriced.write(&out)
	return slices.DeleteFunc(out.lines, func(line string) bool { return line == "" })
}

func (p *Plan) write(out *page) {
	out.line(strong, p.title())
	p.Pause.write(out)
	writeAttention(out, p.Attention)
	p.writeMetric(out)
	for _, d := range p.Diff {
		d.write(out)
	}
	p.writeZones(out)
	p.Matches.write(out)

	p.writeChanges(out)
	writeSection(out, "Still leaving", each(p.Waiting, Step.idleRow))
	writeSection(out, "Passed over", alikeTogether(each(p.PassedOver, Step.passedOverRow)))
	p.writeWork(out)
	if out.Verbose {
		writeSection(out, "Staying", each(p.Staying, Step.idleRow))
	}

	out.gap()
	writeNote(out, "Not ready", p.NotReady)
	writeNote(out, "Falls short", p.briefShortfall())
	p.Cost.writeChange(out)
	switch {
	case p.HasChanges:
		out.line(strong, "Plan: "+p.Totals.text())
	case len(p.Attention) > 0:
		out.line(caution, "Nothing to do, but the pool needs attention.")
	default:
		out.line(strong, "No changes.")
	}
	p.writeUnevaluated(out)
	writeWarnings(out, p.Warnings, p.Attention)
}

// writeChanges lists the removals, then the launches, then the other changes.
// Steps that only set the plugin's own tags are summed up in one line.
func (p *Plan) writeChanges(out *page) {
	routine, others := lo.FilterReject(p.Changes, func(s Step, _ int) bool {
		return s.Action == actionTag && lo.EveryBy(s.Tags, Tag.own)
	})
	rows := each(others, func(s Step) row { return s.changeRow(out.Style) })
	removals, updates := lo.FilterReject(rows, func(r row, _ int) bool { return r.ink == deletion })
	writeSection(out, "Changes", slices.Concat(removals, p.launchRows(out.Style), updates))
	if len(routine) > 0 {
		out.gap()
		out.prose(update, "~ ", "The plugin updates its own tags on "+words.Plural(len(routine), "instance")+".")
	}
}

// launchRows has a row for each launch, or one row for the rise in a group's desired capacity.
func (p *Plan) launchRows(style Style) []row {
	if p.Resize == nil {
		return each(p.Launches, func(l Launch) row { return l.row(style) })
	}
	why := p.Launches[0].Note
	resize := fmt.Sprintf("the desired capacity goes from %d to %d, and the group chooses the zones and the types",
		p.Resize.From, p.Resize.To)
	return []row{{
		ink:   addition,
		cells: []string{fmt.Sprintf("+ %d new", p.Resize.To-p.Resize.From), "", "", "launch", why.Reason},
		notes: []string{why.Detail, resize},
	}}
}

func (p *Plan) writeUnevaluated(out *page) {
	if len(p.Unevaluated) == 0 {
		return
	}
	names := words.List(each(p.Unevaluated, strconv.Quote), ", ")
	out.prose(caution, "", "Checks that this plan did not evaluate: "+names+
		". They may make the agent ask for another count; plan for that with -count.")
}

// own reports whether the plugin sets the tag for its own sake.
func (t Tag) own() bool {
	return t.Key == cloud.TagName || t.Key == nomad.ProtectedByMeta || strings.HasPrefix(t.Key, cloud.TagPrefix)
}

// briefShortfall does not repeat the reasons that stand just above it.
func (p *Plan) briefShortfall() *Note {
	if p.Shortfall == nil || p.Shortfall.Reason != string(reason.NodesKept) || len(p.PassedOver) == 0 {
		return p.Shortfall
	}
	detail := fmt.Sprintf("the pool stays at %d, since the rest were passed over", p.After)
	return &Note{Reason: p.Shortfall.Reason, Detail: detail}
}

func (p *Plan) title() string {
	title := fmt.Sprintf("Pool %q has %s", p.Pool, words.Plural(p.Before, "instance"))
	if p.Requested != nil {
		title += fmt.Sprintf(", and is asked for %d", *p.Requested)
	}
	return title
}

func (d Difference) write(out *page) {
	text := fmt.Sprintf("%s: %q -> %q", d.Key, d.From, d.To)
	some := words.Plural(d.Instances, "instance")
	effect := "updates " + some
	if d.Key == keyCount {
		text = fmt.Sprintf("%s: %s -> %s", d.Key, d.From, d.To)
		some = strconv.Itoa(d.Instances)
		effect = "takes back " + some
	}
	ink := update
	switch d.Forces {
	case "":
		ink = plain
		effect = "on " + some + ", which only replace_drifted would replace"
	case forcesCreate:
		ink = addition
		effect = "adds " + some
	case forcesDestroy:
		ink = deletion
		effect = "removes " + some
	case forcesCreateDestroy:
		ink = caution
		effect = "replaces " + some
	}
	out.prose(ink, "  ", fmt.Sprintf("%s (%s)", text, effect))
}

func (p *Plan) writeZones(out *page) {
	if len(p.Zones) == 0 {
		return
	}
	rows := []row{{ink: strong, cells: []string{"Zone", "Before", "After", ""}}}
	for _, z := range p.Zones {
		cells := []string{z.Name, strconv.Itoa(z.Before), strconv.Itoa(z.After), zoneRemark(z.Listed, z.Failed)}
		rows = append(rows, row{cells: cells})
	}
	out.gap()
	out.table(rows)
}

func zoneRemark(listed, failed bool) string {
	switch {
	case failed:
		return "failed"
	case !listed:
		return "not in the policy"
	}
	return ""
}

func writeSection(out *page, title string, rows []row) {
	if len(rows) > 0 {
		out.heading(title)
		out.table(rows)
	}
}

func (l Launch) row(style Style) row {
	action := "launch"
	if l.Canary {
		action = "canary"
	}
	types := cmp.Or(strings.Join(l.Types, " or "), "of the template's type")
	others := len(l.Types) - 1
	if others > maxLaunchTypes && !style.Verbose {
		types = fmt.Sprintf("%s or one of %d other types", l.Types[0], others)
	}
	what := fmt.Sprintf("%s %s in %s, from template version %d", l.Market, types, l.Subnet, l.TemplateVersion)
	r := row{ink: addition, cells: []string{fmt.Sprintf("+ %d new", l.Count), "", l.Zone, action, l.Reason}}
	switch {
	case l.Replaces != "":
		// The row of the instance that it replaces has the detail.
		r.notes = []string{what + ", to replace " + l.Replaces}
	case l.Reason == string(reason.ScaleOut):
		r.notes = []string{what}
	default:
		r.notes = present(l.Detail, what)
	}
	if l.Ordinal != nil {
		volume := cmp.Or(l.Volume, "a blank data volume")
		r.notes = append(r.notes, fmt.Sprintf("as ordinal %d, with %s", *l.Ordinal, volume))
	}
	return r
}

// changeRow returns a row that is never folded away, unless the step only sets tags or registers the instance.
func (s Step) changeRow(style Style) row {
	r := row{ink: update, cells: s.cells("~"), notes: append(present(s.Detail), moveNotes(s.Moves, style)...)}
	for _, job := range style.few(lo.Uniq(each(s.Ends, Allocation.job)), maxMoves) {
		note := "ends batch job " + job + " at the deadline, unless it finishes first (node_protect_batch is false)"
		r.notes = append(r.notes, note)
	}
	for _, g := range s.Deregister {
		note := "leaves target group " + cloud.TargetGroupName(g.ARN)
		if s.Action == string(removal.Deregister) && s.Node != "" {
			note += fmt.Sprintf(", and is drained after its delay of %s", time.Duration(g.DelaySeconds)*time.Second)
		}
		r.notes = append(r.notes, note)
	}
	for _, g := range s.Register {
		r.notes = append(r.notes, "joins target group "+cloud.TargetGroupName(g.ARN))
	}
	r.notes = append(r.notes, s.VolumeWrites...)
	switch removal.Action(s.Action) {
	case removal.Deregister, removal.Drain, removal.Terminate, removal.Release:
		r.ink = deletion
		r.cells = s.cells("-")
	case removal.Replace:
		r.ink = caution
	case actionTag, actionRegister:
		r.kind = "to " + s.Action
	default:
	}
	return r
}

func (s Step) idleRow() row {
	return row{cells: s.cells(" "), notes: present(s.Detail), kind: "for " + s.Reason}
}

func (s Step) passedOverRow() row {
	r := s.idleRow()
	if s.Due != nil {
		r.notes = blockedNotes(*s.Due, s.Note)
		r.sharesNotes = true
	}
	return r
}

// alikeTogether puts each row that can share its notes right after the others that have the same.
func alikeTogether(rows []row) []row {
	runs := lo.PartitionBy(rows, func(r row) string {
		return strings.Join(lo.Ternary(r.sharesNotes, r.notes, r.cells), "\n")
	})
	return lo.Flatten(runs)
}

// blockedNotes say that an instance should be replaced, and what stands in the way.
func blockedNotes(due, blocker Note) []string {
	return []string{
		fmt.Sprintf("due (%s): %s", due.Reason, due.Detail),
		fmt.Sprintf("blocked by %s: %s", blocker.Reason, blocker.Detail),
	}
}

func (a Allocation) job() string { return nomad.JobID{Namespace: a.Namespace, Name: a.Job}.String() }

func (s Step) cells(sign string) []string {
	return []string{sign + " " + s.Instance, s.Name, s.Zone, s.Action, s.Reason}
}

// present returns the texts that are not empty.
func present(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// moveNotes gives a line for each task group, with the nodes that it goes to.
func moveNotes(moves []Move, style Style) []string {
	groups := map[string]map[string]int{}
	for _, m := range moves {
		group := m.job() + "." + m.Group
		if groups[group] == nil {
			groups[group] = map[string]int{}
		}
		groups[group][m.destination()]++
	}
	var notes []string
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		places := each(slices.Sorted(maps.Keys(groups[group])), func(to string) string {
			return fmt.Sprintf("%d to %s", groups[group][to], to)
		})
		notes = append(notes, fmt.Sprintf("%s moves %s", group, strings.Join(style.few(places, maxMoves), ", ")))
	}
	return style.few(notes, maxMoves)
}

func (m Move) destination() string {
	if m.ToNode == "" {
		return "a new node"
	}
	return cmp.Or(m.ToName, fmt.Sprintf("node %.8s", m.ToNode))
}

func (t Totals) text() string {
	var parts []string
	for _, total := range []struct {
		n    int
		name string
	}{
		{t.Create, forcesCreate}, {t.Destroy, forcesDestroy}, {t.Release, "release"}, {t.Migrate, "migrate"},
		{t.Canary, "canary"}, {t.InPlace, forcesInPlace}, {t.CreateDestroy, forcesCreateDestroy}, {t.Ignore, "ignore"},
	} {
		if total.n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", total.n, total.name))
		}
	}
	return strings.Join(parts, ", ")
}
