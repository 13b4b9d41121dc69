package reason

import (
	"fmt"
	"time"

	"aws-ec2/words"
)

// Note is a reason with its evidence. The zero Note says nothing.
type Note struct {
	Reason Reason
	Detail string
	// Until is when the reason ends by itself at the latest. It is zero if there is no such time.
	Until time.Time
}

// Set reports whether the note says anything.
func (n Note) Set() bool { return n.Reason != "" }

// Text returns the note as one line.
func (n Note) Text() string { return string(n.Reason) + ": " + n.Detail }

// Note returns the reason with its evidence.
func (r Reason) Note(format string, args ...any) Note {
	return Note{Reason: r, Detail: fmt.Sprintf(format, args...)}
}

// Ending returns the note with the time at which its reason ends. It appends lead and that time to the detail.
func (n Note) Ending(lead string, at time.Time) Note {
	n.Detail += lead + " " + words.Clock(at)
	n.Until = at.UTC()
	return n
}
