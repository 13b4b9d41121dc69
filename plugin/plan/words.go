package plan

import (
	"fmt"
	"strings"
	"time"

	"aws-ec2/cloud"
)

// maxListed is the most items that one note names.
const maxListed = 10

// clock renders an instant. Notes name instants and never ages, so that a plan
// reads the same for as long as nothing happens.
func clock(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// list joins the first few items, and counts the rest.
func list(items []string, separator string) string {
	if len(items) <= maxListed {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:maxListed], separator), separator, len(items)-maxListed)
}

func ids(members []*Member) string {
	all := make([]string, len(members))
	for i, m := range members {
		all[i] = m.id()
	}
	return list(all, ", ")
}

// Text says what was refused, and gives EC2's code and message.
func (r Refusal) Text() string {
	scope := strings.Fields(strings.Join([]string{string(r.Scope.Market), r.Scope.Type, r.Scope.Zone, r.Scope.Subnet}, " "))
	if len(scope) == 0 {
		return r.Cause.Error()
	}
	return strings.Join(scope, " ") + ": " + r.Cause.Error()
}

func versionOf(t cloud.Template) string {
	return fmt.Sprintf("version %d of template %s", t.Version, t.Name)
}
