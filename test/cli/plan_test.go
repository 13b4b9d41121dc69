package cli_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"aws-ec2/cloud"
	"aws-ec2/plugin/report"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// tidyUp lets the plugin name the pool's instances, and then stops it.
func tidyUp(t *testing.T, w *rig.World) {
	t.Helper()
	plugin := w.StartPlugin()
	plugin.Until(w.Policy(), "every instance to have a name", func(*sdk.TargetStatus) bool {
		return !slices.ContainsFunc(w.EC2.Live(), func(i fakeec2.Instance) bool { return i.Tags["Name"] == "" })
	})
	plugin.Kill()
}

// writesTo returns the requests that could have changed Nomad. It leaves out the request by which check tests the
// right to drain, since that request names a node that cannot exist.
func writesTo(proxy *rig.Proxy) []string {
	return slices.DeleteFunc(proxy.Traffic().Requests, func(request string) bool {
		testsTheRight := strings.Contains(request, "/node/00000000-0000-0000-0000-000000000000/")
		return strings.HasPrefix(request, "GET ") || testsTheRight
	})
}

func instances(steps []report.Step) []string {
	var ids []string
	for _, s := range steps {
		ids = append(ids, s.Instance)
	}
	return ids
}

func TestScaleRemovesExactlyWhatPlanNamed(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{Nomad: rig.NomadOptions{Algorithm: "spread"}})
	w.Populate(3, 2, 2)
	w.Run(rig.Service("web", 14, 500, 1024))
	tidyUp(t, w)
	sh := newShell(t, w)

	planned := sh.entries(2, "plan", "-count", "3", "-detailed-exitcode", sh.policy(w.Policy()))[0].Plan
	require.Len(t, planned.Changes, 4)
	moving := 0
	for _, step := range planned.Changes {
		assert.Len(t, step.Moves, len(w.Allocs(rig.OnNode(step.Node), rig.Running)))
		moving += len(step.Moves)
	}
	assert.Equal(t, report.Totals{Destroy: 4, Migrate: moving, Ignore: 3}, planned.Totals)

	plugin := w.StartPlugin()
	require.NoError(t, plugin.ScaleTo(3, w.Policy()))
	plugin.Until(w.Policy(), "the instances to go", func(*sdk.TargetStatus) bool { return len(w.EC2.Live()) == 3 })
	var gone []string
	for _, instance := range w.EC2.Instances() {
		if !instance.Live() {
			gone = append(gone, instance.ID)
		}
	}
	assert.ElementsMatch(t, instances(planned.Changes), gone)
	for i, zone := range planned.Zones {
		assert.Equal(t, w.EC2.Tally()[i], zone.After, zone.Name)
	}
}

func TestPlan(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Populate(1, 1)
	w.Run(rig.Service("db", 2, 500, 6000))
	tidyUp(t, w)
	w.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData())
	w.EC2.ResetCalls()
	proxy := w.StartProxy()

	for name, c := range map[string]struct {
		keys, flags []string
		code        int
		want        []string
	}{
		"nothing to do":  {want: []string{"No changes."}},
		"the same count": {flags: []string{"-count", "2"}, want: []string{"No changes."}},
		"a higher count": {flags: []string{"-count=4"}, code: 2, want: []string{
			`count: 2 -> 4 \(adds 2\)`,
			`us-east-1c +0 +1\n`,
			`\+ 1 new +us-east-1c +launch +scale-out`,
			"Plan: 2 create, 2 ignore",
		}},
		"no room": {flags: []string{"-count", "1"}, want: []string{
			`Passed over\n +i-\w+ +workers-\d +us-east-1[ab] +keep +no-room\n.*db`, "Falls short", "No changes.",
		}},
		"no room, unchecked": {
			keys:  []string{"node_fit_check", "false"},
			flags: []string{"-count", "1"},
			code:  2,
			want: []string{
				`count: 2 -> 1 \(removes 1\)`, `- i-\w+ +workers-\d +us-east-1[ab] +drain +surplus`,
			},
		},
		"above max": {flags: []string{"-count", "101"}, code: 2, want: []string{"1 warning\n.*never asks for 101"}},
		"a floor":   {keys: []string{"min_per_zone", "1"}, code: 2, want: []string{`us-east-1c +launch +floor`}},
		"a new tag": {keys: []string{"aws_tags", "team=data"}, code: 2, want: []string{
			`aws_tags.team: "" -> "data" \(updates 2 instances\)`, "Plan: 2 in-place update",
		}},
		"tolerated drift": {
			keys: []string{"aws_launch_template_version", "2"},
			want: []string{"only replace_drifted would replace", "No changes."},
		},
		"a new version": {
			keys: []string{"aws_launch_template_version", "2", "replace_drifted", "true"},
			code: 2,
			want: []string{
				`aws_launch_template_version: "1" -> "2" \(replaces 2 instances\)`, "Plan: 1 canary, 1 ignore",
			},
		},
		"every instance": {flags: []string{"-verbose"}, want: []string{`Staying\n +i-\w+ .* keep +in-service`}},
	} {
		t.Run(name, func(t *testing.T) {
			sh := newShell(t, w)
			sh.env = append(sh.env, "NOMAD_ADDR="+proxy.Addr)
			args := append([]string{"plan", sh.policy(w.Policy(c.keys...))}, c.flags...)
			out := sh.run(c.code, append(args, "-detailed-exitcode")...).stdout
			for _, want := range c.want {
				assert.Regexp(t, want, out)
			}
			assert.Equal(t, out, sh.run(0, args...).stdout)
		})
	}

	t.Run("no command changes anything", func(t *testing.T) {
		sh := newShell(t, w)
		sh.env = append(sh.env, "NOMAD_ADDR="+proxy.Addr)
		file := sh.policy(w.Policy("min_count", "5", "aws_tags", "team=data"))
		sh.run(0, "status", file)
		sh.run(0, "check", file)
		assert.NotEmpty(t, proxy.Traffic().Requests)
		assert.Empty(t, writesTo(proxy))
		assert.Empty(t, w.EC2.Writes())
	})
}

