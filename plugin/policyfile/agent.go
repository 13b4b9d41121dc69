package policyfile

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"aws-ec2/plugin/spec"

	"github.com/hashicorp/nomad-autoscaler/agent/config"
	"github.com/hashicorp/nomad-autoscaler/plugins"
	nomadsdk "github.com/hashicorp/nomad-autoscaler/sdk/helper/nomad"
	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"
)

// Agent is the part of the agent's config that bears on this plugin.
type Agent struct {
	// Given is false when no file was read, and these are the agent's defaults.
	Given bool
	// Targets and APMs are by label.
	Targets, APMs, Strategies map[string]spec.Plugin
	// Folder is where it reads policies from files, or "". ReadsJobs is true if it reads those in Nomad jobs.
	Folder    string
	ReadsJobs bool
	// Pace is that of a policy which sets none.
	Pace spec.Pace

	namespaces []string

	nomad *api.Config
}

// LoadAgent merges files and folders as the agent does its -config flags.
func LoadAgent(paths []string) (*Agent, error) {
	for _, path := range paths {
		if err := checkSizes(path); err != nil {
			return nil, err
		}
	}
	loaded, err := config.LoadPaths(paths)
	if err != nil {
		return nil, err
	}
	reads := func(source string) bool {
		return slices.ContainsFunc(loaded.Policy.Sources, func(s *config.PolicySource) bool { return s.Name == source && lo.FromPtr(s.Enabled) })
	}
	return &Agent{
		Folder: lo.Ternary(reads("file"), loaded.Policy.Dir, ""), ReadsJobs: reads("nomad"), namespaces: loaded.Nomad.Namespaces,
		Strategies: byLabel(loaded.Strategies),
		Pace:       spec.Pace{Interval: loaded.Policy.DefaultEvaluationInterval, Cooldown: loaded.Policy.DefaultCooldown},
		Given:      len(paths) > 0,
		Targets:    byLabel(loaded.Targets),
		APMs:       byLabel(loaded.APMs),
		nomad:      nomadsdk.MergeDefaultWithAgentConfig(loaded.Nomad),
	}, nil
}

// Connection returns the config that the agent would give the target with that
// label: the block's own keys, filled up from the agent's nomad block and the
// NOMAD_* variables unless the block opts out.
func (a *Agent) Connection(label string) map[string]string {
	connection := map[string]string{}
	maps.Copy(connection, a.Targets[label].Config)
	value, set := connection[plugins.ConfigKeyNomadConfigInherit]
	if inherit, _ := strconv.ParseBool(value); inherit || !set {
		nomadsdk.MergeMapWithAgentConfig(connection, a.nomad)
	}
	return connection
}

func checkSizes(path string) error {
	files, err := filesAt(path)
	for _, name := range files {
		if info, err := os.Stat(name); err == nil && info.Size() > MaxSize {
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
// It does not tell its plugins, so that is read from its command line.
func LogsText(pid int) bool {
	line, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	args := strings.Split(string(line), "\x00")
	var paths []string
	for i, arg := range args[:len(args)-1] {
		switch name, value, joined := strings.Cut(arg, "="); name {
		case "-log-json", "--log-json":
			if on, _ := strconv.ParseBool(value); on || !joined {
				return false
			}
		case "-config", "--config":
			paths = append(paths, lo.Ternary(joined, value, args[i+1]))
		}
	}
	loaded, failure := config.LoadPaths(paths)
	return err == nil && failure == nil && !loaded.LogJson
}
