// Command aws-ec2 is a Nomad Autoscaler target plugin that keeps a pool of EC2
// instances even across zones. Run by hand, it plans, shows and checks a pool.
package main

import (
	"context"
	"os"
	"runtime/debug"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/nomad-autoscaler/plugins"

	"aws-ec2/plugin"
	"aws-ec2/plugin/cli"
)

// version is set at build time, with -ldflags "-X main.version=...".
var version = "dev"

// parentPoll is how often the plugin looks whether the agent is still there.
const parentPoll = 100 * time.Millisecond

// gcPercent trades time for memory, as most of the heap is nodes and jobs that are kept.
const gcPercent = 33

func main() {
	if os.Getenv(plugins.Handshake.MagicCookieKey) == plugins.Handshake.MagicCookieValue {
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(gcPercent)
		}
		go exitWithParent(os.Getppid())
		plugins.Serve(func(log hclog.Logger) any { return plugin.New(log) })
		return
	}
	program := cli.Program{Version: version, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	os.Exit(program.Run(context.Background(), os.Args[1:]))
}

// exitWithParent ends the plugin once the agent is gone. An agent that is killed
// does not stop its plugins, and this one would go on terminating instances.
func exitWithParent(parent int) {
	for os.Getppid() == parent {
		time.Sleep(parentPoll)
	}
	os.Exit(1)
}
