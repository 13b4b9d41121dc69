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

// suggestedFamilies is how many instance families are suggested for a pattern that has no match.
const suggestedFamilies = 3

// LeftOut is the instance types that a pattern fits, and that one rule leaves out.
type LeftOut struct {
	// Why completes the words "left out, since".
	Why   string
	Types []string
}

// LeftOut returns the types that any of the policy's patterns fits, and that are no match, in the order of the rules.
func (t Terms) LeftOut() []LeftOut { return t.leftOutOf(t.Spec.Patterns()) }

func (t Terms) leftOutOf(patterns []string) (all []LeftOut) {
	byRule := map[*rule][]string{}
	for _, name := range slices.Sorted(maps.Keys(t.Catalog.Types)) {
		if anyFits(patterns, name) {
			objection := t.firstObjection(t.Catalog.Types[name])
			byRule[objection] = append(byRule[objection], name)
		}
	}
	for i := range rules {
		types := byRule[&rules[i]]
		if len(types) > 0 {
			all = append(all, LeftOut{Why: rules[i].why(t), Types: types})
		}
	}
	return all
}

// Mistakes returns a message for each pattern that fits none of the matches. The message says why not.
func (t Terms) Mistakes(matches []string) (mistakes []string) {
	for _, pattern := range t.Spec.Patterns() {
		if slices.ContainsFunc(matches, func(name string) bool { return fits(pattern, name) }) {
			continue
		}
		var reasons []string
		for _, leftOut := range t.leftOutOf([]string{pattern}) {
			reasons = append(reasons, leftOut.text())
		}
		if len(matches) > 0 || len(reasons) == 0 {
			nearest := words.List(t.nearestFamilies(pattern), ", ")
			reasons = append(reasons, "the nearest families that would do are "+nearest)
		}
		mistake := fmt.Sprintf("aws_instance_types: %q matches no type; %s", pattern, strings.Join(reasons, "; "))
		mistakes = append(mistakes, mistake)
	}
	return mistakes
}

func (l LeftOut) text() string {
	verb := "are"
	if len(l.Types) == 1 {
		verb = "is"
	}
	return fmt.Sprintf("%s %s left out, since %s", words.Plural(len(l.Types), "type"), verb, l.Why)
}

// nearestFamilies returns the instance families whose names are most like a pattern. It considers only the families
// that would have a match if a pattern spelled them out.
func (t Terms) nearestFamilies(pattern string) []string {
	byFamily := lo.GroupBy(lo.Values(t.Catalog.Types), func(it cloud.InstanceType) string {
		return cloud.FamilyOf(it.Name)
	})
	families := lo.Filter(lo.Keys(byFamily), func(family string, _ int) bool {
		spelledOut := t
		spelledOut.Spec.Types = []string{family + ".*"}
		return slices.ContainsFunc(byFamily[family], func(it cloud.InstanceType) bool {
			return spelledOut.firstObjection(it) == nil
		})
	})

	meant := strings.ReplaceAll(cloud.FamilyOf(pattern), "*", "")
	likeness := func(family string) float64 {
		return levenshtein.Match(meant, family, levenshtein.NewParams().BonusThreshold(0))
	}
	slices.SortFunc(families, func(a, b string) int {
		// Among equally near families, the later name is usually the newer generation.
		return cmp.Or(cmp.Compare(likeness(b), likeness(a)), cmp.Compare(b, a))
	})
	return lo.Slice(families, 0, suggestedFamilies)
}
