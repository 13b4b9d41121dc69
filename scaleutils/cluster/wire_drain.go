package cluster

import (
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/scaleutils/nomad"
)

const (
	// maxEvents is how many events a node keeps: its first, and the latest others.
	maxEvents = 10
	// unmountTime is how long after a drain the events of unmounting its volumes may still come.
	unmountTime = 5 * time.Minute

	eventDrainSet      = "Node drain strategy set"
	eventDrainDisabled = "Node drain disabled"
	eventDrainComplete = "Node drain complete"
	eventMissed        = "Node heartbeat missed"
	eventCordoned      = "Node marked as ineligible for scheduling"
	eventEligible      = "Node marked as eligible for scheduling"
)

// wireStanding is whether a node takes work, and how that came to be.
type wireStanding struct {
	Status                nomad.NodeStatus
	StatusUpdatedAt       int64
	SchedulingEligibility string
	DrainStrategy         *struct{ ForceDeadline time.Time }
	LastDrain             wireLastDrain
	Events                []struct {
		Message     string
		Timestamp   time.Time
		CreateIndex uint64
	}
}

type wireLastDrain struct {
	Status               nomad.DrainStatus
	StartedAt, UpdatedAt time.Time
	Meta                 map[string]string
}

func (w *wireLastDrain) drain() nomad.Drain {
	return nomad.Drain{
		Status:  w.Status,
		Started: w.StartedAt,
		Updated: w.UpdatedAt,
		Marker:  nomad.ParseMarker(w.Meta),
	}
}

func (w *wireStanding) drain() nomad.Drain {
	drain := w.LastDrain.drain()
	if w.DrainStrategy != nil {
		drain.Status = nomad.DrainRunning
		drain.Deadline = w.DrainStrategy.ForceDeadline
	} else if drain.Status != "" {
		drain.Superseded = w.superseded()
	}
	// A client with drain_on_shutdown gives its drain this message.
	drain.ByClient = w.LastDrain.Meta["message"] == "shutting down"
	if drain.ByClient {
		drain.Before = w.beforeDrain()
	}
	return drain
}

// changeMessages returns the messages of the events about drains and eligibility, the latest first.
// Only their order can be relied on, because their times are rounded to seconds.
func (w *wireStanding) changeMessages() (messages []string) {
	for _, event := range slices.Backward(w.Events) {
		if isChange(event.Message) {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

func (w *wireStanding) lastMissed() time.Time {
	for _, event := range slices.Backward(w.Events) {
		if event.Message == eventMissed {
			return event.Timestamp
		}
	}
	return time.Time{}
}

func isDrainEvent(message string) bool { return strings.HasPrefix(message, "Node drain ") }

// isChange reports whether an event is of a drain or of eligibility.
func isChange(message string) bool {
	return isDrainEvent(message) || message == eventCordoned || message == eventEligible
}

func (w *wireStanding) changes() (changes []nomad.Change) {
	for _, event := range w.Events {
		if isChange(event.Message) {
			changes = append(changes, nomad.Change{
				Index:  event.CreateIndex,
				At:     event.Timestamp,
				Cordon: event.Message == eventCordoned,
				Drain:  isDrainEvent(event.Message),
			})
		}
	}
	return changes
}

// superseded reports whether someone may have set the node's eligibility since its last drain.
func (w *wireStanding) superseded() bool {
	changes := w.changeMessages()
	if len(changes) > 0 {
		return changes[0] == eventCordoned || changes[0] == eventEligible
	}
	// Other events have crowded out the drain's, and may have crowded out a later cordon too. That is ruled out
	// only if the remaining events go back to just after the drain, as the events of unmounting volumes do.
	// Nomad always keeps a node's first event, so the second is the oldest of the recent ones.
	return len(w.Events) < 2 || w.Events[1].Timestamp.Sub(w.LastDrain.UpdatedAt) > unmountTime
}

// beforeDrain returns how the node stood when its last drain was sent.
func (w *wireStanding) beforeDrain() nomad.Standing {
	changes := slices.DeleteFunc(w.changeMessages(), func(m string) bool { return m == eventDrainComplete })
	switch {
	case len(changes) > 0 && changes[0] != eventDrainSet:
		return nomad.Drained // The last drain changed one that was already running.
	case len(changes) < 2 && len(w.Events) >= maxEvents:
		return nomad.Drained // An operator's change may have been crowded out.
	case len(changes) < 2 || changes[1] == eventEligible || changes[1] == eventDrainDisabled:
		return nomad.InService
	case changes[1] == eventCordoned:
		return nomad.Cordoned
	}
	return nomad.Drained
}

// neverEligible reports whether the node is cordoned, and its whole history shows nobody doing that.
func (w *wireStanding) neverEligible() bool {
	return w.SchedulingEligibility == api.NodeSchedulingIneligible &&
		w.LastDrain.Status == "" &&
		len(w.Events) < maxEvents &&
		len(w.changeMessages()) == 0
}
