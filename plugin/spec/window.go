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

var windowCompanions = []companion{
	{keyWindow, keyWindowLength},
	{keyWindowLength, keyWindow},
	{keyWindowTimeZone, keyWindow},
}

// maxJoinedWindows bounds how many overlapping windows are read as one.
const maxJoinedWindows = 200

// WindowAt returns, in UTC, the window that is open at an instant, or else the next one.
// Both times are zero for a policy without windows.
func (s Spec) WindowAt(now time.Time) (opens, closes time.Time) {
	if s.Window == "" {
		return opens, closes
	}
	// An Expression changes as it is used, so each call parses its own. Parse has checked both values.
	starts := cronexpr.MustParse(s.Window)
	location := lo.Must(loadLocation(s.WindowTimeZone))

	opens = nextStart(starts, location, now.Add(-s.WindowLength))
	lastStart := opens
	for range maxJoinedWindows {
		next := nextStart(starts, location, lastStart)
		if next.IsZero() || next.After(lastStart.Add(s.WindowLength)) {
			break
		}
		lastStart = next
	}
	return opens, lastStart.Add(s.WindowLength)
}

// nextStart returns the first start of a window after an instant, or zero if there is none.
//
// cronexpr is given the wall clock, and not the location. Given a location, it drops a start in the
// hour that daylight saving time skips, and returns a start in the repeated hour twice.
func nextStart(starts *cronexpr.Expression, location *time.Location, after time.Time) time.Time {
	wall := wallClock(after, location)
	for {
		wall = starts.Next(wall)
		if wall.IsZero() {
			return wall
		}
		// While an hour repeats, the starts in the rest of that hour have already passed.
		start := firstInstant(wall, location)
		if start.After(after) {
			return start
		}
	}
}

// cron reads five fields, as the agent's schedule does.
func cron(value string) (string, error) {
	const example = `write minute, hour, day, month and weekday, such as "0 2 * * SAT"`
	fields := strings.Fields(value)
	if len(fields) != 5 {
		return "", fmt.Errorf("not five fields; %s", example)
	}
	unsupported := unsupportedRange(fields)
	if unsupported != "" {
		return "", fmt.Errorf("the range %s wraps around, or ends on Sunday; "+
			`write it as a list, such as "22,23,0,1" or "SAT,SUN"`, unsupported)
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

var (
	cronRange    = regexp.MustCompile(`(\w+)-(\w+)`)
	cronMonths   = strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")
	cronWeekdays = strings.Fields("sun mon tue wed thu fri sat")
)

// unsupportedRange returns a range that cronexpr would drop, cut short or panic on, or "".
// Those are the ranges that wrap around, and the ranges of weekdays that end on Sunday.
func unsupportedRange(fields []string) string {
	const weekdayField = 4
	for i, field := range fields {
		for _, match := range cronRange.FindAllStringSubmatch(field, -1) {
			from, to := cronNumber(match[1]), cronNumber(match[2])
			endsOnSunday := i == weekdayField && to%7 == 0
			if to < from || endsOnSunday {
				return match[0]
			}
		}
	}
	return ""
}

// cronNumber returns the value of a number, a month or a weekday.
func cronNumber(word string) int {
	isName := func(name string) bool { return strings.HasPrefix(strings.ToLower(word), name) }
	switch {
	case slices.ContainsFunc(cronMonths, isName):
		return slices.IndexFunc(cronMonths, isName) + 1
	case slices.ContainsFunc(cronWeekdays, isName):
		return slices.IndexFunc(cronWeekdays, isName)
	}
	n, _ := strconv.Atoi(word)
	return n
}
