package plan_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/test/scene"
)

var update = flag.Bool("update", false, "rewrite the plans in testdata")

// TestTranscripts runs the stories in testdata. A story is a comment, the lines
// that set a scene (see test/scene), a rule of dashes, and the plan. A blank
// line ends it. The last word of a scene may name one of the extras.
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			require.NoError(t, err)
			var retold []string
			for story := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
				input, want, _ := strings.Cut(story, "\n----")
				decided := scene.Stage(t, input).Decide()
				got := tell(decided)
				more := extras[lo.LastOrEmpty(strings.Fields(input))]
				if more != nil {
					got = strings.Join(append([]string{got}, more(decided)...), "\n")
				}
				if !*update {
					require.Equal(t, strings.TrimSpace(want), got, "in the story\n%s", input)
				}
				retold = append(retold, input+"\n----\n"+got+"\n")
			}
			if *update {
				require.NoError(t, os.WriteFile(file, []byte(strings.Join(retold, "\n")), 0o600))
			}
		})
	}
}

// tell writes out all of a plan, but for the members that simply stay in service.
func tell(p *plan.Plan) string {
	var out strings.Builder
	var before, after []string
	for _, zone := range p.Zones {
		before = append(before, fmt.Sprint(zone.Before))
		after = append(after, fmt.Sprint(zone.After))
	}
	fmt.Fprintf(&out, "zones %s -> %s\n", strings.Join(before, "/"), strings.Join(after, "/"))

	table := tabwriter.NewWriter(&out, 0, 0, 1, ' ', 0)
	for _, m := range p.Steps {
		if m.Reason != reason.InService {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s%s\n", m.Instance.ID, m.Action, m.Reason, m.Detail, terms(m))
		}
	}
	_ = table.Flush()
	for _, m := range p.Steps {
		out.WriteString(sideEffects(m))
	}
	out.WriteString(launches(p))
	note := func(label string, notes ...reason.Note) {
		for _, n := range notes {
			if n.Set() && n.Reason != reason.NodesKept {
				fmt.Fprintf(&out, "%s %s\n", label, n.Text())
			}
		}
	}
	m := p.Metric
	if m != nil {
		for _, w := range m.Waiting {
			fmt.Fprintf(&out, "waiting %d of %s, %s\n", w.Count, w.Group.Job, w.Text())
		}
		note("doubt,", m.Unknown)
		if !m.Unknown.Set() {
			fmt.Fprintf(&out, "needed %d\n", m.Count)
			note("because", m.Why)
		}
	}
	note("not ready,", p.NotReady)
	note("short,", p.Shortfall)
	note("warning,", p.Warnings...)
	return strings.TrimSpace(out.String())
}

// terms returns the terms of a drain or of a restore, in brackets.
func terms(m *plan.Step) string {
	switch m.Action {
	case removal.Drain, removal.Redrain:
		var parts []string
		if m.Timeout != 0 {
			parts = append(parts, "deadline "+m.Timeout.String())
		}
		for _, move := range m.Moves {
			parts = append(parts, move.Alloc.Group.Job.Name+" to "+move.To)
		}
		for _, a := range m.StoppedBatch {
			parts = append(parts, "ends "+a.Group.Job.Name)
		}
		if len(parts) == 0 {
			return ""
		}
		return " [" + strings.Join(parts, ", ") + "]"
	case removal.Restore:
		return fmt.Sprintf(" [strikes %d]", m.Marker.Strikes)
	default:
		return ""
	}
}

