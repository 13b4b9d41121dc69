package cluster

import (
	"slices"
	"strings"
	"time"

	"aws-ec2/scaleutils/nomad"
)

// wireStanding is whether a node takes work, and how that came to be.
type wireStanding struct {
	Status                nomad.NodeStatus
	StatusUpdatedAt       int64
	SchedulingEligibility string
	DrainStrategy         *struct{ ForceDeadline time.Time }
	LastDrain             struct {
		Status    nomad.DrainStatus
		UpdatedAt time.Time
		Meta      map[string]string
	}
	Events []struct{ Message string }
}

func (w *wireStanding) drain() nomad.Drain {
	drain := nomad.Drain{
		Status:  w.LastDrain.Status,
		Updated: w.LastDrain.UpdatedAt,
		Marker:  nomad.ParseMarker(w.LastDrain.Meta),
	}
	if w.DrainStrategy != nil {
		drain.Status, drain.Deadline = nomad.DrainRunning, w.DrainStrategy.ForceDeadline
	} else if drain.Status != "" {
		drain.Superseded = w.superseded()
	}
	return drain
}

// superseded looks for a change of eligibility after the last drain. It goes by
// the order of the events, as their times are rounded to seconds. A node keeps
// only ten, and once the drain's own are gone, so may a later cordon's be.
func (w *wireStanding) superseded() bool {
	for _, event := range slices.Backward(w.Events) {
		switch {
		case strings.HasPrefix(event.Message, "Node drain "):
			return false
		case strings.HasPrefix(event.Message, "Node marked as ") && strings.HasSuffix(event.Message, "eligible for scheduling"):
			return true
		}
	}
	return true
}
