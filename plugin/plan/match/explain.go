package match

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/words"
)

// nearFamilies is how many are suggested for a pattern that fits no type.
const nearFamilies = 3

// LeftOut are types that a pattern fits, and that are no match for one reason.
type LeftOut struct {
	Why   string
	Types []string
}

// LeftOut returns those of all the policy's patterns.
func (t Terms) LeftOut() []LeftOut { return t.leftOutOf(t.Spec.Patterns()) }

func (t Terms) leftOutOf(patterns []string) (all []LeftOut) {
	byRule := map[*rule][]string{}
	for _, name := range slices.Sorted(maps.Keys(t.Catalog.Types)) {
		if covers(patterns, name) {
			objection := t.objection(t.Catalog.Types[name])
			byRule[objection] = append(byRule[objection], name)
		}
	}
	for i := range rules {
		if types := byRule[&rules[i]]; len(types) > 0 {
			all = append(all, LeftOut{Why: rules[i].why(t), Types: types})
		}
	}
	return all
}

// SoldIn returns those of the matches that a zone sells.
func (t Terms) SoldIn(zone string, matches []string) []string {
	return lo.Filter(matches, func(name string, _ int) bool { return t.selling(name)(zone) })
}

// Mistakes says, of each pattern that has none of the matches, why not.
func (t Terms) Mistakes(matches []string) (mistakes []string) {
	for _, pattern := range t.Spec.Patterns() {
		if slices.ContainsFunc(matches, func(name string) bool { return fits(pattern, name) }) {
			continue
		}
		reasons := lo.Map(t.leftOutOf([]string{pattern}), func(l LeftOut, _ int) string {
			return fmt.Sprintf("%s %s left out, since %s", words.Plural(len(l.Types), "type"), lo.Ternary(len(l.Types) == 1, "is", "are"), l.Why)
		})
		if len(matches) > 0 || len(reasons) == 0 {
			reasons = append(reasons, "the nearest families that would do are "+words.List(t.nearest(pattern), ", "))
		}
		mistakes = append(mistakes, fmt.Sprintf("aws_instance_types: %q matches no type; %s", pattern, strings.Join(reasons, "; ")))
	}
	return mistakes
}

// nearest returns the families most like a pattern that would have a match, if a pattern spelled them out.
func (t Terms) nearest(pattern string) []string {
	byFamily := lo.GroupBy(lo.Values(t.Catalog.Types), func(it cloud.InstanceType) string { return cloud.FamilyOf(it.Name) })
	families := lo.Filter(lo.Keys(byFamily), func(family string, _ int) bool {
		t.Spec.Types = []string{family + ".*"}
		return slices.ContainsFunc(byFamily[family], func(it cloud.InstanceType) bool { return t.objection(it) == nil })
	})
	meant := strings.ReplaceAll(cloud.FamilyOf(pattern), "*", "")
	likeness := func(family string) float64 {
		return levenshtein.Match(meant, family, levenshtein.NewParams().BonusThreshold(0))
	}
	slices.SortFunc(families, func(a, b string) int { return cmp.Or(cmp.Compare(likeness(b), likeness(a)), cmp.Compare(b, a)) })
	return lo.Slice(families, 0, nearFamilies)
}