func launches(p *plan.Plan) string {
	if p.Resize != nil {
		return fmt.Sprintf("desired %d -> %d (%s)\n", p.Resize.From, p.Resize.To, p.Launches[0].Reason)
	}
	var out strings.Builder
	for _, l := range p.Launches {
		types := strings.Join(l.Types, ",")
		fmt.Fprintf(&out, "launch %d %s %s in %s (%s", l.Count, l.Market, types, l.Subnet, l.Reason)
		if l.Replaces != nil {
			fmt.Fprintf(&out, ", for %s", l.Replaces.Instance.ID)
		}
		backlog := l.Tags.Get(cloud.TagBacklog)
		if backlog != "" {
			out.WriteString(", backlog " + backlog)
		}
		ordinal, numbered := l.Tags.Ordinal()
		if numbered {
			fmt.Fprintf(&out, ", ordinal %d", ordinal)
		}
		volume := l.Tags.Get(cloud.TagVolume)
		if volume != "" {
			fmt.Fprintf(&out, ", %s on version %d", volume, l.Source.Version)
		}
		if l.PinsImage {
			out.WriteString(", " + l.Source.Image)
		}
		if l.Canary {
			out.WriteString(", canary")
		}
		out.WriteString(")\n")
	}
	return out.String()
}

// sideEffects shows the writes of a step that its action does not imply.
func sideEffects(s *plan.Step) string {
	var out strings.Builder
	for _, o := range lo.UniqBy(op.In(op.Targets, s.Ops), op.Op.String) {
		fmt.Fprintf(&out, "%s %s\n", o, s.ID())
	}
	for _, o := range op.All[op.RecordRemoval](s.Ops) {
		fmt.Fprintf(&out, "record %s %s\n", s.ID(), cmp.Or(o.Removal.Undone, "open"))
	}
	for _, o := range op.All[op.RecordInMeta](s.Ops) {
		fmt.Fprintf(&out, "meta %s %s\n", s.ID(), o.Text)
	}
	for _, o := range s.Ops {
		if op.OnVolume(o) {
			fmt.Fprintf(&out, "for %s, %s\n", s.ID(), o)
		}
	}
	for _, tag := range s.Tags() {
		fmt.Fprintf(&out, "tag %s %s=%s\n", s.ID(), tag.Key, tag.Value)
	}
	return out.String()
}

// extras show more of a plan: what needs a person, its writes in order, or what it needs read.
var extras = map[string]func(*plan.Plan) []string{
	"attention": func(p *plan.Plan) []string {
		return lo.Map(p.Attention(), func(n reason.Note, _ int) string { return "attention, " + n.Text() })
	},
	"writes": func(p *plan.Plan) []string {
		lines := lo.Map(p.Writes(), func(s op.Step, _ int) string {
			ops := lo.Map(s.Ops, func(o op.Op, _ int) string { return o.String() })
			return strings.TrimSpace("writes "+s.Instance) + ": " + strings.Join(ops, ", ")
		})
		if p.Partial {
			lines = append(lines, "then another plan")
		}
		return lines
	},
	"needs": needs,
	"requests": func(p *plan.Plan) []string {
		launches := op.All[op.Launch](lo.FlatMap(p.Writes(), func(s op.Step, _ int) []op.Op { return s.Ops }))
		return lo.Map(launches, func(l op.Launch, _ int) string {
			name := cmp.Or(l.Tags.Get(cloud.TagName), "later")
			return fmt.Sprintf("request %d in %s, named %s", l.Count, l.Zone, name)
		})
	},
}

func needs(p *plan.Plan) (lines []string) {
	n := p.Needs
	need := func(needed bool, what ...any) {
		if needed {
			lines = append(lines, strings.TrimSpace(fmt.Sprintln(append([]any{"needs"}, what...)...)))
		}
	}
	need(n.Pause > 0, "a pause of", n.Pause)
	need(n.Backend != nil, "its own listing")
	need(n.Relist, "a newer listing")
	need(n.Nodes, "the nodes")
	need(n.Work, "all work")
	need(len(n.WorkOn) > 0, "the work on", lo.Map(n.WorkOn, func(node *nomad.Node, _ int) string { return node.ID }))
	need(len(n.DryRuns) > 0, "dry runs of", n.DryRuns)
	need(len(n.Protection) > 0, "the protection of", n.Protection)
	need(!n.Any(), "nothing")
	need(p.WorkNext, "all work once it is applied")
	return lines
}
