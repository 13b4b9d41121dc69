package spec

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	keyTypes         = "aws_instance_types"
	keyExcludedTypes = "aws_excluded_instance_types"
	keyVCPUs         = "aws_instance_vcpus"
	keyMemory        = "aws_instance_memory_gib"

	maxTypes, maxExcludedTypes = 50, 200
)

// IsPattern reports whether an item of a list of types stands for many.
func IsPattern(item string) bool { return strings.Contains(item, "*") }

// ByPattern reports whether the pool's types are matched against EC2's list, and not simply named.
func (s Spec) ByPattern() bool {
	return slices.ContainsFunc(s.Types, IsPattern) || len(s.ExcludedTypes) > 0 || s.VCPUs.Set() || s.MemoryGiB.Set()
}

// Patterns returns the names and patterns to match. A range alone stands for every type within it.
func (s Spec) Patterns() []string {
	if len(s.Types) == 0 {
		return []string{"*"}
	}
	return s.Types
}

// typeOrPattern is a name with its size, or anything that has an asterisk.
var typeOrPattern = regexp.MustCompile(`^([a-z][a-z0-9-]{0,31}\.[a-z0-9-]{1,32}|[a-z0-9.-]{0,32}\*[a-z0-9.*-]{0,32})$`)

func instanceTypes(limit int) func(string) ([]string, error) {
	return func(value string) ([]string, error) {
		const example = `"m7i.large,m6i.large", or with patterns like "m7*,c7i.*"`
		return list(strings.ToLower(value), limit, typeOrPattern, example)
	}
}

// Range is the numbers from Least to Most. The zero Range holds every number.
type Range struct{ Min, Max float64 }

// Set reports whether the range leaves any number out.
func (r Range) Set() bool { return r != Range{} }

// Holds reports whether a number is within the range.
func (r Range) Holds(n float64) bool { return !r.Set() || r.Min <= n && n <= r.Max }

var (
	rangeDashes = strings.NewReplacer("–", "-", "—", "-", "..", "-", "to", "-", "+", "-")
	rangeText   = regexp.MustCompile(`^\s*(\d{1,6}(?:\.\d+)?)?\s*(-)?\s*(\d{1,6}(?:\.\d+)?)?\s*$`)
)

// readRange reads "8", "2-16", or "8-" for no upper end.
func readRange(value string) (Range, bool) {
	parts := rangeText.FindStringSubmatch(rangeDashes.Replace(strings.ToLower(value)))
	if parts == nil {
		return Range{}, false
	}
	lower, dash, upper := parts[1], parts[2], parts[3]
	if lower == "" || (dash == "" && upper != "") {
		return Range{}, false
	}
	least, _ := strconv.ParseFloat(lower, 64)
	most, _ := strconv.ParseFloat(cmp.Or(upper, lower), 64)
	if dash != "" && upper == "" {
		most = math.Inf(1)
	}
	return Range{least, most}, most > 0 && least <= most
}

func vcpuRange(value string) (Range, error) {
	r, valid := readRange(value)
	if !valid || r.Min != math.Trunc(r.Min) || r.Max != math.Trunc(r.Max) {
		return Range{}, errors.New(`write a whole number such as "4", ` +
			`a range with the lower end first such as "2-16", or "8-" for at least 8`)
	}
	return r, nil
}

func memoryRange(value string) (Range, error) {
	r, valid := readRange(withoutGiB(value))
	if !valid {
		return Range{}, errors.New(`write a number of GiB such as "16", ` +
			`a range with the lower end first such as "8-64", or "8-" for at least 8`)
	}
	return r, nil
}

// typeMistakes returns the keys about instance types that cannot work together.
func typeMistakes(s Spec, config map[string]string) (mistakes []error) {
	hasVCPUs := isSet(config, keyVCPUs)
	hasMemory := isSet(config, keyMemory)
	if len(s.ExcludedTypes) > 0 && !isSet(config, keyTypes) && !hasVCPUs && !hasMemory {
		mistakes = append(mistakes, fmt.Errorf("%s = %s: there is nothing to exclude them from; set %s",
			keyExcludedTypes, quote(config[keyExcludedTypes]), keyTypes))
	}
	// A member that has lost its instance gets the cheapest match, so every match must hold its work.
	hasWildcard := slices.ContainsFunc(s.Patterns(), IsPattern) && s.ByPattern()
	if s.Stateful() && hasWildcard && (!hasVCPUs || !hasMemory) {
		mistakes = append(mistakes, fmt.Errorf("%s = %s: any match may become a member of a stateful pool; "+
			"set %s and %s to what a member needs", keyTypes, quote(config[keyTypes]), keyVCPUs, keyMemory))
	}
	return mistakes
}
