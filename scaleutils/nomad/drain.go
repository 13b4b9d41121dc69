package nomad

import (
	"strconv"
	"time"
)

// DrainStatus is how a drain stands. It is "" for a node never drained.
type DrainStatus string

// The statuses of a drain.
const (
	DrainRunning  DrainStatus = "draining"
	DrainComplete DrainStatus = "complete"
	DrainCanceled DrainStatus = "canceled"
)

// Drain is a node's current or last drain, whoever began it.
type Drain struct {
	Status DrainStatus
	// Started is when the drain began, and Updated when it was last sent or ended.
	// These and Deadline are by Nomad's clock.
	Started, Updated time.Time
	// Deadline is when a running drain is forced; zero means never.
	Deadline time.Time
	// Marker is zero unless this plugin began the drain.
	Marker Marker
	// Superseded is true when someone has set the node's eligibility since the
	// drain ended, or when the node's history is too short to rule that out.
	Superseded bool
	// ByClient is true for the drain that a client with drain_on_shutdown begins. It replaces any other drain.
	ByClient bool
	// Before is how the node stood until the client began that drain.
	Before Standing
}

// Standing is whether a node took work, and if not then why.
type Standing int8

// The standings.
const (
	InService Standing = iota
	Cordoned
	Drained
)

// agreeingClocks is the largest difference that rounding and a request's travel explain.
const agreeingClocks = 3 * time.Second

// Skew returns by how much Nomad's clock is ahead of the plugin's. It can be measured because
// both clocks record the start of a removal: Nomad's in the drain, and the plugin's in the marker.
func (d Drain) Skew() time.Duration {
	if !d.Marker.SkewUnmeasured {
		return d.Marker.Skew
	}
	skew := d.Started.Sub(d.Marker.Started).Round(time.Second)
	if skew.Abs() > agreeingClocks {
		return skew
	}
	return 0
}

// Local converts an instant from Nomad's clock to the plugin's.
func (d Drain) Local(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(-d.Skew())
}

// Marker is the plugin's record of a removal. It is stored as the drain's
// meta, so that a restarted plugin finishes on the terms it began with.
type Marker struct {
	Pool     string
	Instance string
	// Template tells apart pools of one name in different accounts or regions.
	Template string
	Reason   string
	Started  time.Time
	// Deadline is the deadline that the drain was given in Nomad, or zero. A drain has one only if EC2 or
	// an Auto Scaling group is taking the instance, or if the plugin has forced the drain.
	Deadline time.Time
	// Timeout is node_drain_deadline.
	Timeout time.Duration
	// Skew is the result of Drain.Skew. A removal's first marker has SkewUnmeasured instead. Later markers
	// record the skew, because a drain that is sent again after it ended has a later start.
	Skew           time.Duration
	SkewUnmeasured bool

	IgnoreSystemJobs bool
	ProtectBatch     bool
	FinishBatch      bool
	Purge            bool
	// Cordoned is true when an operator had made the node ineligible before.
	Cordoned bool

	// Retire is the checksum of the instance's retire tag, or "" if it had none.
	Retire string

	// Copy is the copy of the plugin that is to finish the removal.
	Copy string
	// TakenOver is when that copy took the removal over from another, or is zero.
	TakenOver time.Time

	// Attempt counts the drains of this node that were begun in a row.
	Attempt int
	// Undone is why the plugin gave the removal up, or "".
	Undone string
	// Strikes counts the pool's recent removals that were undone for a reason which makes the whole pool back off.
	Strikes int
}

// Removal returns the marker of a removal that is still the plugin's to finish or to undo.
// An old marker does not count if an operator has handled the node since.
func (n *Node) Removal() (Marker, bool) {
	d := n.Drain
	switch {
	case d.Marker.Pool == "":
		return Marker{}, false
	case n.Draining():
		return d.Marker, true
	case n.Eligible || d.Superseded:
		return Marker{}, false
	case d.Marker.Undone != "":
		// An undo was cut short before it made the node eligible.
		return d.Marker, !d.Marker.Cordoned
	default:
		return d.Marker, d.Status == DrainComplete
	}
}

