package fakeec2

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

const (
	maxFilterValues = 200
	maxFilterLength = 255
	minPage         = 5
	maxPage         = 1000
)

// paging holds the listings that are under way.
type paging struct {
	pageSize   int
	emptyPages bool
	cursors    map[string]cursor
}

type cursor struct {
	rest []markup
	// stalled is true when the last page was empty.
	stalled bool
}

// SetPaging cuts paged listings into pages of at most size items, or lifts that
// limit if size is 0. With emptyPages, an empty page comes before each other one.
func (s *Server) SetPaging(size int, emptyPages bool) {
	defer s.lock()()
	s.pageSize, s.emptyPages = size, emptyPages
}

// listing describes one Describe call over resources of type T.
type listing[T any] struct {
	set   string
	items []T
	// filters gives, for each filter's name, a resource's values.
	filters map[string]func(T) []string
	// tags is nil if the call has no tag filters.
	tags   func(T) map[string]string
	render func(T) markup
}

// reply filters, shuffles and pages the listing.
func (l listing[T]) reply(s *Server, f form) (markup, *apiError) {
	if f.dryRun() {
		return "", errDryRun
	}
	token := f.get("NextToken")
	if token != "" {
		c, ok := s.cursors[token]
		if !ok {
			return "", fail("InvalidPaginationToken", "The pagination token is not valid.")
		}
		return s.page(l.set, c, f), nil
	}
	size := f.number("MaxResults")
	if size != 0 && (size < minPage || size > maxPage) {
		return "", fail("InvalidParameterValue", "Value (%d) for parameter maxResults is invalid.", size)
	}
	tests, err := l.parseFilters(f)
	if err != nil {
		return "", err
	}
	var rows []markup
	for _, item := range l.items {
		if lo.EveryBy(tests, func(passes func(T) bool) bool { return passes(item) }) {
			rows = append(rows, l.render(item))
		}
	}
	s.random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	return s.page(l.set, cursor{rest: rows}, f), nil
}

func (s *Server) page(name string, c cursor, f form) markup {
	size := min(len(c.rest), cmp.Or(f.number("MaxResults"), len(c.rest)), cmp.Or(s.pageSize, len(c.rest)))
	stall := s.emptyPages && !c.stalled
	if stall {
		size = 0
	}
	body := set(name, c.rest[:size], func(row markup) markup { return row })
	if !stall && size == len(c.rest) {
		return body
	}
	token := s.newID("page")
	s.cursors[token] = cursor{rest: c.rest[size:], stalled: stall}
	return body + field("nextToken", token)
}

func (l listing[T]) parseFilters(f form) ([]func(T) bool, *apiError) {
	var tests []func(T) bool
	total := 0
	for _, filter := range f.structs("Filter") {
		values := l.attribute(filter.get("Name"))
		patterns := filter.strings("Value")
		if values == nil {
			return nil, fail("InvalidParameterValue", "The filter '%s' is invalid", filter.get("Name"))
		}
		total += len(patterns)
		tooLong := slices.ContainsFunc(patterns, func(p string) bool { return len(p) > maxFilterLength })
		if total > maxFilterValues || tooLong {
			return nil, fail("FilterLimitExceeded", "The request has too many filter values, or one that is too long.")
		}
		pattern := wildcards(patterns)
		tests = append(tests, func(item T) bool { return slices.ContainsFunc(values(item), pattern.MatchString) })
	}
	return tests, nil
}

// attribute returns what reads a resource's values for a filter, or nil if the call has no such filter.
func (l listing[T]) attribute(name string) func(T) []string {
	if name == "tag-key" && l.tags != nil {
		return func(item T) []string { return slices.Collect(maps.Keys(l.tags(item))) }
	}
	key, isTag := strings.CutPrefix(name, "tag:")
	if !isTag || l.tags == nil {
		return l.filters[name]
	}
	return func(item T) []string {
		if value, ok := l.tags(item)[key]; ok {
			return []string{value}
		}
		return nil
	}
}

var patternToken = regexp.MustCompile(`(?s)\\.|.`)

// wildcards matches any of the patterns. In them * stands for any text, ? for
// at most one character, and \ escapes.
func wildcards(patterns []string) *regexp.Regexp {
	choices := make([]string, len(patterns))
	for i, pattern := range patterns {
		choices[i] = patternToken.ReplaceAllStringFunc(pattern, func(token string) string {
			if token == "*" || token == "?" {
				return "." + token
			}
			return regexp.QuoteMeta(strings.TrimPrefix(token, `\`))
		})
	}
	return regexp.MustCompile(`(?s)^(?:` + strings.Join(choices, "|") + `)$`)
}
