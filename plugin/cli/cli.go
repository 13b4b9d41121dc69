// Package cli is the plugin's binary as an operator runs it. Its commands ask about a pool, or store
// an order for it in AWS. None of them launches, drains or terminates. It may import any other package.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/report"
	"aws-ec2/plugin/spec"
)

// The exit codes.
const (
	exitOK     = 0
	exitFailed = 1
	// exitFound is for a fault, a change or a need for a person that a command found,
	// and for an order that was stored and not seen to take hold.
	exitFound = 2
)

// policyTimeout bounds the reading of one pool.
const policyTimeout = 2 * time.Minute

// Program is the command line's surroundings.
type Program struct {
	Version        string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// command is one of the binary's commands.
type command struct {
	name, help string
	// flags are those that it takes beside -config and -json.
	flags []flagName
	run   func(Program, context.Context, options) int
}

var commands = []command{
	{"status", statusHelp, []flagName{flagPolicy, flagVerbose, flagDirect, flagExitCode}, inspecting(inspectStatus)},
	{"plan", planHelp, []flagName{flagPolicy, flagVerbose, flagDirect, flagExitCode, flagCount},
		inspecting(inspectPlan)},
	{"why", whyHelp, []flagName{flagPolicy, flagDirect, flagJob, flagNode}, inspecting(inspectWhy)},
	{"history", historyHelp, []flagName{flagPolicy, flagVerbose}, inspecting(inspectHistory)},
	{"pools", poolsHelp, []flagName{flagVerbose, flagDirect}, Program.listPools},
	{"check", checkHelp, []flagName{flagPolicy}, inspecting(inspectSetup)},
	{"pause", pauseHelp, []flagName{flagPolicy, flagVerbose, flagYes, flagFor}, ordering(pause)},
	{"resume", resumeHelp, []flagName{flagPolicy, flagVerbose, flagYes}, ordering(resume)},
	{"retry", retryHelp, []flagName{flagPolicy, flagVerbose, flagYes}, ordering(retry)},
	{"retire", retireHelp, []flagName{flagPolicy, flagVerbose, flagYes, flagNode, flagForce}, ordering(retire)},
	{"release", releaseHelp, []flagName{flagPolicy, flagVerbose, flagYes, flagNode, flagForce}, ordering(release)},
}

// Run runs the command that args name, and returns its exit code.
func (p Program) Run(ctx context.Context, args []string) int {
	if len(args) == 0 {
		return p.print(mainHelp)
	}
	switch args[0] {
	case "help", "-h", "-help", "--help":
		if len(args) > 1 {
			return p.Run(ctx, []string{args[1], "-help"})
		}
		return p.print(mainHelp)
	case "version", "-v", "-version", "--version":
		return p.print(fmt.Sprintf("%s %s\n", spec.Driver, p.Version))
	case spec.MetricArg:
		return p.fail(errors.New(`only the agent runs the metric, from an apm block with args = ["apm"]; ` +
			`to see what it would ask for, run plan`))
	}

	c, known := lo.Find(commands, func(c command) bool { return c.name == args[0] })
	if !known {
		names := strings.Join(lo.Map(commands, func(c command, _ int) string { return c.name }), ", ")
		return p.fail(fmt.Errorf("unknown command %q; the commands are %s and version", args[0], names))
	}
	opts, err := parseOptions(c, args[1:])
	if errors.Is(err, flag.ErrHelp) {
		return p.print(c.help)
	}
	if err != nil {
		return p.fail(fmt.Errorf("%w\nRun \"%s %s -help\" for usage", err, spec.Driver, c.name))
	}
	return c.run(p, ctx, opts)
}

// show prints a result in the form that opts ask for.
func show[T any](
	out io.Writer, opts options, result T,
	asJSON func(T) (string, error), asText func(T, report.Style) string,
) (err error) {
	var text string
	if opts.json {
		text, err = asJSON(result)
	} else {
		text = asText(result, styleFor(out, opts))
	}
	if err == nil {
		_, err = io.WriteString(out, text)
	}
	return err
}

func (p Program) print(text string) int {
	if _, err := io.WriteString(p.Stdout, text); err != nil {
		return p.fail(err)
	}
	return exitOK
}

func (p Program) fail(err error) int {
	lead := "Error: "
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		fmt.Fprintln(p.Stderr, lead+report.Safe(line))
		lead = "  "
	}
	return exitFailed
}
