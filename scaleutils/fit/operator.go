package fit

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/nomad/api"
)

// operator tests the two sides of a constraint.
type operator func(left, right value) bool

// comparison orders two values, or reports that they have no order. Nodes and
// devices each have their own. With exact set, only equality is asked about.
type comparison func(left, right string, exact bool) (order int, ok bool)

var orderings = map[string]func(order int) bool{
	"=":  func(order int) bool { return order == 0 },
	"!=": func(order int) bool { return order != 0 },
	"<":  func(order int) bool { return order < 0 },
	"<=": func(order int) bool { return order <= 0 },
	">":  func(order int) bool { return order > 0 },
	">=": func(order int) bool { return order >= 0 },
}

func isEquality(name string) bool { return name == "=" || name == "==" || name == "is" }

// operator returns the test that an operator's name stands for, or nil for a name that it does not know.
func (c *catalog) operator(name string, compare comparison) operator {
	ordered := func(name string) func(left, right string) bool {
		accepts := orderings[name]
		exact := name == "=" || name == "!="
		return func(left, right string) bool {
			order, ok := compare(left, right, exact)
			return ok && accepts(order)
		}
	}
	switch name {
	case "=", "==", "is":
		return bothSet(ordered("="))
	case "!=", "not":
		differ := ordered("!=")
		return func(left, right value) bool { return differ(left.text, right.text) }
	case "<", "<=", ">", ">=":
		return bothSet(ordered(name))
	case api.ConstraintAttributeIsSet:
		return func(left, _ value) bool { return left.set }
	case api.ConstraintAttributeIsNotSet:
		return func(left, _ value) bool { return !left.set }
	case api.ConstraintRegex, api.ConstraintVersion, api.ConstraintSemver,
		api.ConstraintSetContains, api.ConstraintSetContainsAll, api.ConstraintSetContainsAny:
		return bothSet(func(left, right string) bool { return c.matches(matcherID{name, right}, left) })
	}
	return nil
}

// bothSet returns an operator that fails if either side is not set.
func bothSet(holds func(left, right string) bool) operator {
	return func(left, right value) bool { return left.set && right.set && holds(left.text, right.text) }
}

// compareText orders two integers as integers, two other numbers as floats, and anything else as text.
func compareText(left, right string, exact bool) (int, bool) {
	if exact {
		return strings.Compare(left, right), true
	}
	if l, err := strconv.ParseInt(left, 10, 64); err == nil {
		if r, err := strconv.ParseInt(right, 10, 64); err == nil {
			return cmp.Compare(l, r), true
		}
	}
	if l, err := strconv.ParseFloat(left, 64); err == nil {
		if r, err := strconv.ParseFloat(right, 64); err == nil {
			return cmp.Compare(l, r), true
		}
	}
	return strings.Compare(left, right), true
}

type matcherID struct{ operator, pattern string }

// matcher is a parsed pattern. It caches its verdicts, because many nodes have the same value.
type matcher struct {
	test     func(string) bool
	verdicts map[string]bool
}

func (c *catalog) matches(id matcherID, text string) bool {
	m, ok := c.matchers[id]
	if !ok {
		m = matcher{test: parsePattern(id), verdicts: map[string]bool{}}
		c.matchers[id] = m
	}
	verdict, ok := m.verdicts[text]
	if !ok {
		verdict = m.test != nil && m.test(text)
		m.verdicts[text] = verdict
	}
	return verdict
}

// parsePattern returns nil for a pattern that cannot be parsed.
func parsePattern(id matcherID) func(string) bool {
	switch id.operator {
	case api.ConstraintRegex:
		re, err := regexp.Compile(id.pattern)
		if err != nil {
			return nil
		}
		return re.MatchString
	case api.ConstraintVersion:
		ranges, err := version.NewConstraint(id.pattern)
		if err != nil {
			return nil
		}
		return ofVersion(ranges.Check)
	case api.ConstraintSemver:
		return ofVersion(func(v *version.Version) bool { return inSemverRange(v, id.pattern) })
	case api.ConstraintSetContainsAny:
		return func(text string) bool {
			isListed := func(item string) bool { return slices.Contains(items(text), item) }
			return slices.ContainsFunc(items(id.pattern), isListed)
		}
	}
	// What is left is set_contains, and its other name set_contains_all.
	return func(text string) bool {
		isMissing := func(item string) bool { return !slices.Contains(items(text), item) }
		return !slices.ContainsFunc(items(id.pattern), isMissing)
	}
}

// ofVersion turns a test of a version into a test of text. Text that is no version fails.
func ofVersion(test func(*version.Version) bool) func(string) bool {
	return func(text string) bool {
		v, err := version.NewVersion(text)
		return err == nil && test(v)
	}
}

// inSemverRange differs from go-version's ranges in that a prerelease is simply
// an earlier version, and in having no "~>".
func inSemverRange(v *version.Version, pattern string) bool {
	for _, term := range items(pattern) {
		number := strings.TrimLeft(term, "<>=!")
		accepts := orderings[cmp.Or(strings.TrimSuffix(term, number), "=")]
		bound, err := version.NewSemver(strings.TrimSpace(number))
		if err != nil || accepts == nil || !accepts(v.Compare(bound)) {
			return false
		}
	}
	return true
}

// items splits a list at its commas, and trims each item.
func items(list string) []string {
	all := strings.Split(list, ",")
	for i := range all {
		all[i] = strings.TrimSpace(all[i])
	}
	return all
}
