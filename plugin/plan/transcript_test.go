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
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/test/scene"
)

var update = flag.Bool("update", false, "rewrite the plans in testdata")

// TestTranscripts runs the stories in testdata. A story is a comment, the lines
// that set a scene (see test/scene), a rule of dashes, and the plan. A blank
// line ends it. A scene whose last word is "attention" also shows what needs a person.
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
				if strings.HasSuffix(input, " attention") {
					lines := lo.Map(decided.Attention(), func(n reason.Note, _ int) string { return "\nattention, " + n.Text() })
					got += strings.Join(lines, "")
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
		before, after = append(before, fmt.Sprint(zone.Before)), append(after, fmt.Sprint(zone.After))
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
		if len(m.Join)+len(m.Leave) > 0 {
			fmt.Fprintf(&out, "%s %s\n", lo.Ternary(len(m.Join) > 0, "register", "deregister"), m.ID())
		}
		if m.NewRecord.Reason != "" {
			fmt.Fprintf(&out, "record %s %s\n", m.ID(), cmp.Or(m.NewRecord.Undone, "open"))
		}
		if m.NodeRecord != nil {
			fmt.Fprintf(&out, "meta %s %s\n", m.ID(), *m.NodeRecord)
		}
		for _, tag := range m.Tags {
			fmt.Fprintf(&out, "tag %s %s=%s\n", m.Instance.ID, tag.Key, tag.Value)
		}
	}
	out.WriteString(launches(p))
	note := func(label string, notes ...reason.Note) {
		for _, n := range notes {
			if n.Set() && n.Reason != reason.NodesKept {
				fmt.Fprintf(&out, "%s %s\n", label, n.Text())
			}
		}
	}
	if m := p.Metric; m != nil {
		for _, w := range m.Waiting {
			fmt.Fprintf(&out, "waiting %d of %s, %s\n", w.Count, w.Group.Job, w.Text())
		}
		if note("doubt,", m.Unknown); !m.Unknown.Set() {
			fmt.Fprintf(&out, "needed %d\n", m.Count)
			note("because", m.Why)
		}
	}
	note("not ready,", p.NotReady)
	note("short,", p.Shortfall)
	note("warning,", p.Warnings...)
	return strings.TrimSpace(out.String())
}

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
		for _, a := range m.Ends {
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
		fmt.Fprintf(&out, "launch %d %s %s in %s (%s", l.Count, l.Market, strings.Join(l.Types, ","), l.Subnet, l.Reason)
		if l.Replaces != nil {
			fmt.Fprintf(&out, ", for %s", l.Replaces.Instance.ID)
		}
		if backlog := l.Tags.Get(cloud.TagBacklog); backlog != "" {
			out.WriteString(", backlog " + backlog)
		}
		if l.Canary {
			out.WriteString(", canary")
		}
		out.WriteString(")\n")
	}
	return out.String()
}
