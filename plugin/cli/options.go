package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"aws-ec2/plugin/report"
	"aws-ec2/plugin/spec"
)

// flagName is a flag that only some commands take.
type flagName string

const (
	flagPolicy   flagName = "policy"
	flagVerbose  flagName = "verbose"
	flagDirect   flagName = "direct"
	flagExitCode flagName = "detailed-exitcode"
	flagCount    flagName = "count"
	flagJob      flagName = "job"
	flagNode     flagName = "node"
	flagYes      flagName = "yes"
	flagFor      flagName = "for"
	flagForce    flagName = "force"
)

// options are a command's flags and its one argument.
type options struct {
	path    string
	configs []string
	policy  string
	// count is nil unless -count was given.
	count     *int
	job, node string
	// pauseFor is 0 for a pause that lasts until resume.
	pauseFor time.Duration

	json, verbose, direct, detailedExitCode bool
	yes, force                              bool
}

func parseOptions(c command, args []string) (options, error) {
	var o options
	flags := o.flagsOf(c)
	var paths []string
	// Parsing stops at the first argument, and flags may follow it.
	for {
		if err := flags.Parse(args); err != nil {
			return o, err
		}
		if flags.NArg() == 0 {
			break
		}
		paths = append(paths, flags.Arg(0))
		args = flags.Args()[1:]
	}
	o.job = strings.TrimSpace(o.job)
	o.node = strings.TrimSpace(o.node)
	if err := o.checkSubject(c); err != nil {
		return o, err
	}

	readsPolicies := slices.Contains(c.flags, flagPolicy)
	switch {
	case !readsPolicies && len(paths) > 0:
		return o, errors.New("pools takes no policy; it finds the pools by their tags")
	case len(paths) > 1:
		return o, fmt.Errorf("%d paths were given; name one policy file, or their folder", len(paths))
	case len(paths) == 1:
		o.path = paths[0]
	case readsPolicies && len(o.configs) == 0:
		return o, errors.New("name a policy file, a folder of them, or - for standard input, " +
			"or pass the agent's config with -config")
	}
	return o, nil
}

// checkSubject requires the job or the node that a command is about.
func (o *options) checkSubject(c command) error {
	takesJob := slices.Contains(c.flags, flagJob)
	switch {
	case takesJob && (o.job == "") == (o.node == ""):
		return errors.New("give either -job ID or -node NODE")
	case !takesJob && slices.Contains(c.flags, flagNode) && o.node == "":
		return errors.New("name the node with -node: its name, its node ID or its instance ID")
	}
	return nil
}

func (o *options) flagsOf(c command) *flag.FlagSet {
	all := flag.NewFlagSet(c.name, flag.ContinueOnError)
	all.StringVar(&o.policy, string(flagPolicy), "", "")
	all.BoolVar(&o.verbose, string(flagVerbose), false, "")
	all.BoolVar(&o.direct, string(flagDirect), false, "")
	all.BoolVar(&o.detailedExitCode, string(flagExitCode), false, "")
	all.Func(string(flagCount), "", o.setCount)
	all.StringVar(&o.job, string(flagJob), "", "")
	all.StringVar(&o.node, string(flagNode), "", "")
	all.BoolVar(&o.yes, string(flagYes), false, "")
	all.Func(string(flagFor), "", o.setPauseFor)
	all.BoolVar(&o.force, string(flagForce), false, "")

	flags := flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&o.json, "json", false, "")
	flags.Func("config", "", func(path string) error {
		o.configs = append(o.configs, path)
		return nil
	})
	for _, name := range c.flags {
		flags.Var(all.Lookup(string(name)).Value, string(name), "")
	}
	return flags
}

func (o *options) setCount(value string) error {
	n, err := spec.Count(value)
	o.count = &n
	return err
}

func (o *options) setPauseFor(value string) error {
	length, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(value, " ", "")))
	if err != nil || length < time.Second {
		return errors.New(`write a time of a second or more, with its unit, such as "30m" or "48h"`)
	}
	o.pauseFor = length
	return nil
}

// styleFor colours and wraps text only on a terminal.
func styleFor(out io.Writer, opts options) report.Style {
	style := report.Style{Verbose: opts.verbose}
	if f, ok := out.(*os.File); ok && isTerminal(f) {
		style.Color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		style.Width, _, _ = term.GetSize(int(f.Fd())) // An unknown width is 0, which wraps nothing.
	}
	return style
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }
