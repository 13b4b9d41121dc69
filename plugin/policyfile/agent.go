package policyfile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad-autoscaler/agent/config"
	"github.com/hashicorp/nomad-autoscaler/plugins"
	nomadsdk "github.com/hashicorp/nomad-autoscaler/sdk/helper/nomad"
	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/plugin/spec"
)

// Agent is the part of the agent's config that bears on this plugin.
type Agent struct {
	// Given is false when no file was read. The other fields then hold the agent's defaults.
	Given bool
	// Targets, APMs and Strategies are the agent's plugin blocks, by label.
	Targets, APMs, Strategies map[string]spec.Plugin
	// PluginDirError says why the agent could not start this plugin from the plugin_dir of its config.
	// It is nil if the config sets none, since the agent may be given -plugin-dir.
	PluginDirError error
	// Folder is where the agent reads policy files, or "".
	Folder string
	// ReadsJobs is true if the agent reads the policies in Nomad jobs.
	ReadsJobs bool
	// Pace holds the defaults for a policy that sets no interval or cooldown.
	Pace spec.Pace

	namespaces []string
	nomad      *api.Config
}

// LoadAgent merges files and folders as the agent does its -config flags.
func LoadAgent(paths []string) (*Agent, error) {
	for _, path := range paths {
		if err := checkSizes(path); err != nil {
			return nil, err
		}
	}
	loaded, err := loadConfig(paths)
	if err != nil {
		return nil, err
	}
	agent := &Agent{
		Given:          len(paths) > 0,
		Targets:        byLabel(loaded.Targets),
		APMs:           byLabel(loaded.APMs),
		Strategies:     byLabel(loaded.Strategies),
		PluginDirError: checkPluginDir(loaded.PluginDir),
		ReadsJobs:      readsSource(loaded, "nomad"),
		Pace: spec.Pace{
			Interval: loaded.Policy.DefaultEvaluationInterval,
			Cooldown: loaded.Policy.DefaultCooldown,
		},
		namespaces: loaded.Nomad.Namespaces,
		nomad:      nomadsdk.MergeDefaultWithAgentConfig(loaded.Nomad),
	}
	if readsSource(loaded, "file") {
		agent.Folder = loaded.Policy.Dir
	}
	return agent, nil
}

// loadConfig differs from the agent's config.LoadPaths in two ways. It accepts the config of an
// Enterprise agent, and it leaves PluginDir empty unless a file sets it.
func loadConfig(paths []string) (*config.Agent, error) {
	merged, err := config.Default()
	if err != nil {
		return nil, err
	}
	merged.PluginDir = ""
	for _, path := range paths {
		loaded, err := config.Load(path)
		if err != nil {
			return nil, fmt.Errorf("error loading configuration from %s: %w", path, err)
		}
		// Validate refuses this block, which only Enterprise has. It has no bearing on this plugin.
		loaded.DynamicApplicationSizing = nil
		if err := loaded.Validate(); err != nil {
			return nil, fmt.Errorf("%s: invalid configuration: %w", path, spec.Combine(spec.Causes(err)))
		}
		merged = merged.Merge(loaded)
	}
	return merged, nil
}

func readsSource(agent *config.Agent, name string) bool {
	return slices.ContainsFunc(agent.Policy.Sources, func(source *config.PolicySource) bool {
		return source.Name == name && lo.FromPtr(source.Enabled)
	})
}

// checkPluginDir returns why the agent could not start the plugin from a folder.
func checkPluginDir(dir string) error {
	if dir == "" {
		return nil
	}
	folder, folderErr := os.Stat(dir)
	binary, binaryErr := os.Stat(filepath.Join(dir, spec.Driver))
	var problem string
	switch {
	case errors.Is(binaryErr, fs.ErrPermission):
		// The agent's user may have rights that this user lacks.
		return nil
	case folderErr != nil || !folder.IsDir():
		problem = "there is no such folder on this host; correct it, or create it and put the binary there"
	case binaryErr != nil || binary.IsDir():
		problem = fmt.Sprintf("the folder has no file named %s; put the binary there", spec.Driver)
	case binary.Mode()&0o111 == 0:
		problem = fmt.Sprintf("the file %s there is not executable; run chmod +x on it", spec.Driver)
	default:
		return nil
	}
	if !filepath.IsAbs(dir) {
		problem += " (the path is relative, so run this in the agent's working directory)"
	}
	return fmt.Errorf("plugin_dir = %q: %s", dir, problem)
}

// Connection returns the config that the agent would give the target with that
// label: the block's own keys, filled up from the agent's nomad block and the
// NOMAD_* variables unless the block opts out.
func (a *Agent) Connection(label string) map[string]string {
	connection := map[string]string{}
	maps.Copy(connection, a.Targets[label].Config)
	value, set := connection[plugins.ConfigKeyNomadConfigInherit]
	inherit, _ := strconv.ParseBool(value)
	if inherit || !set {
		nomadsdk.MergeMapWithAgentConfig(connection, a.nomad)
	}
	return connection
}

// checkSizes refuses a file that is larger than MaxSize.
func checkSizes(path string) error {
	files, err := filesAt(path)
	for _, name := range files {
		info, statErr := os.Stat(name)
		if statErr == nil && info.Size() > MaxSize {
			return tooLarge(name)
		}
	}
	return err
}

func byLabel(blocks []*config.Plugin) map[string]spec.Plugin {
	return lo.SliceToMap(blocks, func(b *config.Plugin) (string, spec.Plugin) {
		return b.Name, spec.Plugin{Driver: b.Driver, Args: b.Args, Config: b.Config}
	})
}

// LogsText reports whether the agent with that process ID is known to write its log as text, and not as JSON.
// The agent does not tell its plugins, so this reads the agent's command line and the config files named there.
func LogsText(pid int) bool {
	commandLine, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if err != nil {
		return false
	}
	// Each argument ends in a zero byte, so the last item is empty.
	args := strings.Split(string(commandLine), "\x00")
	var paths []string
	for i, arg := range args[:len(args)-1] {
		flag, value, hasValue := strings.Cut(arg, "=")
		switch flag {
		case "-log-json", "--log-json":
			on, _ := strconv.ParseBool(value)
			if on || !hasValue {
				return false
			}
		case "-config", "--config":
			if !hasValue {
				value = args[i+1]
			}
			paths = append(paths, value)
		}
	}
	loaded, err := loadConfig(paths)
	return err == nil && !loaded.LogJson
}
