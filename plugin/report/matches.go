package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/match"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/words"
)

// maxNamed is how many types or families a line names, unless it is to be verbose.
const maxNamed = 8

// Matches are what a policy's patterns stand for.
type Matches struct {
	Zones   []ZoneMatches `json:"zones"`
	LeftOut []LeftOut     `json:"left_out"`
}

// ZoneMatches are the matches that one zone sells, the cheapest first.
type ZoneMatches struct {
	Zone  string   `json:"zone"`
	Types []string `json:"instance_types"`
}

// LeftOut are types that a pattern fits, and that are no match.
type LeftOut struct {
	Why   string   `json:"detail"`
	Types []string `json:"instance_types"`
}

// MatchesOf returns nil for a policy that simply names its types, and while EC2's list is not known.
func MatchesOf(menu placement.Menu) *Matches {
	terms := menu.Terms
	if len(terms.Catalog.Types) == 0 {
		return nil
	}
	return &Matches{
		Zones: each(terms.Zones, func(zone string) ZoneMatches {
			return ZoneMatches{Zone: zone, Types: terms.SoldIn(zone, menu.Matches)}
		}),
		LeftOut: each(terms.LeftOut(), func(l match.LeftOut) LeftOut { return LeftOut(l) }),
	}
}

// Lines returns a sentence for each zone, and one for each reason to leave types out.
func (m *Matches) Lines(style Style) []string {
	sold := each(m.Zones, func(z ZoneMatches) string {
		count := words.Plural(len(z.Types), "matching type")
		return fmt.Sprintf("%s sells %s%s", z.Zone, count, named(z.Types, style))
	})
	return append(sold, each(m.LeftOut, func(l LeftOut) string {
		return fmt.Sprintf("left out, since %s: %s%s", l.Why, words.Plural(len(l.Types), "type"), named(l.Types, style))
	})...)
}

// named lists types in brackets. A long list gives only the types' families.
func named(types []string, style Style) string {
	if len(types) == 0 {
		return ""
	}
	if len(types) > maxNamed && !style.Verbose {
		types = lo.Uniq(each(types, cloud.FamilyOf))
		slices.Sort(types)
	}
	return " (" + strings.Join(style.few(types, maxNamed), ", ") + ")"
}

func (m *Matches) write(out *page) {
	if m == nil {
		return
	}
	out.heading("Instance types")
	for _, line := range m.Lines(out.Style) {
		out.prose(plain, "  ", line)
	}
}

// Limit is how much of max_vcpus or max_hourly_cost a pool takes.
type Limit struct {
	Key  string  `json:"key"`
	Used float64 `json:"used"`
	Most float64 `json:"limit"`
}

func (l Limit) text() string {
	return fmt.Sprintf("It takes %.6g of %s, which is %g", l.Used, l.Key, l.Most)
}
