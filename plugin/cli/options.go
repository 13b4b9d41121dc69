package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"aws-ec2/plugin/report"
	"aws-ec2/plugin/spec"
)

// options are a command's flags and its one argument.
type options struct {
	path    string
	configs []string
	policy  string
	// count is nil unless -count was given.
	count *int

	json, verbose, detailedExitCode bool
}

func parseOptions(command string, args []string) (options, error) {
	var o options
	flags := o.flags(command)
	var paths []string
	// Parsing stops at the first argument, and flags may follow it.
	for {
		if err := flags.Parse(args); err != nil {
			return o, err
		}
		if flags.NArg() == 0 {
			break
		}
		paths, args = append(paths, flags.Arg(0)), flags.Args()[1:]
	}
	switch {
	case command == commandPools && len(paths) > 0:
		return o, errors.New("pools takes no policy; it finds the pools by their tags")
	case len(paths) == 0 && (len(o.configs) > 0 || command == commandPools):
		return o, nil
	case len(paths) == 0:
		return o, errors.New("name a policy file, a folder of them, or - for standard input, or pass the agent's config with -config")
	case len(paths) == 1:
		o.path = paths[0]
		return o, nil
	}
	return o, fmt.Errorf("%d paths were given; name one policy file, or their folder", len(paths))
}

func (o *options) flags(command string) *flag.FlagSet {
	flags := flag.NewFlagSet(command, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Func("config", "", func(path string) error {
		o.configs = append(o.configs, path)
		return nil
	})
	flags.BoolVar(&o.json, "json", false, "")
	if command == commandPools {
		return flags
	}
	flags.StringVar(&o.policy, "policy", "", "")
	if command != commandCheck {
		flags.BoolVar(&o.detailedExitCode, "detailed-exitcode", false, "")
		flags.BoolVar(&o.verbose, "verbose", false, "")
	}
	if command == commandPlan {
		flags.Func("count", "", o.setCount)
	}
	return flags
}

func (o *options) setCount(value string) error {
	n, err := spec.Count(value)
	o.count = &n
	return err
}

// styleFor colours and wraps text only on a terminal.
func styleFor(out io.Writer, opts options) report.Style {
	style := report.Style{Verbose: opts.verbose}
	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		style.Color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		style.Width, _, _ = term.GetSize(int(f.Fd())) // An unknown width is 0, which wraps nothing.
	}
	return style
}
