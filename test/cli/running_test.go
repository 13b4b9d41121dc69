package cli_test

import (
	"encoding/json"
	"io/fs"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/nomad/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/plugin/report"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// onCall is a real agent with one policy, and two shells: one on the agent's host, and one elsewhere.
type onCall struct {
	t            *testing.T
	world        *rig.World
	agent        *rig.Agent
	host, laptop *shell
	gauges       string
}

const policyFile = "workers.hcl"

// startAgent returns once the plugin serves the pool.
func startAgent(t *testing.T, w *rig.World, policy string) *onCall {
	t.Helper()
	o := &onCall{t: t, world: w, gauges: rig.FreeAddress(t), laptop: newShell(t, w), host: newShell(t, w)}
	o.laptop.write(policyFile, policy)
	o.host.write(policyFile, policy)
	o.agent = w.StartAgent(rig.AgentOptions{
		Policies:     map[string]string{"workers": policy},
		PluginConfig: map[string]string{"metrics_address": o.gauges},
	})
	o.awaitPlugin()
	return o
}

func (o *onCall) awaitPlugin() {
	o.t.Helper()
	o.host.env = append(o.host.env, "TMPDIR="+o.agent.TempDir)
	o.awaitGauge(`count{.*} \d+`)
}

// restart kills the agent, and starts it with a policy.
func (o *onCall) restart(policy string) {
	o.t.Helper()
	o.agent.WritePolicy("workers", policy)
	o.laptop.write(policyFile, policy)
	o.host.write(policyFile, policy)
	o.agent.Restart()
	o.awaitPlugin()
}

func (o *onCall) awaitGauge(series string) {
	o.t.Helper()
	rig.Wait(o.t, "the gauge "+series, func() bool {
		_, body := get(o.t, "http://"+o.gauges+"/metrics")
		return regexp.MustCompile("(?m)^aws_ec2_" + series + "$").MatchString(body)
	})
}

func (o *onCall) awaitLog(parts ...string) {
	o.t.Helper()
	rig.Wait(o.t, "the log to say "+parts[0], func() bool { return len(o.agent.Log.Lines(parts...)) > 0 })
}

func TestPlanSaysThatTheRunningPluginHasAnotherPolicy(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Populate(1, 1, 1)
	w.HoldSuccessors()
	w.NewVersion()
	loaded := w.Policy("replace_drifted", "true")
	o := startAgent(t, w, rig.FixedPolicy(3, loaded))
	o.awaitLog("launched instances", "type=m5.large")

	edited := rig.FixedPolicy(3, rig.With(loaded, "max_surge", "0"))
	o.agent.WritePolicy("workers", edited)
	o.agent.Reload()
	o.host.write(policyFile, edited)

	out := o.host.run(0, "plan", policyFile).stdout
	assert.Regexp(t,
		`(?s)View: the running plugin, in us-east-1.*Needs attention.*another policy.*differs in max_surge`,
		out,
	)
	assert.Regexp(t,
		`each of these 2 is\n +due \(drifted\).*\n +blocked by surge-limit: it waits until the canary`,
		out,
	)
	assert.Contains(t, out, `Checks that this plan did not evaluate: "fixed"`)
	view := o.host.entries(2, "status", "-detailed-exitcode", policyFile)[0].View
	assert.Equal(t, &report.View{Source: "plugin", Region: "us-east-1", DifferingKeys: []string{"max_surge"}}, view)

	out = o.host.run(0, "plan", "-direct", "-count", "3", policyFile).stdout
	assert.Regexp(t, `(?s)View: AWS and Nomad, since -direct.*max_surge is 0`, out)
	assert.NotContains(t, out, "did not evaluate")
	assert.Contains(t, o.laptop.run(0, "status", policyFile).stdout, "View: AWS and Nomad, since no plugin")
	assert.Contains(t, o.laptop.run(1, "history", policyFile).stderr, "only the running plugin has a history")

	assert.Regexp(t, `workers +us-east-1 +[34] .* plugin\n`, o.host.run(0, "pools").stdout)
	assert.Regexp(t, `workers +us-east-1 +4 .* direct\n`, o.laptop.run(0, "pools").stdout)
}

func TestTheSocketIsTheAgentsUsersAloneAndQuestionsChangeNothing(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	nodes := w.Populate(1, 1)
	o := startAgent(t, w, rig.FixedPolicy(2, w.Policy()))
	o.awaitLog("tagged instances", "nomad-autoscaler:ordinal")
	before := o.host.entries(0, "history", policyFile)[0].History

	assert.Equal(t, 2, o.host.entries(0, "plan", "-count", "0", policyFile)[0].Plan.Totals.Destroy)
	assert.Equal(t, 3, o.host.entries(0, "plan", "-count", "5", policyFile)[0].Plan.Totals.Create)
	assert.Equal(t, before, o.host.entries(0, "history", policyFile)[0].History)
	assert.Empty(t, w.EC2.Calls("CreateFleet"))
	assert.True(t, nodes[0].Untouched() && nodes[1].Untouched())

	folders, err := filepath.Glob(filepath.Join(o.agent.TempDir, "ec2-*"))
	require.NoError(t, err)
	require.Len(t, folders, 1)
	info, err := os.Stat(folders[0])
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o700), info.Mode().Perm())

	// The plugin must not answer for a pool of the same name in another cluster.
	o.host.env = append(o.host.env, "NOMAD_ADDR=http://127.0.0.1:1")
	assert.Contains(t, o.host.run(1, "status", policyFile).stderr, "connection refused")
}

