package spec

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/cronexpr"
)

// cron reads five fields, as the agent's schedule does.
func cron(value string) (string, error) {
	const example = `write minute, hour, day, month and weekday in UTC, such as "0 2 * * SAT"`
	fields := strings.Fields(value)
	if len(fields) != 5 {
		return "", fmt.Errorf("not five fields; %s", example)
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

// WindowAt returns when the window that is open at an instant opened, or else when the next does.
// It is zero for a policy without windows.
func (s Spec) WindowAt(now time.Time) time.Time {
	if s.Window == "" {
		return time.Time{}
	}
	// An Expression changes as it is used, so none is kept.
	return cronexpr.MustParse(s.Window).Next(now.UTC().Add(-s.WindowLength))
}
