package roster

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
)

const (
	// A node backs off after its own removal is undone.
	initialNodeBackoff = 30 * time.Minute
	maxNodeBackoff     = 24 * time.Hour
	// The whole pool backs off after a strike, which is an undo that the pool's other nodes might repeat.
	initialPoolBackoff = 5 * time.Minute
	maxPoolBackoff     = 2 * time.Hour
	// strikeLife is how long an undone removal makes the next back-off longer.
	strikeLife = 24 * time.Hour
	// denialLife is how long EC2's refusal to terminate an instance is believed.
	denialLife = 2 * time.Minute
	// DenialMemory is how long such a refusal is reported.
	DenialMemory = 15 * time.Minute
)

// Backoffs keep a removal that was undone from being tried again and again. They are
// read from the nodes' last drains, so they outlast a restart. Each back-off doubles with
// every failure in a row.
type Backoffs struct {
	// Each of these is set while the whole pool rests after an undo for that reason.
	Unplaced, Unhealthy, Denied reason.Note
	// Strikes counts such undos in a row, and LastStrike is when the last one was.
	Strikes    int
	LastStrike time.Time

	roster *Roster
}

func newBackoffs(r *Roster) Backoffs {
	b := Backoffs{roster: r}
	for _, m := range r.Members {
		if r.OwnsDrain(m.Node) && !r.retiredSinceDrain(m) {
			b = b.After(m.Node.Drain.Marker, m.Node.Drain.Local(m.Node.Drain.Updated))
		}
	}
	denied := lo.Filter(r.Denials, func(d Denial, _ int) bool {
		return d.Cause.Class == cloud.Access && !d.At.Before(r.Began)
	})
	// One denial may be about one instance. Two are about the role.
	if len(denied) > 1 {
		b.Denied = denialNote(denied[0].Cause)
	}
	return b
}

// poolBackoff returns the field for the back-off that an undo for that reason begins. It is nil if the
// reason says nothing about the pool's other nodes.
func (b *Backoffs) poolBackoff(undone reason.Reason) *reason.Note {
	return map[reason.Reason]*reason.Note{
		reason.Unplaced:        &b.Unplaced,
		reason.Unhealthy:       &b.Unhealthy,
		reason.TerminateDenied: &b.Denied,
	}[undone]
}

// IsStrike reports whether an undo for that reason makes the whole pool back off.
func (b Backoffs) IsStrike(undone reason.Reason) bool { return b.poolBackoff(undone) != nil }

// After returns the back-offs that follow once the marker's removal is undone.
func (b Backoffs) After(marker nomad.Marker, at time.Time) Backoffs {
	backoff := b.poolBackoff(reason.Reason(marker.Undone))
	if backoff == nil || !b.roster.Within(at, strikeLife) || b.roster.Retried(at) {
		return b
	}
	b.Strikes = max(b.Strikes, marker.Strikes)
	b.LastStrike = lo.Latest(b.LastStrike, at)
	span := ExponentialBackoff(initialPoolBackoff, marker.Strikes, maxPoolBackoff)
	if b.roster.Within(at, span) {
		undone := reason.Resting.Note("the removal of %s was undone (%s)", marker.Instance, marker.Undone)
		*backoff = undone.Ending(", so the pool rests until", at.Add(span))
	}
	return b
}

// RolloutRest says that the pool backs off from voluntary replacements. A member that is retired by force is exempt.
func (b Backoffs) RolloutRest(m *Member) reason.Note {
	if m.RetiredByForce() {
		return reason.Note{}
	}
	return cmp.Or(b.Unplaced, b.Unhealthy)
}

// Resting says that the member's last removal was given up too recently. A retry or a new retire tag ends the back-off.
func (b Backoffs) Resting(m *Member) reason.Note {
	if m.Node == nil || m.Node.Draining() {
		return reason.Note{}
	}
	return cmp.Or(b.backoffAfterRecord(m), b.backoffAfterDrain(m))
}

// backoffAfterRecord returns the back-off after a removal that was undone before its drain began.
func (b Backoffs) backoffAfterRecord(m *Member) reason.Note {
	last := m.Record
	if last.Undone == "" || reason.Reason(last.Undone).Has(reason.Blameless) {
		return reason.Note{}
	}
	if m.retiredSince(last.Reason, last.Retire) {
		return reason.Note{}
	}
	return b.nodeBackoff("its last removal was undone ("+last.Undone+")", last.Ended, last.Attempt)
}

