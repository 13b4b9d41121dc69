package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/words"
)

// maxShownEvents is how many events the text shows, unless it is verbose.
const maxShownEvents = 50

// History is what a running pool has done and been refused.
type History struct {
	// Events are in order, the newest last. Dropped counts older ones that the plugin no longer holds.
	Events  []Event `json:"events"`
	Dropped int     `json:"dropped"`
}

// Event is a line of the pool's log. It came Count times, from First to At.
type Event struct {
	At      time.Time `json:"at"`
	First   time.Time `json:"first_at"`
	Count   int       `json:"count"`
	Level   string    `json:"level"`
	Message string    `json:"message"`
	Fields  []Field   `json:"fields"`
}

// Field is one field of an event.
type Field struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

func (h *History) write(out *page) {
	events := h.Events
	if len(events) == 0 {
		out.line(plain, "The plugin has done nothing to this pool since it started.")
		return
	}
	if h.Dropped > 0 {
		out.prose(plain, "", "Only the agent's log has the "+words.Plural(h.Dropped, "oldest event")+".")
	}
	hidden := len(events) - maxShownEvents
	if hidden > 0 && !out.Verbose {
		out.prose(plain, "", "Add -verbose to see "+words.Plural(hidden, "earlier event")+".")
		events = events[hidden:]
	}
	for _, e := range events {
		e.write(out)
	}
}

// write puts the short fields on the event's own line, and its explanations below that.
func (e Event) write(out *page) {
	line := []string{e.Message}
	var explanations []string
	for _, f := range e.Fields {
		switch {
		case f.Value == "":
		case f.Key == "detail" || f.Key == "error" || f.Key == "refusal":
			explanations = append(explanations, f.Value)
		default:
			line = append(line, f.Key+"="+f.Value)
		}
	}
	if e.Count > 1 {
		line = append(line, fmt.Sprintf("(%d times since %s)", e.Count, words.Clock(e.First)))
	}
	out.prose(lo.Ternary(e.Level == "info", plain, caution), words.Clock(e.At)+"  ", strings.Join(line, " "))
	for _, text := range explanations {
		out.prose(plain, "      ", text)
	}
}
