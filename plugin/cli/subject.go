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
		// A policy for aws-asg may be about to move to this plugin, unless the operator has policies for it already.
		chosen = lo.Filter(policies, func(p spec.Policy, _ int) bool { return spec.NamesGroup(p.Config) })
	}
	all := lo.Map(chosen, func(p spec.Policy, _ int) check.Subject { return newSubject(p, agent) })
	if len(all) == 0 {
		where := cmp.Or(opts.path, "the agent's policies")
		return nil, cmp.Or(unread, fmt.Errorf("%s: no scaling block has a target of the %s plugin", where, spec.Driver))
	}
	findConflicts(all)
	all, err = choose(all, opts)
	return all, errors.Join(unread, err)
}

// loadPolicies reads the policies at a path. Without a path it reads them wherever the agent finds its own.
func (p Program) loadPolicies(ctx context.Context, path string, agent *policyfile.Agent) ([]spec.Policy, error) {
	if path != "" {
		return policyfile.Load(path, p.Stdin)
	}
	inFolder, folderErr := loadFolder(agent)
	inJobs, jobsErr := p.loadJobs(ctx, agent)
	policies := slices.Concat(inFolder, inJobs)
	err := errors.Join(folderErr, jobsErr)
	if len(policies) == 0 && err == nil {
		return nil, errors.New("the agent's config leads to no policy; " +
			"if the agent is given -policy-dir, name that folder")
	}
	return policies, err
}

func loadFolder(agent *policyfile.Agent) ([]spec.Policy, error) {
	if agent.Folder == "" {
		return nil, nil
	}
	policies, err := policyfile.Load(agent.Folder, nil)
	if errors.Is(err, policyfile.ErrNoFiles) {
		return policies, nil
	}
	return policies, err
}

func (p Program) loadJobs(ctx context.Context, agent *policyfile.Agent) ([]spec.Policy, error) {
	if !agent.ReadsJobs {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, policyTimeout)
	defer cancel()
	policies, err := agent.LoadJobs(ctx)
	switch {
	case nomad.Forbidden(err):
		// The agent cannot read them either, and goes on with its files.
		fmt.Fprintln(p.Stderr, "Warning: policies in Nomad jobs are left out "+
			"where the token lacks list-scaling-policies or read-scaling-policy")
	case err != nil:
		return policies, fmt.Errorf("read the policies in Nomad jobs: %w", err)
	}
	return policies, nil
}

// ours reports whether a policy is for this plugin. The driver of the agent's target block decides that.
// If the agent's config has no such block, the policy's keys do.
func ours(p spec.Policy, agent *policyfile.Agent) bool {
	if block, declared := agent.Targets[p.Target]; declared {
		return block.Driver == spec.Driver
	}
	return p.Target == spec.Driver || spec.HasRequiredKey(p.Config)
}

func newSubject(p spec.Policy, agent *policyfile.Agent) check.Subject {
	s := check.Subject{
		Policy:         p,
		AgentGiven:     agent.Given,
		Targets:        agent.Targets,
		APMs:           agent.APMs,
		Strategies:     agent.Strategies,
		AgentPace:      agent.Pace,
		PluginDirError: agent.PluginDirError,
	}
	var err error
	s.Spec, s.SpecKeys.Warnings, err = spec.Parse(p.Config)
	s.SpecKeys.Errors = spec.Causes(err)

	block := agent.Connection(p.Target)
	s.Connection, s.ConnectionKeys.Warnings, err = spec.ParseConnectionFor(block, spec.NamesGroup(p.Config))
	s.ConnectionKeys.Errors = spec.Causes(err)
	s.Spec = s.Spec.WithAgentDefaults(s.Connection)
	if _, declared := agent.Targets[p.Target]; agent.Given && !declared {
		missing := fmt.Errorf("the agent's config has no target %[1]q; add target %[1]q { driver = %[2]q }",
			p.Target, spec.Driver)
		s.ConnectionKeys.Errors = append(s.ConnectionKeys.Errors, missing)
	}
	return s
}

// findConflicts tells each policy which others scale its pool with different keys.
func findConflicts(all []check.Subject) {
	scales := func(s check.Subject) bool { return s.Enabled && s.Spec.Pool != "" && !s.Spec.DryRun }
	for i, a := range all {
		for _, b := range all {
			samePool := a.Target == b.Target && a.Spec.Owner() == b.Spec.Owner()
			if samePool && scales(a) && scales(b) && len(a.Spec.Diff(b.Spec)) > 0 {
				all[i].ConflictingPolicies = append(all[i].ConflictingPolicies, fmt.Sprintf("%q in %s", b.Name, b.File))
			}
		}
	}
}

func choose(all []check.Subject, opts options) ([]check.Subject, error) {
	names := strings.Join(lo.Map(all, func(s check.Subject, _ int) string { return s.Name }), ", ")
	if opts.policy != "" {
		all = slices.DeleteFunc(all, func(s check.Subject) bool { return s.Name != opts.policy })
	}
	switch {
	case len(all) == 0:
		return nil, fmt.Errorf("no policy is named %q; there is %s", opts.policy, names)
	case len(all) > 1 && opts.count != nil:
		return nil, fmt.Errorf("-count is for one policy; name its file, or choose among %s with -policy", names)
	}
	return all, nil
}
