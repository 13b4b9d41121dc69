package sim

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"aws-ec2/plugin/spec"
)

// world is the true state of EC2 and Nomad. It has no goroutine of its own. Each visit first runs the events that have
// come due since the last visit.
type world struct {
	scenario
	odds
	spec spec.Spec
	ec2
	ebs
	ordinals
	asg
	cluster
	operator

	zoneLoss zoneLoss

	// twin is nil unless another cluster has a pool of the same name in the account. The two share mu.
	twin       *world
	mu         *sync.Mutex
	began, now time.Time
	agenda     []event
	troubles   map[trouble]timeSpan
	// calm is true after the storm, and settled once the plugin has fallen quiet.
	calm, settled bool

	// asked is the count that the strategy asks for in an open loop.
	asked     int
	processes []*process
	// agentsBack is when the agents may start again, after a long outage.
	agentsBack time.Time
	lastWrite  time.Time
	// writes counts the writes that all processes have sent.
	writes int
	// lastFault is when a call last failed, or a process last died.
	lastFault time.Time
	// turns are the directions in which a closed loop has scaled in the calm.
	turns []int

	story  []line
	breach *breach
	// seen counts events by name, so that a test can check that the seeds reach every case.
	seen map[string]int
}

type event struct {
	at time.Time
	do func()
}

// trouble is a fault that lasts a while.
type trouble string

// timeSpan is the time for which a trouble lasts.
type timeSpan struct{ from, until time.Time }

// line is a line of the story. It is formatted only if it is read.
type line struct {
	at     time.Time
	format string
	args   []any
}

// visit runs do at the present instant, with the world to itself.
func (w *world) visit(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.catchUp()
	do()
}

func (w *world) catchUp() {
	now := time.Now()
	for len(w.agenda) > 0 && !w.agenda[0].at.After(now) {
		next := w.agenda[0]
		w.agenda = w.agenda[1:]
		w.now = next.at
		next.do()
	}
	w.now = now
}

// after schedules do. Events of one instant run in the order in which they were scheduled.
func (w *world) after(wait time.Duration, do func()) {
	at := w.now.Add(wait)
	i, _ := slices.BinarySearchFunc(w.agenda, at.Add(1), func(e event, at time.Time) int { return e.at.Compare(at) })
	w.agenda = slices.Insert(w.agenda, i, event{at, do})
}

// dice returns a random stream that depends on the seed, the present instant and the names.
func (w *world) dice(names ...string) *dice {
	return newDice(w.seed, uint64(w.now.Sub(w.began)), names...)
}

func (w *world) since(t time.Time) time.Duration { return w.now.Sub(t) }

// startTrouble starts a trouble, unless that trouble is already under way.
func (w *world) startTrouble(t trouble, span time.Duration) {
	if !w.suffers(t) {
		w.troubles[t] = timeSpan{w.now, w.now.Add(span)}
		w.tell("%s, for %s", t, span.Round(time.Second))
	}
}

func (w *world) suffers(t trouble) bool { return w.hasSuffered(t, 0) }

// hasSuffered reports whether a trouble has lasted all through the last span.
func (w *world) hasSuffered(t trouble, span time.Duration) bool {
	s, ok := w.troubles[t]
	return ok && !w.calm && w.now.Before(s.until) && w.since(s.from) >= span
}

// tell adds a line to the story, which ends at the first breach.
func (w *world) tell(format string, args ...any) {
	if w.breach == nil {
		w.story = append(w.story, line{w.now, format, args})
	}
}

// narrate returns the last lines of the story. It leaves out the lines that name instances, but not the subject.
func (w *world) narrate(subject string, most int) string {
	var lines []string
	for _, l := range w.story {
		text := fmt.Sprintf(l.format, l.args...)
		if strings.Contains(text, subject) || !strings.Contains(text, "i-") {
			lines = append(lines, fmt.Sprintf("%12s  %s", l.at.Sub(w.began).Round(time.Millisecond), text))
		}
	}
	return strings.Join(lines[max(0, len(lines)-most):], "\n")
}

// editPolicy sets one key of the policy. An empty value removes the key.
func (w *world) editPolicy(key, value string) {
	if value == "" {
		delete(w.policy, key)
	} else {
		w.policy[key] = value
	}
	parsed, _, err := spec.Parse(w.policy)
	if err != nil {
		panic(err)
	}
	w.spec = parsed
}

// lists reports whether the policy lets the pool launch in a zone.
func (w *world) lists(zone string) bool {
	return w.grouped || slices.ContainsFunc(w.spec.Subnets, func(subnet string) bool { return zoneOf(subnet) == zone })
}

// staleness bounds the age of the listing of EC2 on which a write of the plugin's rests.
func (w *world) staleness() time.Duration { return w.storming.lag + longestAction }
