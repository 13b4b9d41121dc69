package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/rig"
)

// target returns a sound target block that needs no world.
func target(pairs ...string) map[string]string {
	sound := map[string]string{
		"aws_pool_name":       "workers",
		"aws_launch_template": "client",
		"aws_subnet_ids":      "subnet-a",
	}
	return rig.With(sound, pairs...)
}

func TestHelpAndVersion(t *testing.T) {
	sh := newShell(t, nil)
	for _, args := range [][]string{nil, {"help"}, {"-h"}, {"--help"}} {
		assert.Contains(t, sh.run(0, args...).stdout, "Usage: aws-ec2 COMMAND")
	}
	for command := range strings.FieldsSeq("plan status why history pools check pause resume retry retire release") {
		help := sh.run(0, command, "-help").stdout
		assert.Contains(t, help, "Usage: aws-ec2 "+command)
		assert.Contains(t, help, "Example:\n  aws-ec2 "+command)
		assert.Contains(t, help, "-json")
		assert.Equal(t, help, sh.run(0, "help", command).stdout)
	}
	assert.Contains(t, sh.run(0, "plan", "-h").stdout, "running plugin knows")
	assert.Regexp(t, `^aws-ec2 \S+\n$`, sh.run(0, "version").stdout)
}

func TestBadInputExitsOneAndSaysWhy(t *testing.T) {
	sh := newShell(t, nil)
	sound := sh.policy(target())
	sh.write("two/a.hcl", rig.FixedPolicy(1, target()))
	sh.write("two/b.hcl", rig.FixedPolicy(1, target("aws_pool_name", "batch")))
	sh.write("syntax.hcl", "\n\nscaling \"x\" {\n  max = = 1\n}\n")
	sh.write("keys.hcl", rig.FixedPolicy(1, target("dry_run", "true", "node_drain_deadline", "15")))
	otherTarget := rig.FixedPolicy(1, map[string]string{"mig_name": "x"})
	sh.write("asg.hcl", strings.ReplaceAll(otherTarget, "aws-ec2", "gce-mig"))
	sh.write("large.hcl", strings.Repeat("#\n", 1<<20))
	sh.write("empty.hcl", "")
	sh.write("agent.hcl", agentConfig)

	for args, want := range map[string]string{
		"apply":                           `unknown command "apply"`,
		"plan":                            "name a policy file",
		"why " + sound:                    "give either -job ID or -node NODE",
		"why -job a -node b " + sound:     "give either -job ID or -node NODE",
		"retire " + sound:                 "name the node with -node",
		"pause -for 2 " + sound:           `with its unit, such as "30m"`,
		"pause -for -1h " + sound:         "a second or more",
		"plan a.hcl b.hcl":                "2 paths were given",
		"plan -force " + sound:            "not defined: -force",
		"status -count 3 " + sound:        "not defined: -count",
		"plan -count -1 " + sound:         "a whole number from 0 to 10000",
		"plan -count 10001 " + sound:      "a whole number from 0 to 10000",
		"plan -count 3 two":               "choose among workers, batch with -policy",
		"plan -policy web two":            `no policy is named "web"`,
		"plan missing.hcl":                "missing.hcl: no such file",
		"plan -config no.hcl " + sound:    "no.hcl: no such file",
		"plan -config empty.hcl " + sound: `the agent's config has no target "aws-ec2"`,
		"plan agent.hcl":                  "agent.hcl:2,",
		"check syntax.hcl":                "syntax.hcl:4,",
		"check large.hcl":                 "larger than the limit of 1 MiB",
		"status asg.hcl":                  "no scaling block has a target of the aws-ec2 plugin",
		"status empty.hcl":                "no scaling block",
		"status keys.hcl":                 "did you mean \"dry-run\"?\n  node_drain_deadline = \"15\": missing a unit",
		"status \x1b[2J.hcl":              `\x1b[2J.hcl: no such file`,
		"status " + sound:                 "connection refused",
		"plan " + sound:                   "connection refused",
	} {
		out := sh.run(1, strings.Fields(args)...)
		assert.Contains(t, out.stderr, want, args)
		assert.Empty(t, out.stdout, args)
	}
}

func TestCheckListsEveryMistakeWithoutConnecting(t *testing.T) {
	sh := newShell(t, nil)
	block := target()
	for i := range 14 {
		block[fmt.Sprintf("mistake_%d", i)] = "x"
	}
	sh.write("agent.hcl", `target "aws-ec2" {
	  driver = "aws-ec2"
	  config = { aws_secret_access_key = "hunter2" }
	}`)
	out := sh.run(2, "check", "-config", "agent.hcl", sh.policy(block))
	assert.Equal(t, 14, strings.Count(out.stdout, "unknown key"))
	assert.Contains(t, out.stdout, "aws_access_key_id is missing")
	assert.Contains(t, out.stdout, "15 faults")
	assert.NotContains(t, out.stdout+out.stderr, "hunter2")
}

func TestCheckDoesNotPassWhatItCouldNotReach(t *testing.T) {
	sh := newShell(t, nil)
	entry := sh.entries(1, "check", sh.policy(target()))[0]
	assert.Contains(t, entry.Error, "ec2:DescribeInstances")
	assert.Contains(t, entry.Error, "nomad:")
	require.NotEmpty(t, entry.Findings)
	for _, f := range entry.Findings {
		assert.Contains(t, []string{"policy", "floors"}, f.Topic)
	}
}
