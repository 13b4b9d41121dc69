package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
	"aws-ec2/zones"
)

// Pool is a pool as the running plugin shows it, or else as its instances' tags do.
type Pool struct {
	Name   string `json:"pool"`
	Region string `json:"region"`
	// View is FromPlugin or Direct.
	View string `json:"view"`
	// Pause is nil unless the pool is paused.
	Pause *Pause `json:"pause"`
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
		unjoined := i.State == cloud.Running && i.Group == "" && i.Tags.Get(cloud.TagNode) == ""
		return unjoined && now.Sub(i.Launched) > roster.SettleTime
	}},
	{"owned by an Auto Scaling group", func(i cloud.Instance, _ time.Time) bool {
		return !i.State.Gone() && i.Group != ""
	}},
	{"waiting to be retired", func(i cloud.Instance, _ time.Time) bool {
		_, retired := i.Tags.Lookup(cloud.TagRetire)
		return retired && !i.State.Gone()
	}},
	{"kept for data or by protection", func(i cloud.Instance, _ time.Time) bool {
		return !i.State.Gone() && i.Tags.Get(cloud.TagProtectedBy) != ""
	}},
	{"died at launch", func(i cloud.Instance, _ time.Time) bool { return i.Death != nil }},
}

// failedSuccessors returns the successors that ended unjoined, and whose old instance is still there.
// A scale-in takes both of a pair, and may do so before the successor's node is on its tag.
func failedSuccessors(instances, live []cloud.Instance) []string {
	return lo.FilterMap(instances, func(i cloud.Instance, _ int) (string, bool) {
		endedUnjoined := i.State.Gone() && i.Death == nil && i.Tags.Get(cloud.TagNode) == ""
		isOld := func(old cloud.Instance) bool { return old.ID == i.Tags.Get(cloud.TagReplaces) }
		return i.ID, endedUnjoined && slices.ContainsFunc(live, isOld)
	})
}

// NewPools describes a region's pools, from all instances that have a pool's tag. The servers may not be known.
// It leaves out a pool whose instances have all ended, unless their end shows trouble.
func NewPools(region string, instances []cloud.Instance, servers nomad.Servers, now time.Time) []Pool {
	byPool := lo.GroupBy(instances, func(i cloud.Instance) string { return i.Tags.Get(cloud.TagPool) })
	var pools []Pool
	for _, name := range slices.Sorted(maps.Keys(byPool)) {
		p := poolOf(byPool[name], servers, now)
		p.Name = name
		p.Region = region
		if p.Size > 0 || len(p.Warnings) > 0 {
			pools = append(pools, p)
		}
	}
	return pools
}

func poolOf(instances []cloud.Instance, servers nomad.Servers, now time.Time) Pool {
	others, own := lo.FilterReject(instances, func(i cloud.Instance, _ int) bool {
		return servers.Known() && !servers.AcceptsMark(i.Tags.Get(cloud.TagCluster))
	})
	live := lo.Filter(own, func(i cloud.Instance, _ int) bool { return !i.State.Gone() && i.Group == "" })
	p := sizedBy(live)
	p.View = Direct

	orders := cloud.Orders{}.NewestAmong(own)
	p.Pause = pauseOf(orders, orders.PausedAt(now))

	for _, sign := range signs {
		ids := lo.FilterMap(own, func(i cloud.Instance, _ int) (string, bool) { return i.ID, sign.shows(i, now) })
		p.warnOf(sign.text, ids)
	}
	p.warnOf("terminated as a successor that never joined", failedSuccessors(own, live))
	p.Warnings = append(p.Warnings, warnOfClusters(live, others, servers)...)

	tally := zones.Tally(p.Zones)
	order := tally.EmptiestFirst(lo.Keys(p.Zones))
	if len(order) > 0 && tally.MoveEvens(order[len(order)-1], order[0]) {
		p.Warnings = append(p.Warnings, "its zones are uneven")
	}
	sources := lo.UniqMap(live, func(i cloud.Instance, _ int) cloud.Source { return i.Source })
	if len(sources) > 1 {
		p.Warnings = append(p.Warnings, fmt.Sprintf("its instances are from %d templates or versions", len(sources)))
	}
	return p
}

