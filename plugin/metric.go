package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad-autoscaler/plugins/apm"
	"github.com/hashicorp/nomad-autoscaler/plugins/base"
	"github.com/hashicorp/nomad-autoscaler/sdk"
	"github.com/samber/lo"

	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
	"aws-ec2/words"
)

// queryTimeout bounds a whole query.
const queryTimeout = 4800 * time.Millisecond

// Metric implements the agent's APM interface. It reads neither Nomad nor EC2, and asks the
// target that the same agent started, which has the policy and knows what it has launched.
type Metric struct{ region atomic.Pointer[string] }

var _ apm.APM = (*Metric)(nil)

// PluginInfo names the plugin to the agent.
func (*Metric) PluginInfo() (*base.PluginInfo, error) {
	return &base.PluginInfo{Name: spec.Driver, PluginType: sdk.PluginTypeAPM}, nil
}

// SetConfig takes the keys of a target block, of which only aws_region matters.
func (m *Metric) SetConfig(config map[string]string) error {
	connection, _, err := spec.ParseConnection(config)
	if err == nil {
		m.region.Store(&connection.AWS.Region)
	}
	return err
}

// Query answers needed_nodes/<pool> with the count that is needed now, whatever the time range.
func (m *Metric) Query(query string, _ sdk.TimeRange) (sdk.TimestampedMetrics, error) {
	count, err := m.needed(query, time.Now().Add(queryTimeout))
	if err != nil {
		return nil, defused(err)
	}
	return sdk.TimestampedMetrics{{Timestamp: time.Now(), Value: float64(count)}}, nil
}

// QueryMultiple is Query, as one series.
func (m *Metric) QueryMultiple(query string, span sdk.TimeRange) ([]sdk.TimestampedMetrics, error) {
	series, err := m.Query(query, span)
	if err != nil {
		return nil, err
	}
	return []sdk.TimestampedMetrics{series}, nil
}

func (m *Metric) needed(query string, deadline time.Time) (count int, err error) {
	all := poolsIn(folderPrefix() + "*")
	chosen, err := choose(all, query, lo.FromPtr(m.region.Load()))
	if err != nil {
		return 0, err
	}
	if err := call(chosen.socket, deadline, "Needed", chosen.Served, &count); err != nil {
		return 0, fmt.Errorf("the count that pool %q needs is not known: %w", chosen.Pool, err)
	}
	return count, nil
}

// choose returns the pool that a query is about. It prefers a policy that scales to a dry run.
// Among several copies of a target, it prefers the copy that the agent called last.
func choose(all []Running, query, region string) (Running, error) {
	if region != "" {
		all = lo.Filter(all, func(r Running, _ int) bool { return r.Region == region })
	}
	name, err := spec.ParseQuery(query)
	if err != nil {
		return Running{}, fmt.Errorf("%w; %s", err, queriesOf(all, region))
	}
	serving := lo.Filter(all, func(r Running, _ int) bool { return r.Pool == name })
	if len(serving) == 0 {
		return Running{}, fmt.Errorf("no policy of this agent has aws_pool_name = %q, or such a group; %s",
			name, queriesOf(all, region))
	}

	regions := lo.UniqMap(serving, func(r Running, _ int) string { return r.Region })
	slices.Sort(regions)
	if len(regions) > 1 {
		const fix = "write an apm block for each, with aws_region in its config"
		return Running{}, fmt.Errorf("there is a pool %q in %s; %s", name, strings.Join(regions, " and in "), fix)
	}
	hasGroup := slices.ContainsFunc(serving, func(r Running) bool { return !r.DryRun && r.Group })
	hasOwn := slices.ContainsFunc(serving, func(r Running) bool { return !r.DryRun && !r.Group })
	if hasGroup && hasOwn {
		return Running{}, fmt.Errorf("both a pool and a group are named %q; give the pool another aws_pool_name", name)
	}
	return slices.MinFunc(serving, func(a, b Running) int {
		return cmp.Or(roster.TrueFirst(!a.DryRun, !b.DryRun), b.LastStatus.Compare(a.LastStatus))
	}), nil
}

// queriesOf names the queries that would work, for an error message.
func queriesOf(all []Running, region string) string {
	where := lo.Ternary(region == "", "", " in "+region)
	if len(all) == 0 {
		return fmt.Sprintf("no %s target of this agent has a pool%s, so there is nothing to query", spec.Driver, where)
	}
	queries := lo.UniqMap(all, func(s Running, _ int) string { return fmt.Sprintf("%q", spec.Query(s.Pool)) })
	return fmt.Sprintf("the queries%s are %s", where, words.List(slices.Sorted(slices.Values(queries)), ", "))
}