func TestPoliciesComeFromAnywhere(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Populate(2, 1)
	sh := newShell(t, w)
	policy := rig.FixedPolicy(1, w.Policy())
	want := sh.entries(0, "plan", "-count", "5", sh.write("plain.hcl", policy))[0].Plan

	sh.stdin = policy
	assert.Equal(t, want, sh.entries(0, "plan", "-count", "5", "-")[0].Plan)
	windows := "\ufeff" + strings.ReplaceAll(policy, "\n", "\r\n")
	assert.Equal(t, want, sh.entries(0, "plan", "-count", "5", sh.write("windows.hcl", windows))[0].Plan)

	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(policy)
	require.NoError(t, err)
	got := sh.entries(0, "plan", "-count", "5", sh.write("wide.hcl", wide))[0].Plan
	assert.Equal(t, want.Launches, got.Launches)
	require.Len(t, got.Warnings, 1)
	assert.Contains(t, got.Warnings[0].Detail, "the agent cannot read")

	// The agent's config outranks the environment. It also says which driver each target's label stands for.
	sh.env = append(sh.env, "AWS_REGION=eu-west-1", "NOMAD_ADDR=unix://"+sh.dir+"/none.sock")
	sh.write("agent.hcl", `
	  nomad { address = "`+w.Addr+`" }
	  target "west" { driver = "aws-asg" }
	  target "east" {
	    driver = "aws-ec2"
	    config = { aws_region = "`+w.EC2.Region()+`" }
	  }`)
	sh.write("all/a.hcl", strings.ReplaceAll(rig.FixedPolicy(1, w.Policy("aws_pool_name", "bad*")), "aws-ec2", "east"))
	sh.write("all/b.hcl", strings.ReplaceAll(policy, "aws-ec2", "east"))
	sh.write("all/c.hcl", strings.ReplaceAll(policy, "aws-ec2", "west"))
	chosen := sh.entries(0, "plan", "-config", "agent.hcl", "-policy", "workers", "-count", "5", "all")[0].Plan
	assert.Equal(t, want, chosen)
	both := sh.entries(1, "status", "-config", "agent.hcl", "all")
	require.Len(t, both, 2)
	assert.Contains(t, both[0].Error, "wildcards")
	assert.Equal(t, 3, both[1].Status.Count)
}

func TestADryRunLogsEachPlanOnceAndChangesNothing(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Populate(1)
	w.HoldBack(func(fakeec2.Instance) bool { return true })
	w.Populate(0, 1)
	w.EC2.Backdate(w.EC2.Live()[1].ID, time.Hour)
	w.EC2.Tag(w.EC2.Live()[1].ID, cloud.TagCluster, w.Mark())
	w.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData())
	policy := w.Policy(
		"dry-run", "true",
		"min_count", "3",
		"aws_launch_template_version", "2",
		"replace_drifted", "true",
		"aws_tags", "team=data",
	)
	sh := newShell(t, w)
	proxy := w.StartProxy()
	plugin := w.StartPlugin("nomad_address", proxy.Addr)

	// asLogged runs the plan command, and returns those of its lines that the plugin's log should hold too.
	asLogged := func(flags ...string) []string {
		printed := sh.run(0, append([]string{"plan", sh.policy(policy)}, flags...)...).stdout
		lines := strings.FieldsFunc(printed, func(r rune) bool { return r == '\n' })
		// The command adds a heading, its view, the cost, and a warning that the policy is a dry run.
		end := slices.IndexFunc(lines, func(line string) bool {
			return strings.HasPrefix(line, "Cost: ") || strings.HasPrefix(line, "Markets: ")
		})
		return lines[2:end]
	}
	plans := func() int { return len(plugin.Log.Lines("dry run", "Plan: ")) }
	// tick scales to count as the agent does, until the log holds want plans. It then goes on for ten more calls,
	// to show that no plan is logged twice.
	tick := func(count, want int) {
		t.Helper()
		extra := 0
		plugin.Until(policy, "the plans to be logged", func(*sdk.TargetStatus) bool {
			require.NoError(t, plugin.ScaleTo(count, policy))
			if plans() >= want {
				extra++
			}
			return extra > 10
		})
		assert.Equal(t, want, plans())
	}

	tick(4, 2) // One plan is for upkeep, and one is for scaling.
	want := slices.Concat(asLogged(), asLogged("-count", "4"))
	for _, line := range want {
		assert.Contains(t, plugin.Log.String(), strings.ReplaceAll(line, `"`, `\"`))
	}
	assert.Regexp(t, `(?s)us-east-1c +launch +floor.*`+w.EC2.Live()[1].ID+` .* repair`, strings.Join(want, "\n"))
	tick(1, 3)

	assert.Empty(t, w.EC2.Writes())
	assert.Empty(t, writesTo(proxy))
}