func TestStatusAgreesWithTheGaugeAndRetryEndsTheBackOff(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Submit(rig.Service("web", 1, 100, 100))
	lift := w.EC2.SetQuota(fakeec2.Where{}, 0)
	o := startAgent(t, w, rig.PolicyFile(0, 5, rig.DemandCheck(rig.PoolName), w.Policy()))

	o.awaitGauge(`attention{.*reason="launch-refused"} \d+`)
	out := o.host.run(2, "status", "-detailed-exitcode", policyFile).stdout
	assert.Regexp(t, `Needs attention\n.*launch-refused`, out)
	out = o.host.run(0, "why", "-job", "web", policyFile).stdout
	assert.Regexp(t, `(?s)Job web has 1 allocation.*launch-refused.*aws-ec2 retry`, out)
	assert.Regexp(t, `EC2 refused a launch class=quota`, o.host.run(0, "history", policyFile).stdout)

	lift()
	w.Allow("iam-policy-operator.json")
	o.host.run(0, "retry", policyFile)
	o.awaitLog("an operator ordered a retry")
	w.WaitRunning("web", 1)

	w.Submit(rig.Service("huge", 1, 100, 1<<20))
	o.awaitGauge(`attention{.*reason="no-room"} 1`)
	out = o.host.run(2, "status", "-detailed-exitcode", policyFile).stdout
	assert.Contains(t, out, "job huge waits, and gets no node")
}

func TestWhyAnswersForAJobOfAnotherClassAndForEachNode(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	nodes := w.Populate(1, 1)
	nodes[0].Host(rig.Batch("report", 1, 100, 100))
	w.Submit(rig.Service("train\x1b[2J", 2, 100, 100).Constrain(api.NewConstraint("${node.class}", "=", "gpu")))
	o := startAgent(t, w, rig.PolicyFile(0, 5, rig.DemandCheck(rig.PoolName), w.Policy("node_idle_time", "1h")))
	why := func(args ...string) report.Answer {
		t.Helper()
		return o.host.entries(0, slices.Concat([]string{"why", policyFile}, args)...)[0].Why[0]
	}

	job := why("-job", "train\x1b[2J")
	assert.Equal(t, "other-pool", job.Reason)
	assert.Regexp(t, `node.class.*gpu`, job.Detail)
	assert.WithinDuration(t, time.Now(), *job.Since, time.Minute)
	out := o.laptop.run(0, "why", "-job", "train\x1b[2J", policyFile).stdout
	assert.Contains(t, out, `Job train\x1b[2J has 2 allocations`)
	assert.Equal(t, "not-waiting", why("-job", "report").Reason)

	assert.Equal(t, "batch-work", why("-node", nodes[0].ID[:8]).Reason)
	var idle report.Answer
	rig.Wait(t, "the metric to find the node idle", func() bool {
		idle = why("-node", nodes[1].InstanceID)
		return idle.Until != nil
	})
	assert.Equal(t, "idle", idle.Reason)
	assert.Equal(t, idle.Since.Add(time.Hour), *idle.Until)
	out = o.laptop.run(0, "why", "-node", nodes[1].Name, policyFile).stdout
	assert.Contains(t, out, "once that has lasted for node_idle_time, which is 1h")
	assert.Contains(t, o.host.run(1, "why", "-node", "nobody", policyFile).stderr, `-node "nobody": no pool`)

	o.restart(rig.FixedPolicy(2, w.Policy()))
	assert.Equal(t, "not-asked", why("-node", nodes[1].InstanceID).Reason)
}

