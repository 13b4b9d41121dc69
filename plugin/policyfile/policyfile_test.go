package policyfile

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"aws-ec2/plugin/spec"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const inHCL = `scaling "web" {
  enabled = true
  min     = 1
  max     = 9
  policy {
    cooldown = "2m"
    check "cpu" {
      query = "percentage-allocated_cpu"
      strategy "target-value" { target = 70 }
    }
    target "aws-ec2" {
      aws_pool_name = "café"
      node_purge    = true
      min_count     = 3
    }
  }
}
`

const inJSON = `{"scaling": {"web": {"enabled": true, "min": 1, "max": 9, "policy": {
  "check": {"cpu": {"query": "percentage-allocated_cpu", "strategy": {"target-value": {"target": 70}}}},
  "cooldown": "2m", "target": {"aws-ec2": {"aws_pool_name": "café", "node_purge": true, "min_count": 3}}
}}}}
`

// web is the policy that both inHCL and inJSON hold.
func web(file string, flaws ...string) []spec.Policy {
	return []spec.Policy{{
		File:    file,
		Name:    "web",
		Enabled: true,
		Min:     1,
		Max:     9,
		Target:  "aws-ec2",
		Faults:  flaws,
		Pace:    spec.Pace{Cooldown: 2 * time.Minute},
		Config:  map[string]string{"aws_pool_name": "café", "node_purge": "true", "min_count": "3"},
		Checks: []spec.Check{{
			Name:     "cpu",
			Source:   "nomad-apm",
			Query:    "percentage-allocated_cpu",
			Strategy: "target-value",
			Settings: map[string]string{"target": "70"},
		}},
	}}
}

// write saves files, given as name and content in turn, in a new working folder.
func write(t *testing.T, pairs ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i := 0; i < len(pairs); i += 2 {
		require.NoError(t, os.MkdirAll(filepath.Dir(pairs[i]), 0o750))
		require.NoError(t, os.WriteFile(pairs[i], []byte(pairs[i+1]), 0o600))
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const encoding = "the agent cannot read this file's encoding; save it as UTF-8 without a byte order mark"
	const skipped = "the agent skips a file of this name; give it the ending .hcl or .json"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(inHCL)
	require.NoError(t, err)
	for name, c := range map[string]struct {
		content string
		flaws   []string
	}{
		"plain.hcl":  {content: inHCL},
		"plain.json": {content: inJSON},
		"crlf.hcl":   {content: strings.ReplaceAll(inHCL, "\n", "\r\n")},
		"crlf.json":  {content: strings.ReplaceAll(inJSON, "\n", "\r\n")},
		"bom.hcl":    {content: "\ufeff" + inHCL},
		"bom.json":   {content: "\ufeff" + inJSON, flaws: []string{encoding}},
		"utf16.hcl":  {content: utf16, flaws: []string{encoding}},
		"web.HCL":    {content: inHCL, flaws: []string{skipped}},
	} {
		t.Run(name, func(t *testing.T) {
			write(t, name, c.content)
			policies, err := Load(name, nil)
			require.NoError(t, err)
			assert.Equal(t, web(name, c.flaws...), policies)
		})
	}
}

func TestStandardInputTakesEitherSyntax(t *testing.T) {
	for _, content := range []string{inHCL, "\n " + inJSON} {
		policies, err := Load("-", strings.NewReader(content))
		require.NoError(t, err)
		assert.Equal(t, web("<stdin>"), policies)
	}
}

func TestAFolderGivesWhatTheAgentWouldRead(t *testing.T) {
	other := strings.NewReplacer(`"web"`, `"old"`, "aws-ec2", "aws-asg").Replace(inHCL)
	write(t, "b.json", inJSON, "a.hcl", inHCL+other, "notes.txt", "x", ".#a.hcl", "x", "below/c.hcl", "x")
	policies, err := Load(".", nil)
	require.NoError(t, err)
	var found []string
	for _, p := range policies {
		found = append(found, p.File+" "+p.Name+" "+p.Target)
	}
	assert.Equal(t, []string{"a.hcl web aws-ec2", "a.hcl old aws-asg", "b.json web aws-ec2"}, found)
}

func TestAFileThatCannotBeReadSaysWhere(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"p.hcl", strings.Replace(inHCL, `"2m"`, `"2m`, 1), "p.hcl:6,"},
		{"p.hcl", strings.Replace(inHCL, "cooldown", "cool_down", 1), `p.hcl:6,5-14: Unsupported argument`},
		{"p.hcl", strings.Replace(inHCL, `"café"`, `["a", "b"]`, 1), "p.hcl:12,"},
		{"p.json", strings.Replace(inJSON, `3}`, `3,}`, 1), "p.json:3,"},
		{"p.hcl", strings.Replace(inHCL, `"café"`, `["a", "b"]`, 1), "one string with commas"},
		{"p.hcl", `job "autoscaler" {}`, "this is a Nomad job"},
		{"p.hcl", `apm "nomad-apm" {}`, "pass it with -config"},
		{"p.hcl", `plugin_dir = "plugins"`, "pass it with -config"},
		{"p.hcl", "a = " + strings.Repeat("[", 500_000), "nest more than 1000 deep"},
		{"p.json", inHCL, "p.json:1,"},
		{"p.hcl", inHCL + inHCL, `two scaling blocks are named "web"`},
		{"p.hcl", `scaling "web" { max = 1 }`, `scaling "web" has no policy block`},
		{"p.hcl", inHCL + strings.Repeat(" ", MaxSize), "p.hcl: larger than the limit of 1 MiB"},
		{"below/p.hcl", inHCL, "the folder has no .hcl or .json file"},
	} {
		write(t, c.name, c.content)
		_, err := Load(".", nil)
		assert.ErrorContains(t, err, c.want)
	}
	_, err := Load("missing.hcl", nil)
	assert.EqualError(t, err, "missing.hcl: no such file or directory")
}