// The keys of a drain's meta. Released plugins have written them, so they
// never change; a key that is absent reads as its zero value.
const (
	metaPool         = "nomad-autoscaler:pool"
	metaInstance     = "nomad-autoscaler:instance"
	metaTemplate     = "nomad-autoscaler:template"
	metaReason       = "nomad-autoscaler:reason"
	metaStarted      = "nomad-autoscaler:started"
	metaDeadline     = "nomad-autoscaler:deadline"
	metaTimeout      = "nomad-autoscaler:timeout"
	metaSkew         = "nomad-autoscaler:clock-skew"
	metaFinishBatch  = "nomad-autoscaler:finish-batch"
	metaIgnoreSystem = "nomad-autoscaler:ignore-system-jobs"
	metaProtectBatch = "nomad-autoscaler:protect-batch"
	metaPurge        = "nomad-autoscaler:purge"
	metaCordoned     = "nomad-autoscaler:cordoned"
	metaRetire       = "nomad-autoscaler:retire"
	metaCopy         = "nomad-autoscaler:copy"
	metaTakenOver    = "nomad-autoscaler:taken-over"
	metaAttempt      = "nomad-autoscaler:attempt"
	metaUndone       = "nomad-autoscaler:undone"
	metaStrikes      = "nomad-autoscaler:strikes"
)

const unmeasured = "unmeasured"

// Meta returns the marker as drain meta, without the keys that hold nothing.
func (m Marker) Meta() map[string]string {
	meta := map[string]string{}
	put := func(key, value string, set bool) {
		if set {
			meta[key] = value
		}
	}
	put(metaPool, m.Pool, true)
	put(metaInstance, m.Instance, true)
	put(metaTemplate, m.Template, m.Template != "")
	put(metaReason, m.Reason, true)
	put(metaStarted, m.Started.UTC().Format(time.RFC3339), true)
	put(metaDeadline, m.Deadline.UTC().Format(time.RFC3339), !m.Deadline.IsZero())
	put(metaTimeout, m.Timeout.String(), m.Timeout != 0)
	put(metaSkew, m.Skew.String(), m.Skew != 0)
	put(metaSkew, unmeasured, m.SkewUnmeasured)
	put(metaFinishBatch, "true", m.FinishBatch)
	put(metaIgnoreSystem, "true", m.IgnoreSystemJobs)
	put(metaProtectBatch, "true", m.ProtectBatch)
	put(metaPurge, "true", m.Purge)
	put(metaCordoned, "true", m.Cordoned)
	put(metaRetire, m.Retire, m.Retire != "")
	put(metaCopy, m.Copy, m.Copy != "")
	put(metaTakenOver, m.TakenOver.UTC().Format(time.RFC3339), !m.TakenOver.IsZero())
	put(metaAttempt, strconv.Itoa(m.Attempt), m.Attempt > 0)
	put(metaUndone, m.Undone, m.Undone != "")
	put(metaStrikes, strconv.Itoa(m.Strikes), m.Strikes > 0)
	return meta
}

// ParseMarker reads drain meta. Meta that is not the plugin's gives the zero
// Marker, and a value that cannot be read gives its field's zero value, which
// is the cautious one: no deadline, no purge.
func ParseMarker(meta map[string]string) Marker {
	if meta[metaPool] == "" || meta[metaInstance] == "" {
		return Marker{}
	}
	instant := func(key string) time.Time {
		t, _ := time.Parse(time.RFC3339, meta[key])
		return t.UTC()
	}
	number := func(key string) int {
		n, _ := strconv.Atoi(meta[key])
		return n
	}
	duration := func(key string) time.Duration {
		d, _ := time.ParseDuration(meta[key])
		return d
	}
	return Marker{
		Pool:             meta[metaPool],
		Instance:         meta[metaInstance],
		Template:         meta[metaTemplate],
		Reason:           meta[metaReason],
		Started:          instant(metaStarted),
		Deadline:         instant(metaDeadline),
		Timeout:          duration(metaTimeout),
		Skew:             duration(metaSkew),
		SkewUnmeasured:   meta[metaSkew] == unmeasured,
		FinishBatch:      meta[metaFinishBatch] == "true",
		IgnoreSystemJobs: meta[metaIgnoreSystem] == "true",
		ProtectBatch:     meta[metaProtectBatch] == "true",
		Purge:            meta[metaPurge] == "true",
		Cordoned:         meta[metaCordoned] == "true",
		Retire:           meta[metaRetire],
		Copy:             meta[metaCopy],
		TakenOver:        instant(metaTakenOver),
		Attempt:          number(metaAttempt),
		Undone:           meta[metaUndone],
		Strikes:          number(metaStrikes),
	}
}
