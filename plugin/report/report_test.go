package report

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

var rewrite = flag.Bool("update", false, "rewrite the files in testdata")

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func member(n int, zone string) *plan.Step {
	return &plan.Step{
		Step: removal.Step{Action: removal.Keep, Note: reason.Note{Reason: reason.InService}},
		Member: &roster.Member{
			Instance: cloud.Instance{
				ID:       fmt.Sprintf("i-%04d", n),
				Zone:     zone,
				Type:     "m7i.large",
				Market:   cloud.OnDemand,
				Launched: now.Add(-time.Duration(n*n*n*n) * time.Minute), // The ages range from a minute to days.
				Tags: cloud.Tags{
					{Key: cloud.TagName, Value: fmt.Sprintf("web-%d", n)},
					{Key: "team", Value: "ops"},
				},
			},
			Node:  &nomad.Node{ID: fmt.Sprintf("node-%d", n)},
			State: roster.Serving,
			Load:  scaleutils.Load{CPU: 0.255, Memory: 0.5},
		},
	}
}

func move(job, to string) fit.Move {
	taskGroup := nomad.TaskGroupID{Job: nomad.JobID{Namespace: "default", Name: job}, Name: "main"}
	return fit.Move{To: to, Alloc: &nomad.Alloc{ID: "alloc-" + job, Group: taskGroup}}
}

// busyPlan has a line of every kind.
func busyPlan() *plan.Plan {
	var m []*plan.Step
	for n := range 8 {
		m = append(m, member(n+1, "zone-"+string(rune('a'+n%2))))
	}
	for _, counted := range []int{0, 1, 2, 3, 5, 6} {
		m[counted].Slot = &roster.Slot{Current: m[counted].Member}
	}
	drift := []roster.Change{{Key: "aws_launch_template_version", From: "1", To: "2"}}
	drifted := reason.Note{Reason: reason.Drifted, Detail: "its version is 1"}

	m[0].Action = removal.Drain
	m[0].Note = reason.Note{Reason: reason.Surplus, Detail: "zone-a goes from 4 to 3"}
	m[0].Moves = []fit.Move{
		move("api", "node-2"),
		move("api", "node-2"),
		move("api", "0123456789abcdef"),
		move("cache", ""),
	}
	m[1].Action = removal.Replace
	m[1].Note = drifted
	m[1].Due = drifted
	m[1].Drift = drift
	m[2].PassedOver = true
	m[2].Note = reason.Note{Reason: reason.NoRoom, Detail: "db needs 2560 MiB"}
	m[3].Ops = []op.Op{op.Tag{Tags: cloud.Tags{{Key: "team", Value: "data"}, {Key: cloud.TagOrdinal, Value: "4"}}}}
	m[4].State = roster.Leaving
	m[4].Action = removal.Wait
	m[4].Note = reason.Note{Reason: reason.TasksStopping, Detail: "db[0] still runs"}
	m[5].Drift = []roster.Change{{Key: "aws_capacity_types", From: "spot", To: "on-demand"}}
	m[5].Instance.Market = cloud.Spot
	m[6].Node = nil
	m[6].Load = scaleutils.Load{}
	m[6].State = roster.Broken
	m[6].Action = removal.Terminate
	m[6].Note = reason.Note{Reason: reason.Surplus, Detail: "it never joined"}
	m[7].State = roster.Leaving
	m[7].Action = removal.Restore
	m[7].Note = reason.Note{Reason: reason.Unplaced, Detail: "api[1] has no place"}

	launch := cloud.Launch{
		Source: cloud.Source{Version: 2},
		Zone:   "zone-b",
		Subnet: "subnet-b",
		Market: cloud.OnDemand,
		Types:  []string{""},
		Count:  1,
	}
	floor := launch
	floor.Zone = "zone-c"
	floor.Subnet = "subnet-c"
	floor.Types = []string{"m7i.large", "m6i.large"}
	return &plan.Plan{
		Pool:  "web",
		Goal:  plan.Goal{Scale: true, Count: 4},
		Count: 6,
		After: 5,
		Steps: m,
		Zones: []plan.Zone{
			{Name: "zone-a", Before: 3, After: 1},
			{Name: "zone-b", Before: 3, After: 3, Listed: true},
			{Name: "zone-c", After: 1, Listed: true},
		},
		Launches: []*plan.Launch{
			{Launch: floor, Note: reason.Note{Reason: reason.Floor, Detail: "min_per_zone is 1"}},
			{Launch: launch, Note: drifted, Replaces: m[1].Member, Canary: true},
		},
		NotReady:  reason.Note{Reason: reason.InstancesBooting, Detail: "waiting for 1 instance to join"},
		Shortfall: reason.Note{Reason: reason.NodesKept, Detail: "i-0003 stays"},
		Warnings:  []reason.Note{{Reason: reason.MetricMismatch, Detail: "node_class differs"}},
	}
}

