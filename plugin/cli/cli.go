// Package cli is the plugin's binary as an operator runs it: the commands plan,
// status, check and pools. None of them changes anything.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin/check"
	"aws-ec2/plugin/report"
	"aws-ec2/plugin/spec"
)

// The exit codes.
const (
	exitOK     = 0
	exitFailed = 1
	// exitFound is for a fault that check found, changes that plan did, or trouble that status did.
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

// command is one of the commands that read pools.
type command struct {
	name, help string
	// inspect fills in the entry for one policy. It is nil for the command that reads none.
	inspect func(context.Context, options, check.Subject, *report.Entry) error
}

var commands = []command{
	{name: commandPlan, help: planHelp, inspect: inspectPlan},
	{name: "status", help: statusHelp, inspect: inspectStatus},
	{name: commandCheck, help: checkHelp, inspect: inspectSetup},
	{name: commandPools, help: poolsHelp},
}

const (
	commandPlan  = "plan"
	commandCheck = "check"
	commandPools = "pools"
)

// Run runs the command that args name, and returns its exit code.
func (p Program) Run(ctx context.Context, args []string) int {
	if len(args) == 0 {
		return p.print(mainHelp)
	}
	switch name := args[0]; name {
	case "help", "-h", "-help", "--help":
		if len(args) > 1 {
			return p.Run(ctx, []string{args[1], "-help"})
		}
		return p.print(mainHelp)
	case "version", "-v", "-version", "--version":
		return p.print(fmt.Sprintf("%s %s\n", spec.Driver, p.Version))
	case spec.MetricArg:
		return p.fail(errors.New(`only the agent runs the metric, from an apm block with args = ["apm"]; to see what it would ask for, run plan`))
	default:
		if i := slices.IndexFunc(commands, func(c command) bool { return c.name == name }); i >= 0 {
			return p.run(ctx, commands[i], args[1:])
		}
		return p.fail(fmt.Errorf("unknown command %q; the commands are plan, status, check, pools and version", name))
	}
}

func (p Program) run(ctx context.Context, c command, args []string) int {
	opts, err := parseOptions(c.name, args)
	if errors.Is(err, flag.ErrHelp) {
		return p.print(c.help)
	} else if err != nil {
		return p.fail(fmt.Errorf("%w\nRun \"%s %s -help\" for usage", err, spec.Driver, c.name))
	}
	if c.inspect == nil {
		return p.listPools(ctx, opts)
	}
	subjects, err := p.loadSubjects(ctx, opts)
	if len(subjects) == 0 {
		return p.fail(err)
	}

	// One policy that cannot be read does not hide the others.
	entries := make([]report.Entry, len(subjects))
	failures := []error{err}
	for i, s := range subjects {
		entries[i] = report.Entry{File: s.File, Policy: s.Name}
		ctx, cancel := context.WithTimeout(ctx, policyTimeout)
		if err := c.inspect(ctx, opts, s, &entries[i]); err != nil {
			entries[i].Error = err.Error()
			failures = append(failures, fmt.Errorf("policy %q in %s:\n%w", s.Name, s.File, err))
		}
		cancel()
	}
	if err := errors.Join(append(failures, show(p.Stdout, opts, entries, report.JSON, report.Text))...); err != nil {
		return p.fail(err)
	}
	if slices.ContainsFunc(entries, func(e report.Entry) bool { return found(e, opts) }) {
		return exitFound
	}
	return exitOK
}

func found(e report.Entry, opts options) bool {
	return report.Count(e.Findings, report.Fault) > 0 || opts.detailedExitCode && (lo.FromPtr(e.Plan).HasChanges || len(lo.FromPtr(e.Status).Attention) > 0)
}

// show prints a result in the form that opts ask for.
func show[T any](out io.Writer, opts options, result T, asJSON func(T) (string, error), asText func(T, report.Style) string) (err error) {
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
