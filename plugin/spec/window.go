package spec

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/cronexpr"
	"github.com/samber/lo"
)

// cron reads five fields, as the agent's schedule does.
func cron(value string) (string, error) {
	const example = `write minute, hour, day, month and weekday in UTC, such as "0 2 * * SAT"`
	fields := strings.Fields(value)
	if len(fields) != 5 {
		return "", fmt.Errorf("not five fields; %s", example)
	}
	if r := misread(fields); r != "" {
		return "", fmt.Errorf(`the range %s wraps around, or ends on Sunday; write it as a list, such as "22,23,0,1" or "SAT,SUN"`, r)
	}
	value = strings.Join(fields, " ")
	expr, err := cronexpr.Parse(value)
	if err != nil {
		return "", fmt.Errorf("not a cron expression; %s", example)
	}
	if expr.Next(time.Unix(0, 0).UTC()).IsZero() {
		return "", fmt.Errorf("that time never comes; %s", example)
	}
	return value, nil
}

func windowLength(value string) (time.Duration, error) {
	length, err := duration(value)
	if err == nil && length < time.Minute {
		return 0, errors.New(`too short; write "1m" or more, or set max_surge = "0" to pause replacements`)
	}
	return length, err
}

// maxJoined bounds how many windows that overlap are read as one.
const maxJoined = 200

// WindowAt returns the window that is open at an instant, or else the next. It is zero for a policy without windows.
func (s Spec) WindowAt(now time.Time) (opens, closes time.Time) {
	if s.Window == "" {
		return opens, closes
	}
	// An Expression changes as it is used, so none is kept.
	starts := cronexpr.MustParse(s.Window)
	opens = starts.Next(now.UTC().Add(-s.WindowLength))
	last := opens
	for range maxJoined {
		next := starts.Next(last)
		if next.IsZero() || next.After(last.Add(s.WindowLength)) {
			break
		}
		last = next
	}
	return opens, last.Add(s.WindowLength)
}

var (
	cronRange = regexp.MustCompile(`(\w+)-(\w+)`)
	cronNames = strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec sun mon tue wed thu fri sat")
)

// misread returns a range that cronexpr would drop, cut short or panic on: one that wraps, or one of weekdays that ends on Sunday.
func misread(fields []string) string {
	number := func(text string) int {
		if i := slices.IndexFunc(cronNames, func(name string) bool { return strings.HasPrefix(strings.ToLower(text), name) }); i >= 0 {
			return lo.Ternary(i < 12, i+1, i-12)
		}
		n, _ := strconv.Atoi(text)
		return n
	}
	for i, field := range fields {
		for _, r := range cronRange.FindAllStringSubmatch(field, -1) {
			if from, to := number(r[1]), number(r[2]); to < from || i == 4 && to%7 == 0 {
				return r[0]
			}
		}
	}
	return ""
}
