package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/plugin"
	"aws-ec2/plugin/check"
	"aws-ec2/plugin/inquiry"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/pool"
	"aws-ec2/plugin/report"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
)

// Why the running plugin is not asked. Each completes "since ...".
var (
	errNotRunning   = errors.New("no plugin that this user runs on this machine serves the pool")
	errOtherPlace   = errors.New("the plugin that runs here has another region or Nomad address")
	errSeveral      = errors.New("several plugins serve a pool of that name, and no -config chooses one")
	errOlderRelease = errors.New("the running plugin is of an earlier release, until you restart the agent")
)

// ask puts a question to the running plugin if that can be reached, and otherwise reads AWS and Nomad itself.
func ask(ctx context.Context, opts options, s check.Subject, q inquiry.Question) (inquiry.Reply, error) {
	if err := s.KeyErrors(); err != nil {
		return inquiry.Reply{}, err
	}
	q.FollowsMetric = s.UsesMetric()
	q.Min = s.Min
	q.Max = s.Max
	if opts.direct {
		return askDirectly(ctx, s, q, "-direct was given")
	}

	running, err := findRunning(s)
	if err != nil && q.Topic == inquiry.History {
		return inquiry.Reply{}, fmt.Errorf("only the running plugin has a history, and %w; "+
			"run the command on the agent's host as the agent's user, or through nomad alloc exec", err)
	}
	if err != nil {
		return askDirectly(ctx, s, q, err.Error())
	}
	reply, err := running.Ask(ctx, q, s.Config)
	if err != nil && q.Topic != inquiry.Order {
		err = fmt.Errorf("asked the running plugin: %w", err)
	}
	return reply, err
}

// findRunning chooses the target that serves a policy's pool. It prefers one that is as much of a dry run
// as the policy is, and then the one that its agent called last.
func findRunning(s check.Subject) (plugin.Running, error) {
	named := lo.Filter(plugin.RunningPools(), func(r plugin.Running, _ int) bool {
		return r.Pool == s.Spec.Pool && r.Group == (s.Spec.ASG != "")
	})
	serving := lo.Filter(named, func(r plugin.Running, _ int) bool { return leadsTo(s.Connection, s.AgentGiven, r) })
	places := lo.UniqMap(serving, func(r plugin.Running, _ int) string { return r.Region + " " + r.NomadAddress })
	switch {
	case len(named) == 0:
		return plugin.Running{}, errNotRunning
	case len(serving) == 0:
		return plugin.Running{}, errOtherPlace
	case slices.ContainsFunc(serving, func(r plugin.Running) bool { return !r.TakesQuestions }):
		return plugin.Running{}, errOlderRelease
	case len(places) > 1:
		return plugin.Running{}, errSeveral
	}
	return slices.MinFunc(serving, func(a, b plugin.Running) int {
		return cmp.Or(
			roster.TrueFirst(a.DryRun == s.Spec.DryRun, b.DryRun == s.Spec.DryRun),
			b.LastStatus.Compare(a.LastStatus),
		)
	}), nil
}

// leadsTo reports whether a target is of the region and the cluster that the command was given, if it was given any.
// A target of an earlier release does not tell its cluster.
func leadsTo(c spec.Connection, configGiven bool, r plugin.Running) bool {
	region := cmp.Or(c.AWS.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), r.Region)
	clusterGiven := configGiven || os.Getenv("NOMAD_ADDR") != ""
	sameCluster := !clusterGiven || !r.TakesQuestions || c.Nomad.Address == r.NomadAddress
	return region == r.Region && sameCluster
}

// askDirectly reads AWS and Nomad. why completes "since ...", and says why the running plugin is not asked.
func askDirectly(ctx context.Context, s check.Subject, q inquiry.Question, why string) (inquiry.Reply, error) {
	link, err := plugin.Connect(ctx, s.Connection, plugin.Link{})
	if err != nil {
		return inquiry.Reply{}, err
	}
	preview := func(ctx context.Context, goal plan.Goal, steer func(int) int) (*roster.Snapshot, *plan.Plan, error) {
		return pool.PreviewSteered(ctx, link.Clients(), s.Spec, goal, steer)
	}
	reply, err := inquiry.Asked{Spec: s.Spec, Preview: preview}.Answer(ctx, q)
	if nomad.Forbidden(err) {
		err = fmt.Errorf("%w; set NOMAD_TOKEN, or pass the agent's config with -config", err)
	}
	reply.Entry.View = &report.View{
		Source:        report.Direct,
		Region:        link.EC2.Region(),
		DifferingKeys: []string{},
		Detail:        why,
	}
	return reply, err
}
