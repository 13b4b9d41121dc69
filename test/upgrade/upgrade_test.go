// Package upgrade_test checks that today's binary works with what each release stored and offered.
//
// Each release has a folder in testdata, named for its commit. The folder holds the release's examples, and a
// file for each phase with the tags, the drain markers and the JSON that its binary wrote.
// To add a release, copy its examples there and run
//
//	PLUGIN_BIN=THAT_BINARY go test ./test/upgrade -run Phase -record COMMIT
//
// The tests named Takeover run each release's own binary, and replace it with today's in the middle
// of its work. Those binaries are built from the git history, so only `make test-upgrade` runs them.
package upgrade_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

var recordAs = flag.String("record", "", "record the phases of PLUGIN_BIN as those of this commit")

// release is the path of a release's folder in testdata.
type release string

func eachRelease(t *testing.T, test func(*testing.T, release)) {
	t.Helper()
	folders, err := filepath.Glob(filepath.Join("testdata", lo.CoalesceOrEmpty(*recordAs, "*")))
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) { test(t, release(folder)) })
	}
}

func (r release) path(name string) string { return filepath.Join(string(r), name) }

func (r release) read(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(r.path(name))
	require.NoError(t, err)
	return content
}

// world grants the release's IAM policy, and returns a token with its ACL policy.
func (r release) world(t *testing.T, opts rig.WorldOptions) (w *rig.World, token string) {
	t.Helper()
	opts.Nomad.ACL = true
	w = rig.NewWorld(t, opts)
	w.EC2.EnforcePolicies(r.read(t, "examples/iam-policy.json"))
	return w, w.NewToken("autoscaler", string(r.read(t, "examples/nomad-acl-policy.hcl")))
}

func envOf(w *rig.World, token string) []string {
	return slices.Concat(w.EC2.Env(), w.Env(), []string{"NOMAD_TOKEN=" + token})
}

// run requires a command to succeed, and returns what it printed.
func run(t *testing.T, env []string, stdin string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), rig.PluginBin(t), args...)
	cmd.Env = rig.Env(env...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "aws-ec2 %s\n%s%s", args, out, &stderr)
	return out
}

// classByPool gives each node the class that its example policy expects.
func classByPool(i fakeec2.Instance, node *rig.NodeSpec) { node.Class = i.Tags[cloud.TagPool] }

// policies returns the release's example policies by name, and adds the launch templates that they use.
func (r release) policies(t *testing.T, w *rig.World) map[string]string {
	t.Helper()
	policies := map[string]string{}
	for _, name := range []string{"batch", "services", "spot"} {
		w.EC2.AddTemplate("nomad-client-"+name, fakeec2.DefaultTemplateData())
		policies[name] = string(r.read(t, "examples/policies/"+name+".hcl"))
	}
	return policies
}

// waitForExamplePools waits until the services pool has that many nodes, and each other pool has its minimum.
func waitForExamplePools(t *testing.T, w *rig.World, policies map[string]string, services int) {
	t.Helper()
	want := map[string]int{"services": services, "spot": 2}
	if !strings.Contains(policies["batch"], "needed_nodes") {
		want["batch"] = 1 // Without the metric, that pool has a floor.
	}
	rig.Wait(t, "the pools' sizes", func() bool {
		sizes := lo.CountValuesBy(w.EC2.Live(), func(i fakeec2.Instance) string { return i.Tags[cloud.TagPool] })
		return assert.ObjectsAreEqual(want, sizes) && len(w.Nodes()) == lo.Sum(lo.Values(want))
	})
}

func TestItsExamplesStillPassCheckAndScale(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		w, token := r.world(t, rig.WorldOptions{Node: classByPool})
		policies := lo.MapValues(r.policies(t, w), func(text, _ string) string {
			return strings.Replace(text, "policy {", "policy {\nevaluation_interval = \"3s\"\ncooldown = \"1s\"", 1)
		})

		w.StartAgent(rig.AgentOptions{
			Config:   string(r.read(t, "examples/agent.hcl")),
			Policies: policies,
			Env:      envOf(w, token),
		})
		waitForExamplePools(t, w, policies, 3)
		run(t, envOf(w, token), "", "check", "-config", r.path("examples/agent.hcl"), r.path("examples/policies"))

		// Three of these fill the pool to 85%, and a fourth node brings that under the target.
		job := rig.Service("web", 3, 100, 7000)
		job.Constrain(api.NewConstraint("${node.class}", "=", "services"))
		w.Run(job)
		waitForExamplePools(t, w, policies, 4)
		_, _, err := w.API.Jobs().Deregister("web", true, nil)
		require.NoError(t, err)
		waitForExamplePools(t, w, policies, 3)
	})
}

// varying are the fields of which only the type must stay: texts for people, times, and what
// depends on where Nomad places work, which is random.
var varying = []string{
	"detail", "message", "launched_at", "age_seconds", "allocation_id", "cpu_percent", "memory_percent",
}

// holds reports whether a JSON value has all that an older one had. It may have more fields, and lists may be longer.
func holds(now, then any) bool {
	switch then := then.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		return lo.EveryBy(lo.Keys(then), func(key string) bool {
			field, found := fields[key]
			if !found {
				return false
			}
			sameType := reflect.TypeOf(field) == reflect.TypeOf(then[key])
			return (sameType && slices.Contains(varying, key)) || holds(field, then[key])
		})
	case []any:
		items, isList := now.([]any)
		return isList && lo.EveryBy(then, func(old any) bool {
			return slices.ContainsFunc(items, func(item any) bool { return holds(item, old) })
		})
	}
	return now == then
}

func assertHolds(t *testing.T, command string, now, then []byte) {
	t.Helper()
	var today, old any
	require.NoError(t, json.Unmarshal(now, &today))
	require.NoError(t, json.Unmarshal(then, &old))
	if !holds(today, old) {
		assert.JSONEq(t, string(then), string(now), "%s has lost or changed a field", command)
	}
}