func TestAnAgentThatIsANomadJobIsAskedThroughAllocExec(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Populate(1)
	host := w.StartClient(rig.NodeSpec{Class: "tools"})
	w.Run(rig.Pinned(w.AsJob(rig.FixedPolicy(2, w.Policy())), host))
	t.Cleanup(func() { _, _, _ = w.API.Jobs().Deregister("autoscaler", true, nil) })
	w.WaitTally(1, 1, 0)

	inAlloc := func(args ...string) report.Entry {
		t.Helper()
		args = slices.Concat(
			[]string{"alloc", "exec", "-i=false", "-t=false", "-job", "autoscaler", rig.PluginBin(t)},
			args,
			[]string{"-json", "-config", "local/agent.hcl", "local/policies"},
		)
		cmd := exec.CommandContext(t.Context(), rig.NomadBin(t), args...)
		cmd.Env = rig.Env(w.Env()...)
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		var document struct{ Policies []report.Entry }
		require.NoError(t, json.Unmarshal(out, &document), "%s", out)
		return document.Policies[0]
	}

	status := inAlloc("status")
	assert.Equal(t, report.FromPlugin, status.View.Source)
	assert.Equal(t, 2, status.Status.Count)
	assert.True(t, slices.ContainsFunc(inAlloc("history").History.Events, func(e report.Event) bool {
		return e.Message == "launched instances"
	}))
	assert.True(t, inAlloc("pause").Order.InForce)
	assert.NotNil(t, inAlloc("status").Status.Pause)
}

// EarlierTarget plays the socket of release 62aedbc, which lists its pools and answers no other call.
type EarlierTarget struct{}

// EarlierPool is a pool as that release lists it.
type EarlierPool struct{ Pool, Region string }

func (EarlierTarget) Pools(_ struct{}, served *[]EarlierPool) error {
	*served = []EarlierPool{{rig.PoolName, "us-east-1"}}
	return nil
}

func TestTheCommandsReadForThemselvesBesideAPluginOfAnEarlierRelease(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Populate(1)
	tempDir, err := os.MkdirTemp("", "old") // A test's own folder has too long a name for a socket.
	require.NoError(t, err)
	defer os.RemoveAll(tempDir)
	require.NoError(t, os.Mkdir(filepath.Join(tempDir, "ec2-1-abcd"), 0o700))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", filepath.Join(tempDir, "ec2-1-abcd", "s"))
	require.NoError(t, err)
	defer listener.Close()
	server := rpc.NewServer()
	require.NoError(t, server.RegisterName("Target", EarlierTarget{}))
	go server.Accept(listener)

	sh := newShell(t, w)
	sh.env = append(sh.env, "TMPDIR="+tempDir)
	file := sh.policy(w.Policy())
	out := sh.run(0, "status", file).stdout
	assert.Contains(t, out, "View: AWS and Nomad, since the running plugin is of an earlier")
	assert.Contains(t, sh.run(2, "pause", file).stdout, "until you restart the agent")
}
