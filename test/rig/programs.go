package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Root returns the top folder of the checkout.
func Root(t T) string {
	t.Helper()
	root, err := findRoot()
	must(t, err, "find the checkout")
	return root
}

var findRoot = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(goMod))), err
})

// NomadBin returns the path of Nomad.
func NomadBin(t T) string { return program(t, "NOMAD_BIN", "nomad") }

// AutoscalerBin returns the path of the autoscaler agent.
func AutoscalerBin(t T) string { return program(t, "AUTOSCALER_BIN", "nomad-autoscaler") }

// ASGBin returns the path of the stock aws-asg target, built as an external plugin.
func ASGBin(t T) string { return program(t, "AWS_ASG_BIN", "aws-asg") }

// PluginBin returns the path of the plugin, built from the checkout unless PLUGIN_BIN is set.
func PluginBin(t T) string {
	t.Helper()
	if os.Getenv("PLUGIN_BIN") == "" {
		must(t, buildPlugin(), "build the plugin")
	}
	return program(t, "PLUGIN_BIN", "aws-ec2")
}

// buildPlugin renames its output into place, since other test packages may be running the old one.
var buildPlugin = sync.OnceValue(func() error {
	root, err := findRoot()
	if err != nil {
		return err
	}
	path := filepath.Join(root, ".tools", "bin", "aws-ec2")
	fresh := fmt.Sprintf("%s.%d", path, os.Getpid())
	build := exec.Command("go", "build", "-buildvcs=false", "-o", fresh, ".")
	build.Dir = root
	out, err := build.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return os.Rename(fresh, path)
})

// program returns the path that the environment variable names. If that is unset, it looks in .tools/bin and on PATH.
func program(t T, variable, name string) string {
	t.Helper()
	places := []string{filepath.Join(Root(t), ".tools", "bin", name), name}
	named := os.Getenv(variable)
	if named != "" {
		places = []string{named}
	}
	for _, place := range places {
		path, err := exec.LookPath(place)
		if err == nil {
			path, err = filepath.Abs(path)
			must(t, err, "find "+name)
			return path
		}
	}
	t.Fatalf("found no program at %q: run `make tools`, or set %s", places, variable)
	return ""
}

// Env returns an environment for a child, with nothing inherited that could
// lead it to a real account or off loopback, and with the given NAME=value pairs.
func Env(pairs ...string) []string {
	return append([]string{
		"PATH=" + os.Getenv("PATH"),
		"CHECKPOINT_DISABLE=1",
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}, pairs...)
}
