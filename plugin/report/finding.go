package report

import (
	"fmt"

	"aws-ec2/words"

	"github.com/fatih/color"
	"github.com/samber/lo"
)

// Level is how much a finding matters.
type Level string

// The levels.
const (
	// OK is a test that passed.
	OK Level = "ok"
	// Warning is something that works, but perhaps not as it was meant to.
	Warning Level = "warning"
	// Fault is something that will fail.
	Fault Level = "fault"
)

// Finding is one result of the check command.
type Finding struct {
	Level Level `json:"level"`
	// Topic is the part of the set-up that was tested.
	Topic string `json:"topic"`
	// Message says what was found and, unless all is well, how to mend it.
	Message string `json:"message"`
}

// Count returns how many of findings have the given level.
func Count(findings []Finding, level Level) int {
	return lo.CountBy(findings, func(f Finding) bool { return f.Level == level })
}

func writeFindings(out *page, findings []Finding, finished bool) {
	inks := map[Level]color.Attribute{OK: plain, Warning: caution, Fault: deletion}
	width := 0
	for _, f := range findings {
		width = max(width, len(f.Topic))
	}
	for _, f := range findings {
		out.prose(inks[f.Level], fmt.Sprintf("  %-7s  %-*s  ", f.Level, width, f.Topic), f.Message)
	}
	faults := words.Plural(Count(findings, Fault), "fault")
	warnings := words.Plural(Count(findings, Warning), "warning")
	total := faults + ", " + warnings
	if !finished {
		total = "The check could not finish. So far: " + total
	}
	out.heading(total)
}