// backoffAfterDrain returns the back-off after a drain that the plugin undid, or that an operator cancelled.
func (b Backoffs) backoffAfterDrain(m *Member) reason.Note {
	last := m.Node.Drain
	ours := b.roster.OwnsDrain(m.Node)
	what := "an operator cancelled its last drain"
	switch {
	case ours && reason.Reason(last.Marker.Undone).Has(reason.Blameless), b.roster.retiredSinceDrain(m):
		return reason.Note{}
	case ours && last.Marker.Undone != "":
		what = "its last drain was undone (" + last.Marker.Undone + ")"
	case !ours && (last.Status != nomad.DrainCanceled || m.State == Held):
		return reason.Note{}
	}
	return b.nodeBackoff(what, last.Local(last.Updated), last.Marker.Attempt)
}

// nodeBackoff returns the back-off after a node's nth failed removal in a row, unless it is over.
func (b Backoffs) nodeBackoff(what string, ended time.Time, attempt int) reason.Note {
	span := ExponentialBackoff(initialNodeBackoff, attempt, maxNodeBackoff)
	if !b.roster.Within(ended, span) || b.roster.Retried(ended) {
		return reason.Note{}
	}
	return reason.Resting.Note("%s", what).Ending(", so it rests until", ended.Add(span))
}

// retriedSinceDrain reports whether an operator has ordered a retry since the node's last drain ended.
func (b Backoffs) retriedSinceDrain(m *Member) bool {
	return b.roster.Retried(m.Node.Drain.Local(m.Node.Drain.Updated))
}

// ReplacementUndone says that the member's last drain was for the trigger that it still has, and failed.
func (b Backoffs) ReplacementUndone(m *Member) reason.Note {
	if !b.roster.OwnsDrain(m.Node) || b.retriedSinceDrain(m) {
		return reason.Note{}
	}
	last := m.Node.Drain.Marker
	if reason.Reason(last.Reason) == m.Trigger.Reason && b.IsStrike(reason.Reason(last.Undone)) {
		return reason.Resting.Note(
			"its last drain was undone (%s), and it is tried again in the next replace_window", last.Undone)
	}
	return reason.Note{}
}

// Denial says that EC2 has just refused to terminate m.
func (b Backoffs) Denial(m *Member) (note reason.Note) {
	for _, denial := range b.roster.Denials {
		if denial.Instance == m.ID() && b.roster.Within(denial.At, denialLife) {
			note = denialNote(denial.Cause)
		}
	}
	return note
}

// TerminationProtection says that EC2 shows the instance to be protected from termination.
func (b Backoffs) TerminationProtection(m *Member) reason.Note {
	read := b.roster.TerminationProtection[m.ID()]
	if read.Evidence != "" && !m.ToRelease {
		return reason.TerminationProtected.Note("EC2 will not terminate it, since %s; turn that off", read.Evidence)
	}
	return reason.Note{}
}

// RefusedBefore says that EC2 has refused to terminate the member, whose protection the role may not
// read. The marker of the drain that was undone remembers that, until a retry or a new retire tag.
func (b Backoffs) RefusedBefore(m *Member) reason.Note {
	r := b.roster
	// An Auto Scaling group ignores the protection. It refuses for reasons that pass, such as its minimum size.
	mayBeProtected := r.Backend.HeedsTerminationProtection && !r.TerminationProtection[m.ID()].Known
	if !mayBeProtected || r.retiredSinceDrain(m) || m.ToRelease {
		return reason.Note{}
	}
	undoneForIt := r.OwnsDrain(m.Node) && reason.Reason(m.Node.Drain.Marker.Undone) == reason.TerminationProtected
	marked := undoneForIt && !b.retriedSinceDrain(m)
	if !marked && !r.LatelyRefused(m) {
		return reason.Note{}
	}
	return reason.TerminationProtected.Note("EC2 refused its last termination; turn its protection off, " +
		"and then run aws-ec2 retry")
}

// LatelyRefused reports whether the running plugin remembers that a protection failed the member's termination.
func (s *Snapshot) LatelyRefused(m *Member) bool {
	return slices.ContainsFunc(s.Denials, func(d Denial) bool {
		return d.Instance == m.ID() && d.Cause.Class == cloud.Protected
	})
}

func denialNote(cause cloud.Error) reason.Note {
	if cause.Class == cloud.Access {
		return reason.TerminateDenied.Note("AWS does not allow its termination: %s", cause.Error())
	}
	return reason.TerminationProtected.Note("EC2 will not terminate it: %s", cause.Error())
}
