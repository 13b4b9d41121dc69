// Package words writes counts, lists and instants the same way in every message. The packages under plugin and
// scaleutils share it, so it imports no other package of this module.
package words

import (
	"fmt"
	"strings"
	"time"
)

// maxListed is the most items that one message names.
const maxListed = 10

// Plural returns "1 thing" or "2 things".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// List joins the first few items, and counts the rest.
func List(items []string, separator string) string {
	if len(items) <= maxListed {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:maxListed], separator), separator, len(items)-maxListed)
}

// Clock writes an instant. Messages name instants and never ages, so that a plan
// reads the same for as long as nothing happens.
func Clock(t time.Time) string { return t.UTC().Format(time.RFC3339) }