// entries shows p as each command would.
func entries(p *plan.Plan) []Entry {
	findings := []Finding{
		{OK, "policy", "sound"},
		{Warning, "iam", "untested"},
		{Fault, "template", "no image in " + p.Pool},
	}
	view := &View{FromPlugin, "us-east-1", []string{"max_surge"}, ""}
	backingOff := reason.BackingOff.Note("no node took it").Ending(" until", now)
	answer := NewAnswer("Job "+p.Pool+" waits.", backingOff, reason.Retired.Note("it is tagged"), now)
	fields := []Field{{"zone", p.Pool}, {"refusal", "no capacity for " + p.Pool}}
	history := &History{Dropped: 1, Events: []Event{{now, now, 2, "warn", "EC2 refused a launch", fields}}}
	order := &Order{"pause", p.Pool, "", []string{"the group " + p.Pool}, true, "It holds.", []string{}, ""}
	return []Entry{
		{File: "web.hcl", Policy: p.Pool, Plan: NewPlan(p)},
		{File: "web.hcl", Policy: p.Pool, Status: NewStatus(p, now)},
		{File: "web.hcl", Policy: p.Pool, Findings: findings},
		{File: "web.hcl", Policy: p.Pool, Error: "no answer"},
		{File: "web.hcl", Policy: p.Pool, View: view, Why: []Answer{answer}},
		{File: "web.hcl", Policy: p.Pool, History: history},
		{File: "web.hcl", Policy: p.Pool, Order: order},
	}
}

func matchFile(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *rewrite {
		require.NoError(t, os.WriteFile(path, []byte(got), 0o600))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, string(want), got)
}

func TestText(t *testing.T) {
	matchFile(t, "busy.txt", Text(entries(busyPlan()), Style{}))
}

// A change to busy.json, other than a new field, breaks users' scripts.
func TestJSON(t *testing.T) {
	document, err := JSON(entries(busyPlan()))
	require.NoError(t, err)
	matchFile(t, "busy.json", document)
	assertFieldsAreDocumented(t, document)
}

func assertFieldsAreDocumented(t *testing.T, document string) {
	t.Helper()
	page, err := os.ReadFile("../../docs/commands.md")
	require.NoError(t, err)
	for _, field := range regexp.MustCompile(`"(\w+)":`).FindAllStringSubmatch(document, -1) {
		assert.Contains(t, string(page), "`"+field[1]+"`", "%s is not documented", field[1])
	}
}

func TestAnEmptyListIsNeverNull(t *testing.T) {
	document, err := JSON(entries(&plan.Plan{}))
	require.NoError(t, err)
	mayBeNull := []string{
		"count_requested", "not_ready", "shortfall", "metric", "desired_capacity",
		"cost", "next_window", "pause", "matches",
	}
	for _, field := range regexp.MustCompile(`"(\w+)": null`).FindAllStringSubmatch(document, -1) {
		assert.Contains(t, mayBeNull, field[1])
	}
}

func TestLinesAreThePlanWithoutBlankLinesOrCost(t *testing.T) {
	text := Text([]Entry{{Plan: NewPlan(busyPlan())}}, Style{})
	printed := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
	assert.Equal(t, lo.Without(printed[1:], "Markets: 7 on-demand, 1 spot -> 8 on-demand, 1 spot"), Lines(busyPlan()))
}

func TestAChangeInCountSaysHowItComesAbout(t *testing.T) {
	launches := []*plan.Launch{{Launch: cloud.Launch{Count: 2}}}
	for want, p := range map[string]*plan.Plan{
		"  count: 1 -> 3 (adds 2)":       {Count: 1, After: 3, Launches: launches},
		"  count: 3 -> 1 (removes 2)":    {Count: 3, After: 1},
		"  count: 1 -> 2 (takes back 1)": {Count: 1, After: 2},
		"No changes.":                    {Count: 1, After: 1},
	} {
		assert.Equal(t, want, Lines(p)[1])
	}
}

