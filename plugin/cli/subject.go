package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"aws-ec2/plugin"
	"aws-ec2/plugin/policyfile"
	"aws-ec2/plugin/spec"
)

// subject is a policy of this plugin's, with its two target blocks parsed.
type subject struct {
	policyfile.Policy
	agent *policyfile.Agent
	// rivals name the other enabled policies that scale the same pool.
	rivals []string

	spec       spec.Spec
	connection spec.Connection
	// specKeys and connectionKeys are what parsing those two had to say.
	specKeys, connectionKeys verdict
}

// verdict is what is wrong with a block. Its parsed form is usable only if
// there is no mistake.
type verdict struct {
	warnings []string
	mistakes []error
}

// loadSubjects reads the files that opts name, and picks the policies to work on.
func loadSubjects(opts options, stdin io.Reader) ([]subject, error) {
	agent, err := policyfile.LoadAgent(opts.configs)
	if err != nil {
		return nil, err
	}
	policies, err := policyfile.Load(opts.path, stdin)
	if err != nil {
		return nil, err
	}
	var all []subject
	for _, p := range policies {
		if ours(p, agent) {
			all = append(all, newSubject(p, agent))
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s: no scaling block has a target of the %s plugin", opts.path, plugin.Name)
	}
	findRivals(all)
	return choose(all, opts)
}

// ours goes by the driver of the agent's target block. A label that the agent's
// config lacks is judged by the policy's keys.
func ours(p policyfile.Policy, agent *policyfile.Agent) bool {
	if block, declared := agent.Targets[p.Target]; declared {
		return block.Driver == plugin.Name
	}
	return p.Target == plugin.Name || spec.Resembles(p.Config)
}

func newSubject(p policyfile.Policy, agent *policyfile.Agent) subject {
	s := subject{Policy: p, agent: agent}
	var err error
	s.spec, s.specKeys.warnings, err = spec.Parse(p.Config)
	s.specKeys.mistakes = spec.Causes(err)
	s.connection, s.connectionKeys.warnings, err = spec.ParseConnection(agent.Connection(p.Target))
	s.connectionKeys.mistakes = spec.Causes(err)
	if _, declared := agent.Targets[p.Target]; agent.Given && !declared {
		s.connectionKeys.mistakes = append(s.connectionKeys.mistakes,
			fmt.Errorf("the agent's config has no target %[1]q; add target %[1]q { driver = %[2]q }", p.Target, plugin.Name))
	}
	return s
}

func findRivals(all []subject) {
	live := func(s *subject) bool { return s.Enabled && s.spec.Pool != "" && !s.spec.DryRun }
	for i := range all {
		for j := range all {
			if a, b := &all[i], &all[j]; i != j && live(a) && live(b) && a.Target == b.Target && a.spec.Pool == b.spec.Pool {
				a.rivals = append(a.rivals, fmt.Sprintf("%q in %s", b.Name, b.File))
			}
		}
	}
}

func choose(all []subject, opts options) ([]subject, error) {
	var names []string
	for _, s := range all {
		names = append(names, s.Name)
	}
	if opts.policy != "" {
		all = slices.DeleteFunc(all, func(s subject) bool { return s.Name != opts.policy })
	}
	switch {
	case len(all) == 0:
		return nil, fmt.Errorf("no policy is named %q; there is %s", opts.policy, strings.Join(names, ", "))
	case len(all) > 1 && opts.count != nil:
		return nil, fmt.Errorf("-count is for one policy; name its file, or choose among %s with -policy", strings.Join(names, ", "))
	}
	return all, nil
}

// usable returns the mistakes in both blocks, a line each.
func (s subject) usable() error {
	return errors.Join(slices.Concat(s.specKeys.mistakes, s.connectionKeys.mistakes)...)
}
