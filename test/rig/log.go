package rig

import (
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"
)

const (
	// outputGrace is how long a dead program's orphans may keep its output open.
	outputGrace = time.Second
	// tailLines is how much of each log a failed test shows.
	tailLines = 60
)

// Log is what a program has written so far. It is safe for concurrent use.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

// newLog returns a log whose end is shown if the test fails.
func newLog(t T, of string) *Log {
	log := &Log{}
	t.Cleanup(func() {
		lines := log.Lines()
		if t.Failed() && len(lines) > 0 {
			t.Logf("the log of %s ends:\n%s", of, strings.Join(lines[max(0, len(lines)-tailLines):], "\n"))
		}
	})
	return log
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// Lines returns the lines that contain every one of the parts.
func (l *Log) Lines(parts ...string) []string {
	var lines []string
	for line := range strings.Lines(l.String()) {
		if lo.EveryBy(parts, func(part string) bool { return strings.Contains(line, part) }) {
			lines = append(lines, strings.TrimSuffix(line, "\n"))
		}
	}
	return lines
}

// Has reports whether some line contains every one of the parts.
func (l *Log) Has(parts ...string) bool { return len(l.Lines(parts...)) > 0 }
