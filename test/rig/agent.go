package rig

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/hashicorp/nomad/api"
)

// AgentOptions say how to run the autoscaler agent.
type AgentOptions struct {
	// Policies are the HCL files of the policy folder, by name without the extension.
	Policies map[string]string
	// Config is the agent's HCL. If empty, it has the Nomad APM, the plugin's metric and the plugin with PluginConfig.
	// The rig always sets the folders and the HTTP port.
	Config string
	// PluginConfig is the plugin's config block. The agent adds its own Nomad settings.
	PluginConfig map[string]string
	// Env overrides the variables that lead to the world's Nomad and EC2.
	Env []string
	// Flags are more flags for the agent.
	Flags []string
	// LogLevel is "debug" if empty.
	LogLevel string
}

// Agent is the real nomad-autoscaler, with the plugin in its plugin_dir.
type Agent struct {
	// Log holds the output of the agent and its plugin, across restarts.
	Log *Log
	// PolicyDir is where the agent reads policies.
	PolicyDir string
	// TempDir is its TMPDIR, where its plugin has its socket. Each restart has another.
	TempDir string

	t       T
	env     []string
	args    []string
	process *process
}

// StartAgent runs the agent against this world, and returns once it has loaded its plugins.
func (w *World) StartAgent(opts AgentOptions) *Agent {
	t := w.t
	t.Helper()
	dir := t.TempDir()
	configFile := filepath.Join(dir, "agent.hcl")
	pluginDir := filepath.Join(dir, "plugins")
	a := &Agent{Log: newLog(t, "the agent"), PolicyDir: filepath.Join(dir, "policies"), t: t}
	a.env = Env(slices.Concat(w.EC2.Env(), w.Env(), opts.Env)...)

	config := cmp.Or(opts.Config, agentConfig(opts.PluginConfig))
	must(t, writeFile(configFile, []byte(config)), "write the agent's config")
	must(t, os.Mkdir(a.PolicyDir, 0o700), "make the policy folder")
	must(t, os.Mkdir(pluginDir, 0o700), "make the plugin folder")
	installPlugin(t, pluginDir)
	for name, text := range opts.Policies {
		a.WritePolicy(name, text)
	}
	ports, err := claimPorts()
	must(t, err, "start the agent")
	a.args = append([]string{
		"agent", "-config", configFile, "-plugin-dir", pluginDir, "-policy-dir", a.PolicyDir,
		"-http-bind-address", "127.0.0.1", "-http-bind-port", strconv.Itoa(ports.HTTP),
		"-log-level", cmp.Or(opts.LogLevel, "debug"),
	}, opts.Flags...)
	t.Cleanup(func() {
		a.Kill()
		_ = ports.claim.Close()
	})
	a.Restart()
	return a
}

// WritePolicy adds or replaces a policy file. The agent sees a new one at Reload, and an edit at Restart.
func (a *Agent) WritePolicy(name, text string) {
	a.t.Helper()
	must(a.t, writeFile(filepath.Join(a.PolicyDir, name+".hcl"), []byte(text)), "write a policy")
}

// Reload sends SIGHUP.
func (a *Agent) Reload() {
	a.t.Helper()
	must(a.t, a.process.Signal(syscall.SIGHUP), "signal the agent")
}

// Running reports whether the agent's process is alive.
func (a *Agent) Running() bool { return a.process != nil && a.process.running() }

// Kill ends the agent and its plugin without warning.
func (a *Agent) Kill() {
	if a.process != nil {
		a.process.kill()
	}
}

// Restart kills the agent if it runs, and starts another.
func (a *Agent) Restart() {
	t := a.t
	t.Helper()
	a.Kill()
	loaded := func() int {
		return len(a.Log.Lines("successfully launched and dispensed plugin", "plugin_name", "aws-"))
	}
	before := loaded()
	dir, err := scratchDir()
	must(t, err, "start the agent")
	a.TempDir = dir
	a.process, err = startProcess(dir, a.env, a.Log, AutoscalerBin(t), a.args...)
	must(t, err, "start the agent")
	Wait(t, "the agent to load the plugin", func() bool {
		if !a.Running() {
			t.Fatalf("the agent exited")
		}
		return loaded() > before
	})
}

// AsJob returns a job that runs the agent with one policy. Its task has local/agent.hcl and local/policies.
func (w *World) AsJob(policy string) *api.Job {
	t := w.t
	t.Helper()
	pluginDir := t.TempDir()
	installPlugin(t, pluginDir)
	tempDir, err := scratchDir()
	must(t, err, "make the agent's TMPDIR")
	ports, err := claimPorts()
	must(t, err, "find a port for the agent")
	t.Cleanup(func() {
		_ = ports.claim.Close()
		_ = os.RemoveAll(tempDir)
	})

	job := Service("autoscaler", 1, 100, 256)
	task := job.TaskGroups[0].Tasks[0]
	task.Config = map[string]any{"command": AutoscalerBin(t), "args": []string{
		"agent", "-config", "local/agent.hcl", "-plugin-dir", pluginDir, "-policy-dir", "local/policies",
		"-http-bind-address", "127.0.0.1", "-http-bind-port", strconv.Itoa(ports.HTTP),
	}}
	task.Templates = []*api.Template{
		{EmbeddedTmpl: new(agentConfig(nil)), DestPath: new("local/agent.hcl")},
		{EmbeddedTmpl: &policy, DestPath: new("local/policies/pool.hcl")},
	}
	task.Env = map[string]string{"TMPDIR": tempDir}
	for _, pair := range Env(slices.Concat(w.EC2.Env(), w.Env())...) {
		key, value, _ := strings.Cut(pair, "=")
		task.Env[key] = value
	}
	return job
}

func installPlugin(t T, pluginDir string) {
	t.Helper()
	must(t, os.Symlink(PluginBin(t), filepath.Join(pluginDir, "aws-ec2")), "install the plugin")
}

func agentConfig(pluginConfig map[string]string) string {
	return fmt.Sprintf(`
apm "nomad-apm" {
  driver = "nomad-apm"
  config = {
    node_filter_ignore_drain = "true"
  }
}

apm "aws-ec2" {
  driver = "aws-ec2"
  args   = ["apm"]
}

target "aws-ec2" {
  driver = "aws-ec2"
  config = {
%s  }
}
`, attributes(pluginConfig))
}
