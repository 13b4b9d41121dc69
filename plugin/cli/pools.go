package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/policyfile"
	"aws-ec2/plugin/report"
	"aws-ec2/plugin/spec"
)

const serversWait = 2 * time.Second

// listPools is the pools command. It reads the region of each of the agent's target blocks,
// and has any running plugin speak for the pools that it serves.
func (p Program) listPools(ctx context.Context, opts options) int {
	agent, err := policyfile.LoadAgent(opts.configs)
	if err != nil {
		return p.fail(err)
	}
	labels := []string{spec.Driver}
	if agent.Given {
		ours := lo.PickBy(agent.Targets, func(_ string, t spec.Plugin) bool { return t.Driver == spec.Driver })
		labels = slices.Sorted(maps.Keys(ours))
	}
	if len(labels) == 0 {
		return p.fail(fmt.Errorf("the agent's config has no target block with driver = %q", spec.Driver))
	}

	var running, tagged []report.Pool
	var regions []string
	var failures []error
	seen := map[spec.AWS]bool{}
	for _, label := range labels {
		connection, _, err := spec.ParseConnectionFor(agent.Connection(label), true)
		if err != nil || seen[connection.AWS] {
			failures = append(failures, err)
			continue
		}
		seen[connection.AWS] = true
		if !opts.direct {
			running = append(running, runningPools(connection, agent.Given)...)
		}
		region, found, err := poolsAt(ctx, connection)
		regions = append(regions, region)
		tagged = append(tagged, found...)
		failures = append(failures, err)
	}

	pools := merged(running, tagged)
	// One region that cannot be read does not hide the others.
	if errors.Join(failures...) == nil || len(pools) > 0 {
		asText := func(pools []report.Pool, style report.Style) string {
			return report.PoolsText(pools, lo.Uniq(regions), style)
		}
		failures = append(failures, show(p.Stdout, opts, pools, report.PoolsJSON, asText))
	}
	if err := errors.Join(failures...); err != nil {
		return p.fail(err)
	}
	return exitOK
}

// runningPools returns those that a plugin on this machine scales. A plugin that gives no answer is left out.
func runningPools(connection spec.Connection, configGiven bool) []report.Pool {
	return lo.FilterMap(plugin.RunningPools(), func(r plugin.Running, _ int) (report.Pool, bool) {
		if r.DryRun || !leadsTo(connection, configGiven, r) {
			return report.Pool{}, false
		}
		overview, err := r.Overview()
		return overview, err == nil
	})
}

// merged lists each pool once, those in trouble first. A running pool keeps the warnings that its tags give.
func merged(running, tagged []report.Pool) []report.Pool {
	var pools []report.Pool
	for _, views := range lo.PartitionBy(slices.Concat(running, tagged), func(p report.Pool) [2]string {
		return [2]string{p.Region, p.Name}
	}) {
		pool := views[0]
		pool.Warnings = lo.Uniq(lo.FlatMap(views, func(p report.Pool, _ int) []string { return p.Warnings }))
		pools = append(pools, pool)
	}
	inTrouble := func(p report.Pool) bool { return len(p.Warnings) > 0 || p.Pause != nil }
	slices.SortFunc(pools, func(a, b report.Pool) int {
		return cmp.Or(
			roster.TrueFirst(inTrouble(a), inTrouble(b)),
			cmp.Compare(a.Region, b.Region),
			cmp.Compare(a.Name, b.Name),
		)
	})
	return pools
}

func poolsAt(ctx context.Context, connection spec.Connection) (region string, pools []report.Pool, err error) {
	ctx, cancel := context.WithTimeout(ctx, policyTimeout)
	defer cancel()
	link, err := plugin.Connect(ctx, connection, plugin.Link{})
	if err != nil {
		return "", nil, err
	}
	instances, err := link.EC2.AllPools(ctx)

	// Nomad only tells whose the instances are, so the list does without it.
	brief, cancel := context.WithTimeout(ctx, serversWait)
	defer cancel()
	servers, _ := link.Nomad.Servers(brief)
	return link.EC2.Region(), report.NewPools(link.EC2.Region(), instances, servers, time.Now()), err
}
