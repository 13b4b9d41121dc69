package spec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/go-multierror"
	"github.com/hashicorp/nomad/api"
)

const (
	// maxCauses is how many causes the text of a combined error lists.
	maxCauses = 10
	// maxShown is how many characters of a key or value a message repeats.
	maxShown = 120
	// minLikeness is how alike, from 0 to 1, a key must be to be suggested.
	minLikeness = 0.5
)

// Combine returns one error, on one line, that lists the first ten of errs and
// counts the rest. It skips nil errors, and returns nil if none is left.
func Combine(errs []error) error {
	return multierror.Append(&multierror.Error{ErrorFormat: oneLine}, errs...).ErrorOrNil()
}

// Causes returns all the errors that Combine made err from.
func Causes(err error) []error {
	if combined, ok := errors.AsType[*multierror.Error](err); ok {
		return combined.Errors
	}
	if err == nil {
		return nil
	}
	return []error{err}
}

func oneLine(errs []error) string {
	flatten := strings.NewReplacer("\r\n", " ", "\n", " ", "\r", " ")
	if len(errs) == 1 {
		return flatten.Replace(errs[0].Error())
	}
	var line strings.Builder
	fmt.Fprintf(&line, "%d errors:", len(errs))
	for i, err := range errs[:min(len(errs), maxCauses)] {
		fmt.Fprintf(&line, " (%d) %s", i+1, flatten.Replace(err.Error()))
	}
	if len(errs) > maxCauses {
		fmt.Fprintf(&line, " (and %d more)", len(errs)-maxCauses)
	}
	return line.String()
}

// unknownKey explains a key that the table lacks. It leaves the value out, because
// the key may be a misspelt secret.
func unknownKey(name string, table []key) error {
	connection := Connection{Nomad: api.Config{TLSConfig: &api.TLSConfig{}}}
	switch {
	case slices.Contains([]string{"max", "max_count", "max_size", "max_nodes"}, strings.ToLower(name)):
		return fmt.Errorf("unknown key %s; the upper bound is the agent's, so set max in the scaling block",
			quote(name))
	case has(new(Spec).keys(), name):
		return fmt.Errorf("%s does not belong in the agent's config; move it to the policy's target block", name)
	case has(connection.keys(), name):
		return fmt.Errorf("%s does not belong in a policy; move it to the target block of the agent's config", name)
	}
	nearest := nearestKey(name, table)
	if nearest != "" {
		return fmt.Errorf("unknown key %s; did you mean %q?", quote(name), nearest)
	}
	return fmt.Errorf("unknown key %s; remove it, or look up the keys in docs/keys.md", quote(name))
}

// nearestKey returns the key of table that is most like name, or "".
func nearestKey(name string, table []key) string {
	name = strings.ToLower(shorten(name))
	nearest, best := "", minLikeness
	for _, k := range table {
		// The second comparison finds a key whose first word was left out.
		_, rest, _ := strings.Cut(k.name, "_")
		likeness := max(levenshtein.Similarity(name, k.name, nil), levenshtein.Similarity(name, rest, nil))
		if likeness > best {
			nearest, best = k.name, likeness
		}
	}
	return nearest
}

// quote makes the operator's text safe and short enough for a message.
func quote(value string) string { return strconv.Quote(shorten(value)) }

func shorten(value string) string {
	short := fmt.Sprintf("%.*s", maxShown, value)
	if short != value {
		return short + "..."
	}
	return value
}
