package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/plugin"
	"aws-ec2/plugin/policyfile"
	"aws-ec2/plugin/report"
	"aws-ec2/plugin/spec"
)

const serversWait = 2 * time.Second

// listPools is the pools command. It reads the region of each of the agent's target blocks.
func (p Program) listPools(ctx context.Context, opts options) int {
	agent, err := policyfile.LoadAgent(opts.configs)
	if err != nil {
		return p.fail(err)
	}
	labels := slices.Sorted(maps.Keys(lo.PickBy(agent.Targets, func(_ string, t spec.Plugin) bool { return t.Driver == spec.Driver })))
	if len(labels) == 0 && agent.Given {
		return p.fail(fmt.Errorf("the agent's config has no target block with driver = %q", spec.Driver))
	}
	var pools []report.Pool
	var regions []string
	var failures []error
	seen := map[spec.AWS]bool{}
	for _, label := range lo.Ternary(agent.Given, labels, []string{spec.Driver}) {
		connection, _, err := spec.ParseConnectionFor(agent.Connection(label), true)
		if err == nil && !seen[connection.AWS] {
			seen[connection.AWS] = true
			var region string
			var found []report.Pool
			region, found, err = poolsAt(ctx, connection)
			pools, regions = append(pools, found...), append(regions, region)
		}
		failures = append(failures, err)
	}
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
