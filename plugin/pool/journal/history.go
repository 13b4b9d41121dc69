package journal

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/samber/lo"

	"aws-ec2/plugin/report"
)

const (
	// maxEvents bounds each of a history's two lists.
	maxEvents = 500
	// maxValue bounds the characters of one field.
	maxValue = 1000
	// foldWithin is how many events back a repeat is looked for.
	foldWithin = 20
)

// history holds the last lines of a pool's log. It keeps actions apart from
// conditions, so that a thousand waiting nodes do not push out what was done.
type history struct {
	mu                  sync.Mutex
	actions, conditions []report.Event
	// dropped counts the events that were pushed out.
	dropped int
}

// add appends a line of the log to one of the lists. A repeat takes the place of the line that it repeats.
func (h *history) add(list *[]report.Event, level hclog.Level, message string, fields []any) {
	if level < hclog.Info {
		return
	}
	now := time.Now().UTC()
	event := report.Event{
		At:      now,
		First:   now,
		Count:   1,
		Level:   level.String(),
		Message: message,
		Fields:  fieldsOf(fields),
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	events := *list
	oldest := max(len(events)-foldWithin, 0)
	for n := len(events) - 1; n >= oldest; n-- {
		earlier := events[n]
		if earlier.Message == message && slices.Equal(earlier.Fields, event.Fields) {
			event.First = earlier.First
			event.Count += earlier.Count
			events = slices.Delete(events, n, n+1)
			break
		}
	}
	if len(events) == maxEvents {
		events = slices.Delete(events, 0, 1)
		h.dropped++
	}
	events = append(events, event)
	*list = events
}

// fieldsOf turns the logger's list of keys and values into text.
func fieldsOf(keysAndValues []any) []report.Field {
	fields := []report.Field{}
	for pair := range slices.Chunk(keysAndValues, 2) {
		value := lo.Ellipsis(fmt.Sprint(pair[len(pair)-1]), maxValue)
		fields = append(fields, report.Field{Key: fmt.Sprint(pair[0]), Value: value})
	}
	return fields
}

// History returns the lines that the log still holds, the newest last.
func (l *Log) History() report.History {
	h := &l.history
	h.mu.Lock()
	defer h.mu.Unlock()
	events := []report.Event{} // JSON must show an empty history as [].
	events = append(events, h.conditions...)
	events = append(events, h.actions...)
	slices.SortStableFunc(events, func(a, b report.Event) int { return a.At.Compare(b.At) })
	return report.History{Events: events, Dropped: h.dropped}
}