// sizedBy returns a pool with only its size, zones and markets. A group does not tell its members' market.
func sizedBy(live []cloud.Instance) Pool {
	markets := lo.CountValuesBy(live, func(i cloud.Instance) string { return string(i.Market) })
	delete(markets, "")
	return Pool{
		Size:     len(live),
		Zones:    lo.CountValuesBy(live, func(i cloud.Instance) string { return i.Zone }),
		Markets:  markets,
		Warnings: []string{},
	}
}

func (p *Pool) warnOf(trouble string, ids []string) {
	if len(ids) > 0 {
		p.Warnings = append(p.Warnings, trouble+": "+words.List(ids, ", "))
	}
}

// RunningPool describes a pool by what its running plugin last saw. Its warnings are what needs a person.
func RunningPool(name, region string, v PoolState) Pool {
	latest := cmp.Or(v.Latest, &plan.Plan{})
	p := sizedBy(lo.FilterMap(latest.Steps, func(s *plan.Step, _ int) (cloud.Instance, bool) {
		return s.Instance, s.Slot != nil
	}))
	p.Name = name
	p.Region = region
	p.View = FromPlugin
	p.Pause = pauseOf(v.Orders, v.Orders.PausedAt(v.Now))
	if v.Latest == nil {
		p.Warnings = append(p.Warnings, "the plugin cannot read the pool, so its size is not known")
	}
	if v.Clashing {
		p.Warnings = append(p.Warnings, Clash.Detail)
	}
	for _, note := range cmp.Or(v.Survey, latest).Attention() {
		p.Warnings = append(p.Warnings, note.Text())
	}
	return p
}

func warnOfClusters(live, others []cloud.Instance, servers nomad.Servers) []string {
	ids := lo.FilterMap(others, func(i cloud.Instance, _ int) (string, bool) { return i.ID, !i.State.Gone() })
	if len(ids) > 0 {
		return []string{"owned by another cluster, and not counted: " + words.List(ids, ", ")}
	}
	_, agreed := roster.ClusterByMarks(live)
	if !servers.Known() && !agreed {
		return []string{"its instances belong to more than one cluster, and Nomad cannot be asked which are this one's"}
	}
	return nil
}

// PoolsText returns pools as a person reads them.
func PoolsText(pools []Pool, regions []string, style Style) string {
	out := page{Style: style}
	if len(pools) == 0 {
		where := strings.Join(regions, " or ")
		out.prose(plain, "", fmt.Sprintf("No instance in %s has the tag %s.", where, cloud.TagPool))
		return out.text()
	}
	counts := func(by map[string]int, prefix string) string {
		parts := each(slices.Sorted(maps.Keys(by)), func(key string) string {
			return fmt.Sprintf("%s:%d", strings.TrimPrefix(key, prefix), by[key])
		})
		return strings.Join(parts, " ")
	}
	rows := []row{{ink: strong, cells: []string{"Pool", "Region", "Size", "Zones", "Markets", "View"}}}
	for _, p := range pools {
		notes := p.Warnings
		if p.Pause != nil {
			notes = append([]string{"paused " + p.Pause.text()}, notes...)
		}
		byZone := counts(p.Zones, p.Region)
		rows = append(rows, row{
			ink:   lo.Ternary(len(notes) > 0, caution, plain),
			cells: []string{p.Name, p.Region, strconv.Itoa(p.Size), byZone, counts(p.Markets, ""), p.View},
			notes: out.few(notes, maxNotes),
		})
	}
	out.table(rows)
	return out.text()
}

// PoolsJSON returns pools as one document.
func PoolsJSON(pools []Pool) (string, error) {
	return encode(struct {
		FormatVersion int    `json:"format_version"`
		Pools         []Pool `json:"pools"`
	}{formatVersion, append([]Pool{}, pools...)})
}