func TestThePluginsOwnTagsFoldIntoOneLine(t *testing.T) {
	p := &plan.Plan{Steps: []*plan.Step{member(1, "a"), member(2, "a")}}
	for _, s := range p.Steps {
		s.Ops = []op.Op{op.Tag{Tags: cloud.Tags{{Key: cloud.TagOrdinal, Value: "4"}}}}
	}
	text := Text(entries(p)[:1], Style{})
	assert.Contains(t, text, "~ The plugin updates its own tags on 2 instances.")
	assert.NotContains(t, text, cloud.TagOrdinal)
}

func TestACheckThatCouldNotFinishGivesNoAllClear(t *testing.T) {
	text := Text([]Entry{{Findings: []Finding{{OK, "policy", "sound"}}, Error: "no answer"}}, Style{})
	assert.Contains(t, text, "The check could not finish. So far: 0 faults")
}

func TestColourAddsNothingButColour(t *testing.T) {
	coloured := Text(entries(busyPlan()), Style{Color: true})
	assert.Contains(t, coloured, "\x1b[31m- i-0001")
	colourCode := regexp.MustCompile("\x1b\\[[0-9;]*m")
	assert.Equal(t, Text(entries(busyPlan()), Style{}), colourCode.ReplaceAllString(coloured, ""))
}

func TestProseWrapsInItsOwnColumn(t *testing.T) {
	text := Text([]Entry{{Findings: []Finding{{Fault, "iam", strings.Repeat("word ", 9) + "end"}}}}, Style{Width: 50})
	assert.Contains(t, text, "  fault    iam  word word word word word word word\n                word word end\n")
}

func TestNamesStayText(t *testing.T) {
	const hostile = "a\x1b]0;x\a\u009b2J\r\n\t\u202e\x7f\U000e0001z"
	p := busyPlan()
	p.Pool = hostile
	p.Zones[0].Name = hostile
	p.Warnings[0].Detail = hostile
	p.Steps[0].Detail = hostile
	p.Steps[1].Instance.Tags[0].Value = hostile
	op.All[op.Tag](p.Steps[3].Ops)[0].Tags[0].Key = hostile
	p.Steps[0].Moves[0].Alloc.Group.Job.Name = hostile + "\xff"

	text := Text(entries(p), Style{})
	document, err := JSON(entries(p))
	require.NoError(t, err)
	unprintable := func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }
	for _, output := range []string{text, document} {
		assert.False(t, strings.ContainsFunc(output, unprintable), "%q", output)
	}
	assert.Contains(t, text, `a\x1b]0;x\a\u009b2J\r\n\t\u202e\x7f\U000e0001z`)

	var decoded struct{ Policies []Entry }
	require.NoError(t, json.Unmarshal([]byte(document), &decoded))
	assert.Equal(t, hostile, decoded.Policies[0].Plan.Pool)
}

func TestALargePoolFoldsAllButWhatIsDestroyed(t *testing.T) {
	p := &plan.Plan{Count: 500, After: 480, Zones: []plan.Zone{{Name: "a", Before: 499}, {Name: "b", Before: 1}}}
	for n := range 500 {
		m := member(n, "a")
		switch {
		case n < 20:
			m.Action = removal.Drain
			m.Note = reason.Note{Reason: reason.Surplus}
		case n < 400:
			m.PassedOver = true
			m.Note = reason.Note{Reason: reason.NoRoom}
		case n == 499:
			m.State = roster.Broken
		}
		p.Steps = append(p.Steps, m)
	}
	planned := entries(p)[:1]
	status := entries(p)[1:2]

	text := Text(planned, Style{})
	assert.Equal(t, 20, strings.Count(text, "\n- i-"))
	assert.Contains(t, text, "... and 370 more for no-room")
	assert.Len(t, lo.Uniq(regexp.MustCompile(`i-\d+`).FindAllString(Text(planned, Style{Verbose: true}), -1)), 500)

	text = Text(status, Style{})
	assert.Less(t, strings.Count(text, "\n"), 70)
	assert.Regexp(t, `(?m)^a  499  ■{40} .*\nb  1    ■ `, text)
	assert.Regexp(t, `i-0499 .* broken`, text)
	assert.Equal(t, 500, strings.Count(Text(status, Style{Verbose: true}), "\ni-"))
}