func TestEndlessInputIsRefused(t *testing.T) {
	_, err := Load("-", rand.Reader)
	assert.ErrorContains(t, err, "<stdin>: larger than the limit")
}

func TestWhatTheAgentRejectsIsAFlaw(t *testing.T) {
	for _, c := range []struct{ old, changed, want string }{
		{"min     = 1", "min = 10", "min = 10 and max = 9"},
		{"min     = 1", "min = -1", "min = -1 and max = 9"},
		{`"2m"`, `"1d"`, `cooldown = "1d"`},
		{`cooldown = "2m"`, "evaluation_interval = 10", `evaluation_interval = "10"`},
		{"query =", "query_window = \"5\"\nquery =", `query_window = "5"`},
		{`strategy "target-value"`, "query_window = \"instant\"\nstrategy \"threshold\"", "within_bounds_trigger = 1"},
		{`strategy "target-value" { target = 70 }`, "", "missing strategy"},
	} {
		policies, err := Load("-", strings.NewReader(strings.Replace(inHCL, c.old, c.changed, 1)))
		require.NoError(t, err)
		require.Len(t, policies[0].Faults, 1, c.changed)
		assert.Contains(t, policies[0].Faults[0], c.want)
	}
}

func TestAConnectionInheritsAsInTheAgent(t *testing.T) {
	t.Setenv("NOMAD_ADDR", "http://127.0.0.1:1")
	t.Setenv("NOMAD_TOKEN", "from-environment")
	write(t, "nomad.hcl", `nomad { address = "http://127.0.0.1:2" }`, "more/targets.json", `{"target": {
	  "east": {"driver": "aws-ec2", "config": {"aws_region": "us-east-1"}},
	  "west": {"driver": "aws-ec2", "config": {"nomad_config_inherit": false}}}}`)

	agent, err := LoadAgent([]string{"nomad.hcl", "more"})
	require.NoError(t, err)
	assert.True(t, agent.Given)
	assert.Equal(t, "aws-ec2", agent.Targets["east"].Driver)
	assert.Subset(t, agent.Connection("east"), map[string]string{
		"aws_region":    "us-east-1",
		"nomad_address": "http://127.0.0.1:2",
		"nomad_token":   "from-environment",
	})
	assert.Equal(t, map[string]string{"nomad_config_inherit": "false"}, agent.Connection("west"))

	agent, err = LoadAgent(nil)
	require.NoError(t, err)
	assert.False(t, agent.Given)
	assert.Equal(t, "http://127.0.0.1:1", agent.Connection("aws-ec2")["nomad_address"])
}

func TestAnAgentConfigThatCannotBeReadSaysWhere(t *testing.T) {
	write(t, "broken.hcl", "\nnomad {", "large.hcl", strings.Repeat(" ", MaxSize+1))
	for name, want := range map[string]string{
		"broken.hcl":  "broken.hcl:2,",
		"large.hcl":   "larger than the limit",
		"missing.hcl": "no such file",
	} {
		_, err := LoadAgent([]string{name})
		assert.ErrorContains(t, err, want)
	}
}
