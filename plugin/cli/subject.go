package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/plugin/check"
	"aws-ec2/plugin/policyfile"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

// loadSubjects reads the files that opts name, and picks the policies to work on.
// A file that cannot be read gives an error beside the policies of the others.
func (p Program) loadSubjects(ctx context.Context, opts options) ([]check.Subject, error) {
	agent, err := policyfile.LoadAgent(opts.configs)
	if err != nil {
		return nil, err
	}
	policies, unread := p.loadPolicies(ctx, opts.path, agent)
	chosen := lo.Filter(policies, func(p spec.Policy, _ int) bool { return ours(p, agent) })
	if len(chosen) == 0 && !agent.Given {
		// Policies of aws-asg may be about to move over. Beside others they are taken to stay.
		chosen = lo.Filter(policies, func(p spec.Policy, _ int) bool { return spec.NamesGroup(p.Config) })
	}
	all := lo.Map(chosen, func(p spec.Policy, _ int) check.Subject { return newSubject(p, agent) })
	if len(all) == 0 {
		return nil, cmp.Or(unread, fmt.Errorf("%s: no scaling block has a target of the %s plugin", cmp.Or(opts.path, "the agent's policies"), spec.Driver))
	}
	findRivals(all)
	all, err = choose(all, opts)
	return all, errors.Join(unread, err)
}

// loadPolicies reads those at a path, or without one wherever the agent finds its own.
func (p Program) loadPolicies(ctx context.Context, path string, agent *policyfile.Agent) (policies []spec.Policy, err error) {
	if path != "" {
		return policyfile.Load(path, p.Stdin)
	}
	if agent.Folder != "" {
		if policies, err = policyfile.Load(agent.Folder, nil); errors.Is(err, policyfile.ErrNoFiles) {
			err = nil
		}
	}
	if agent.ReadsJobs {
		ctx, cancel := context.WithTimeout(ctx, policyTimeout)
		defer cancel()
		stored, unread := agent.LoadJobs(ctx)
		if policies = append(policies, stored...); nomad.Forbidden(unread) {
			// The agent cannot read them either, and goes on with its files.
			fmt.Fprintln(p.Stderr, "Warning: policies in Nomad jobs are left out where the token lacks list-scaling-policies or read-scaling-policy")
		} else if unread != nil {
			err = errors.Join(err, fmt.Errorf("read the policies in Nomad jobs: %w", unread))
		}
	}
	if len(policies) == 0 && err == nil {
		return nil, errors.New("the agent's config leads to no policy; if the agent is given -policy-dir, name that folder")
	}
	return policies, err
}

// ours goes by the driver of the agent's target block. A label that the agent's
// config lacks is judged by the policy's keys.
func ours(p spec.Policy, agent *policyfile.Agent) bool {
	if block, declared := agent.Targets[p.Target]; declared {
		return block.Driver == spec.Driver
	}
	return p.Target == spec.Driver || spec.Resembles(p.Config)
}

func newSubject(p spec.Policy, agent *policyfile.Agent) check.Subject {
	s := check.Subject{Policy: p, APMs: agent.APMs, Strategies: agent.Strategies, AgentPace: agent.Pace, AgentGiven: agent.Given}
	s.Targets, s.PluginDirError = agent.Targets, agent.PluginDirError
	var err error
	s.Spec, s.SpecKeys.Warnings, err = spec.Parse(p.Config)
	s.SpecKeys.Mistakes = spec.Causes(err)
	s.Connection, s.ConnectionKeys.Warnings, err = spec.ParseConnectionFor(agent.Connection(p.Target), spec.NamesGroup(p.Config))
	s.Spec, s.ConnectionKeys.Mistakes = s.Spec.Under(s.Connection), spec.Causes(err)
	if _, declared := agent.Targets[p.Target]; agent.Given && !declared {
		s.ConnectionKeys.Mistakes = append(s.ConnectionKeys.Mistakes,
			fmt.Errorf("the agent's config has no target %[1]q; add target %[1]q { driver = %[2]q }", p.Target, spec.Driver))
	}
	return s
}

func findRivals(all []check.Subject) {
	live := func(s *check.Subject) bool { return s.Enabled && s.Spec.Pool != "" && !s.Spec.DryRun }
	for i := range all {
		for j := range all {
			if a, b := &all[i], &all[j]; i != j && live(a) && live(b) && a.Target == b.Target && a.Spec.Owner() == b.Spec.Owner() && len(a.Spec.Diff(b.Spec)) > 0 {
				a.Rivals = append(a.Rivals, fmt.Sprintf("%q in %s", b.Name, b.File))
			}
		}
	}
}

func choose(all []check.Subject, opts options) ([]check.Subject, error) {
	names := lo.Map(all, func(s check.Subject, _ int) string { return s.Name })
	if opts.policy != "" {
		all = slices.DeleteFunc(all, func(s check.Subject) bool { return s.Name != opts.policy })
	}
	switch {
	case len(all) == 0:
		return nil, fmt.Errorf("no policy is named %q; there is %s", opts.policy, strings.Join(names, ", "))
	case len(all) > 1 && opts.count != nil:
		return nil, fmt.Errorf("-count is for one policy; name its file, or choose among %s with -policy", strings.Join(names, ", "))
	}
	return all, nil
}
