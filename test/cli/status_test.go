package cli_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestStatusShowsStateAgeLoadDriftAndWaits(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{})
	busy := w.Populate(1)[0]
	w.Run(rig.Service("db", 1, 1000, 4096))
	w.EC2.Backdate(busy.InstanceID, 72*time.Hour)
	w.EC2.SetDefaultVersion(fakeec2.TemplateName, w.EC2.AddVersion(fakeec2.TemplateName, fakeec2.DefaultTemplateData()))
	others := w.Populate(0, 1, 1)
	_, err := w.API.Nodes().ToggleEligibility(others[1].ID, false, nil)
	require.NoError(t, err)
	sh := newShell(t, w)
	policy := w.Policy("node_selector_strategy", "oldest_create_index")

	out := sh.run(0, "status", sh.policy(policy)).stdout
	assert.Contains(t, out, `Pool "workers" has 3 instances (1 held)`)
	assert.Contains(t, out, "us-east-1a  1  ■\n")
	assert.Regexp(t, busy.InstanceID+` .* serving +3d +25% +50% +template_version\n`, out)
	assert.Regexp(t, others[1].InstanceID+` .* held .*\n.*operator-held`, out)

	w.Misbehave(rig.SlowToStop, rig.OnNode(busy.ID))
	require.NoError(t, w.StartPlugin().ScaleTo(2, policy))
	rig.Wait(t, "the drain to stop the work", func() bool {
		return len(w.Allocs(rig.OnNode(busy.ID), rig.Wanted)) == 0
	})
	out = sh.run(0, "status", "workers.hcl").stdout
	assert.Contains(t, out, "has 2 instances (1 held), plus 1 leaving")
	assert.Regexp(t, busy.InstanceID+` .* leaving .*\n +wait .*db`, out)
}

func TestTheTerminalGetsColourAndNoEscapeFromAName(t *testing.T) {
	const escape = "\x1b]0;owned\a"
	w := rig.NewWorld(t, rig.WorldOptions{Node: func(_ fakeec2.Instance, n *rig.NodeSpec) {
		n.Name = "node" + escape
		n.Class = "class" + escape
	}})
	w.Populate(1)
	w.Run(rig.Service("job"+escape, 1, 100, 100))
	// XML cannot carry an escape, but it can carry the one-character form of "\x1b[".
	w.EC2.Tag(w.Populate(0, 1)[0].InstanceID, cloud.TagName, "tag\u009b2J")
	sh := newShell(t, w)
	file := sh.policy(w.Policy("node_selector_strategy", "oldest_create_index"))
	colour := regexp.MustCompile("\x1b\\[[0-9;]*m")

	plan := sh.onTerminal("plan", "-count", "1", file)
	for _, name := range []string{`node\x1b]0;owned\a`, `job\x1b]0;owned\a`, `tag\u009b2J`} {
		assert.Contains(t, plan, name)
	}
	for _, screen := range []string{plan, sh.onTerminal("status", file)} {
		assert.Regexp(t, colour, screen)
		assert.NotContains(t, colour.ReplaceAllString(screen, ""), "\x1b")
	}
	assert.NotContains(t, sh.run(2, "check", file).stdout, "\x1b")
	assert.NotContains(t, sh.run(0, "plan", "-count", "1", file).stdout, "\x1b")
	assert.NotContains(t, sh.onTerminal("status", "-json", file), "\x1b")

	sh.env = append(sh.env, "NO_COLOR=1")
	assert.NotContains(t, sh.onTerminal("plan", "-count", "1", file), "\x1b")
}

func TestFiveHundredNodesFitOnAScreenOrTwo(t *testing.T) {
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.HoldBack(func(fakeec2.Instance) bool { return true })
	w.Populate(200, 200, 100)
	w.Join(w.EC2.Live()...)
	odd := w.EC2.Live()[499].ID
	_, err := w.API.Nodes().ToggleEligibility(w.Client(odd).ID, false, nil)
	require.NoError(t, err)
	sh := newShell(t, w)
	file := sh.policy(w.Policy())

	status := sh.run(0, "status", file).stdout
	assert.Less(t, strings.Count(status, "\n"), 30)
	assert.Contains(t, status, "500 instances (1 held)")
	assert.Contains(t, status, odd)
	assert.Equal(t, 500, strings.Count(sh.run(0, "status", "-verbose", file).stdout, "\ni-"))
	assert.Len(t, sh.entries(0, "status", file)[0].Status.Instances, 500)

	plan := sh.run(0, "plan", "-count", "495", file).stdout
	assert.Less(t, strings.Count(plan, "\n"), 60)
	assert.Equal(t, 5, strings.Count(plan, "\n- i-"))
}
