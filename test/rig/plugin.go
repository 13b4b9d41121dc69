package rig

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"github.com/hashicorp/nomad-autoscaler/plugins"
	"github.com/hashicorp/nomad-autoscaler/plugins/apm"
	"github.com/hashicorp/nomad-autoscaler/plugins/target"
	"github.com/hashicorp/nomad-autoscaler/sdk"
)

// PluginOptions say how to load a target plugin.
type PluginOptions struct {
	// Bin is [PluginBin] if empty.
	Bin string
	// Env is added to a clean environment.
	Env []string
	// Config, if not nil, goes to SetConfig at each start.
	Config map[string]string
}

// Plugin is a target plugin's process, loaded as the agent loads it.
type Plugin struct {
	target.Target
	// Log holds the output of the plugin, across restarts.
	Log *Log

	t    T
	opts PluginOptions
	dir  string
	pid  int
	kill func()
}

// StartPlugin loads the plugin, configured for this world. The pairs are more config keys, each followed by its value.
func (w *World) StartPlugin(pairs ...string) *Plugin {
	w.t.Helper()
	return StartPlugin(w.t, PluginOptions{Env: w.EC2.Env(), Config: w.PluginConfig(pairs...)})
}

// StartPlugin loads a target plugin.
func StartPlugin(t T, opts PluginOptions) *Plugin {
	t.Helper()
	if opts.Bin == "" {
		opts.Bin = PluginBin(t)
	}
	p := &Plugin{Log: newLog(t, "the plugin"), t: t, opts: opts, kill: func() {}}
	t.Cleanup(p.Kill)
	p.Restart()
	return p
}

// Kill ends the process without warning.
func (p *Plugin) Kill() { p.kill() }

// Restart kills the process if it runs, and starts another. No call may be under way.
func (p *Plugin) Restart() {
	t := p.t
	t.Helper()
	p.Kill()
	dir, err := scratchDir()
	must(t, err, "start the plugin")
	var dispensed any
	p.dir = dir
	dispensed, p.pid, p.kill = p.load(sdk.PluginTypeTarget, dir)
	p.Target = dispensed.(target.Target) //nolint:forcetypeassert // PluginTarget gives nothing else.
	if p.opts.Config != nil {
		must(t, p.SetConfig(p.opts.Config), "configure the plugin")
	}
}

// StartMetric loads the same binary as an APM plugin, which answers from the running target plugin.
// The pairs are config keys, each followed by its value.
func (p *Plugin) StartMetric(pairs ...string) apm.APM {
	p.t.Helper()
	dir, err := scratchDir()
	must(p.t, err, "start the metric")
	dispensed, _, kill := p.load(sdk.PluginTypeAPM, dir, "apm")
	p.t.Cleanup(kill)
	metric := dispensed.(apm.APM) //nolint:forcetypeassert // PluginAPM gives nothing else.
	must(p.t, metric.SetConfig(With(map[string]string{}, pairs...)), "configure the metric")
	return metric
}

// load starts a process, whose end removes dir.
func (p *Plugin) load(kind, dir string, args ...string) (dispensed any, pid int, kill func()) {
	t := p.t
	t.Helper()
	cmd := exec.Command(p.opts.Bin, args...)
	cmd.Env = append(Env("HOME="+dir, "TMPDIR="+p.dir), p.opts.Env...)
	cmd.SysProcAttr = ownGroup()
	client := goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig: plugins.Handshake,
		Plugins: goplugin.PluginSet{
			sdk.PluginTypeTarget: &target.PluginTarget{},
			sdk.PluginTypeAPM:    &apm.PluginAPM{},
		},
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		Cmd:              cmd,
		SkipHostEnv:      true,
		Logger:           hclog.New(&hclog.LoggerOptions{Output: p.Log, Level: hclog.Debug}),
	})
	conn, err := client.Client()
	if err != nil {
		_ = os.RemoveAll(dir)
		t.Fatalf("start the plugin: %v", err)
	}
	killTree, err := watch(cmd.Process, dir)
	must(t, err, "watch the plugin")
	dispensed, err = conn.Dispense(kind)
	must(t, err, "connect to the plugin")
	return dispensed, cmd.Process.Pid, func() {
		killTree()
		client.Kill()
	}
}

// ScaleTo calls Scale as the agent does, as a dry run if the policy says so.
func (p *Plugin) ScaleTo(count int, policy map[string]string) error {
	action := sdk.ScalingAction{Count: int64(count), Meta: map[string]any{}}
	if policy["dry-run"] == "true" {
		action.SetDryRun()
	}
	return p.Scale(action, policy)
}

// WaitReady calls Status until it reports Ready, and returns the count.
func (p *Plugin) WaitReady(policy map[string]string) (count int) {
	p.t.Helper()
	p.Until(policy, "the pool to be ready", func(status *sdk.TargetStatus) bool {
		count = int(status.Count)
		return status.Ready
	})
	return count
}

// Until calls Status again and again, as the agent does to drive upkeep, until the condition holds.
func (p *Plugin) Until(policy map[string]string, what string, holds func(*sdk.TargetStatus) bool) {
	p.t.Helper()
	Wait(p.t, what, func() bool {
		status, err := p.Status(policy)
		must(p.t, err, "call Status")
		return holds(status)
	})
}

// PeakRSS returns the most memory that the running process has held, in bytes. It needs Linux.
func (p *Plugin) PeakRSS() int64 {
	p.t.Helper()
	status, readErr := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kB int64
	_, scanErr := fmt.Sscan(peak, &kB)
	must(p.t, cmp.Or(readErr, scanErr), "read the plugin's peak memory")
	return kB << 10
}
