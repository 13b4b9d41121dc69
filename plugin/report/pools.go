package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
	"aws-ec2/zones"
)

// Pool is a pool as its instances' tags alone show it.
type Pool struct {
	Name   string `json:"pool"`
	Region string `json:"region"`
	// Size counts the live instances. Zones and Markets divide that.
	Size     int            `json:"size"`
	Zones    map[string]int `json:"zones"`
	Markets  map[string]int `json:"capacity_types"`
	Warnings []string       `json:"warnings"`
}

// signs are what an instance's tags and state can tell of trouble.
var signs = []struct {
	text  string
	shows func(i cloud.Instance, now time.Time) bool
}{
	{"stopped", func(i cloud.Instance, _ time.Time) bool { return i.State.Halted() }},
	{"never seen to join", func(i cloud.Instance, now time.Time) bool {
		return i.State == cloud.Running && i.Group == "" && i.Tags.Get(cloud.TagNode) == "" && now.Sub(i.Launched) > roster.SettleTime
	}},
	{"owned by an Auto Scaling group", func(i cloud.Instance, _ time.Time) bool { return !i.State.Gone() && i.Group != "" }},
	{"waiting to be retired", func(i cloud.Instance, _ time.Time) bool {
		_, retired := i.Tags.Lookup(cloud.TagRetire)
		return retired && !i.State.Gone()
	}},
	{"kept for data or by protection", func(i cloud.Instance, _ time.Time) bool {
		return !i.State.Gone() && i.Tags.Get(cloud.TagProtectedBy) != ""
	}},
	{"died at launch", func(i cloud.Instance, _ time.Time) bool { return i.Death != nil }},
	{"terminated as a successor that never joined", func(i cloud.Instance, _ time.Time) bool {
		return i.State.Gone() && i.Death == nil && i.Tags.Get(cloud.TagReplaces) != "" && i.Tags.Get(cloud.TagNode) == ""
	}},
}

// NewPools describes a region's pools, from all instances that have a pool's tag. The servers may not be known.
func NewPools(region string, instances []cloud.Instance, servers nomad.Servers, now time.Time) []Pool {
	byPool := lo.GroupBy(instances, func(i cloud.Instance) string { return i.Tags.Get(cloud.TagPool) })
	return each(slices.Sorted(maps.Keys(byPool)), func(name string) Pool {
		others, own := lo.FilterReject(byPool[name], func(i cloud.Instance, _ int) bool {
			mark := i.Tags.Get(cloud.TagCluster)
			return mark != "" && servers.Known() && !servers.Made(mark)
		})
		live := lo.Filter(own, func(i cloud.Instance, _ int) bool { return !i.State.Gone() && i.Group == "" })
		p := Pool{
			Name: name, Region: region, Size: len(live), Warnings: []string{},
			Zones: lo.CountValuesBy(live, func(i cloud.Instance) string { return i.Zone }), Markets: lo.CountValuesBy(live, func(i cloud.Instance) string { return string(i.Market) }),
		}
		for _, sign := range signs {
			if ids := lo.FilterMap(own, func(i cloud.Instance, _ int) (string, bool) { return i.ID, sign.shows(i, now) }); len(ids) > 0 {
				p.Warnings = append(p.Warnings, sign.text+": "+words.List(ids, ", "))
			}
		}
		p.Warnings = append(p.Warnings, warnOfClusters(live, others, servers)...)
		if order := zones.Tally(p.Zones).EmptiestFirst(lo.Keys(p.Zones)); len(order) > 0 && zones.Tally(p.Zones).MoveEvens(order[len(order)-1], order[0]) {
			p.Warnings = append(p.Warnings, "its zones are uneven")
		}
		if sources := lo.UniqMap(live, func(i cloud.Instance, _ int) cloud.Source { return i.Source }); len(sources) > 1 {
			p.Warnings = append(p.Warnings, fmt.Sprintf("its instances are from %d templates or versions", len(sources)))
		}
		return p
	})
}

func warnOfClusters(live, others []cloud.Instance, servers nomad.Servers) []string {
	if ids := lo.FilterMap(others, func(i cloud.Instance, _ int) (string, bool) { return i.ID, !i.State.Gone() }); len(ids) > 0 {
		return []string{"owned by another cluster, and not counted: " + words.List(ids, ", ")}
	}
	marks := lo.Compact(lo.Map(live, func(i cloud.Instance, _ int) string { return i.Tags.Get(cloud.TagCluster) }))
	first := nomad.Servers{Current: strings.Fields(lo.FirstOrEmpty(marks))}
	if !servers.Known() && !lo.EveryBy(marks, first.Made) {
		return []string{"its instances belong to more than one cluster, and Nomad cannot be asked which are this one's"}
	}
	return nil
}

// PoolsText returns pools as a person reads them.
func PoolsText(pools []Pool, regions []string, style Style) string {
	out := page{Style: style}
	if len(pools) == 0 {
		out.prose(plain, "", fmt.Sprintf("No instance in %s has the tag %s.", strings.Join(regions, " or "), cloud.TagPool))
		return out.text()
	}
	counts := func(by map[string]int, prefix string) string {
		return strings.Join(each(slices.Sorted(maps.Keys(by)), func(key string) string { return fmt.Sprintf("%s:%d", strings.TrimPrefix(key, prefix), by[key]) }), " ")
	}
	out.table(append([]row{{ink: strong, cells: []string{"Pool", "Region", "Size", "Zones", "Markets"}}}, each(pools, func(p Pool) row {
		return row{
			ink:   lo.Ternary(len(p.Warnings) > 0, caution, plain),
			cells: []string{p.Name, p.Region, strconv.Itoa(p.Size), counts(p.Zones, p.Region), counts(p.Markets, "")}, notes: p.Warnings,
		}
	})...))
	return out.text()
}

// PoolsJSON returns pools as one document.
func PoolsJSON(pools []Pool) (string, error) {
	return encode(struct {
		FormatVersion int    `json:"format_version"`
		Pools         []Pool `json:"pools"`
	}{formatVersion, append([]Pool{}, pools...)})
}
