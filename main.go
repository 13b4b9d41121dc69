// Command aws-ec2 is a Nomad Autoscaler target plugin that keeps a pool of EC2
// instances even across zones. Run by hand, it answers questions about a pool, and takes orders for it.
package main

import (
	"context"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad-autoscaler/plugins"

	"aws-ec2/plugin"
	"aws-ec2/plugin/cli"
	"aws-ec2/plugin/policyfile"
	"aws-ec2/plugin/spec"
)

// version is set at build time, with -ldflags "-X main.version=...".
var version = "dev"

// parentPoll is how often the plugin checks that the agent is still there.
const parentPoll = 100 * time.Millisecond

// gcPercent is below Go's default, to trade time for memory. Most of the heap is cached nodes and jobs.
const gcPercent = 33

func main() {
	if os.Getenv(plugins.Handshake.MagicCookieKey) == plugins.Handshake.MagicCookieValue {
		serve()
		return
	}
	program := cli.Program{Version: version, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	os.Exit(program.Run(context.Background(), os.Args[1:]))
}

// serve is the binary as the agent runs it: as its metric, or else as its target.
func serve() {
	go exitWithParent(os.Getppid())
	if slices.Contains(os.Args[1:], spec.MetricArg) {
		plugins.Serve(func(hclog.Logger) any { return &plugin.Metric{} })
		return
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	var target *plugin.Target
	plugins.Serve(func(log hclog.Logger) any {
		if policyfile.LogsText(os.Getppid()) {
			log = plugin.OrderedLog(log)
		}
		target = plugin.New(log)
		return target
	})
	target.Close()
}

// exitWithParent ends the plugin once the agent is gone. An agent that is killed
// does not stop its plugins, and this one would go on terminating instances.
func exitWithParent(parent int) {
	for os.Getppid() == parent {
		time.Sleep(parentPoll)
	}
	os.Exit(1)
}
