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
	matchedFamilies := map[string]bool{}
	var lines []string
	for _, z := range m.Zones {
		for _, name := range z.Types {
			matchedFamilies[cloud.FamilyOf(name)] = true
		}
		count := words.Plural(len(z.Types), "matching type")
		lines = append(lines, fmt.Sprintf("%s sells %s%s", z.Zone, count, named(z.Types, nil, style)))
	}
	for _, l := range m.LeftOut {
		count := words.Plural(len(l.Types), "type")
		names := named(l.Types, matchedFamilies, style)
		lines = append(lines, fmt.Sprintf("left out, since %s: %s%s", l.Why, count, names))
	}
	return lines
}

// named lists types in brackets. A long list gives only the types' families.
// Of the families in partial, it says that the list has only a part.
func named(types []string, partial map[string]bool, style Style) string {
	if len(types) == 0 {
		return ""
	}
	names := types
	if len(types) > maxNamed && !style.Verbose {
		families := lo.Uniq(each(types, cloud.FamilyOf))
		slices.Sort(families)
		names = each(families, func(family string) string {
			return lo.Ternary(partial[family], "part of "+family, family)
		})
	}
	return " (" + strings.Join(style.few(names, maxNamed), ", ") + ")"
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
