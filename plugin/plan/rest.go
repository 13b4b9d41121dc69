package plan

import (
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// Rests keep a removal that was given up from being tried again and again. They
// are read from the nodes' last drains, so they outlast a restart. Each doubles
// with every failure in a row.
const (
	firstNodeRest, maxNodeRest = 30 * time.Minute, 24 * time.Hour
	firstPoolRest, maxPoolRest = 5 * time.Minute, 2 * time.Hour
	// strikeLife is how long an undone removal makes the next rest longer.
	strikeLife = 24 * time.Hour
	// denialLife is how long EC2's refusal to terminate an instance is believed.
	denialLife = 2 * time.Minute
	// LockLife is how long an instance that was protected from termination gets no
	// successor. No dry run shows that protection, so each try costs a launch.
	LockLife = 15 * time.Minute
)

// rests are the pool's recent removals that went wrong.
type rests struct {
	// pauses has an entry for each reason for which the pool still rests.
	pauses map[Reason]Note
	// strikes counts such removals, and last is when the last was undone.
	strikes int
	last    time.Time
	denials map[string]cloud.Error
}

// restsPool reports whether undoing a removal for that reason says something
// about every node of the pool.
func (r Reason) restsPool() bool { return r == Unplaced || r == Unhealthy || r == TerminateDenied }

func (d *decider) readRests() rests {
	r := rests{pauses: map[Reason]Note{}, denials: map[string]cloud.Error{}}
	for _, m := range d.members {
		if m.Node != nil && m.Node.Drain.Marker.Pool == d.spec.Pool {
			d.strike(&r, m, m.Node.Drain.Marker, m.Node.Drain.Updated)
		}
	}
	var refused []Denial
	for _, denial := range d.snap.Denials {
		if d.within(denial.At, denialLife) {
			r.denials[denial.Instance] = denial.Cause
		}
		if denial.Cause.Class == cloud.Access && !denial.At.Before(d.snap.Began) {
			refused = append(refused, denial)
		}
	}
	// One refusal may be about one instance. Two are about the role.
	if len(refused) > 1 {
		r.pauses[TerminateDenied] = denialNote(refused[0].Cause)
	}
	return r
}

// strike takes note of a removal that was undone at the given time.
func (d *decider) strike(r *rests, m *Member, marker nomad.Marker, at time.Time) {
	why := Reason(marker.Undone)
	if !why.restsPool() || !d.within(at, strikeLife) {
		return
	}
	r.strikes, r.last = max(r.strikes, marker.Strikes), later(r.last, at)
	if rest := doubled(firstPoolRest, marker.Strikes, maxPoolRest); d.within(at, rest) {
		r.pauses[why] = Resting.note("the removal of %s was undone (%s), so the pool rests until %s", m.id(), why, clock(at.Add(rest)))
	}
}

// paused returns the pool's rest for any of the given reasons.
func (r rests) paused(reasons ...Reason) Note {
	for _, why := range reasons {
		if note, ok := r.pauses[why]; ok {
			return note
		}
	}
	return Note{}
}

// denied says that EC2 has refused to terminate m.
func (r rests) denied(m *Member) Note {
	if cause, ok := r.denials[m.id()]; ok {
		return denialNote(cause)
	}
	return Note{}
}

// locked says that m was protected from termination not long ago.
func (d *decider) locked(m *Member) Note {
	for _, denial := range d.snap.Denials {
		if denial.Instance == m.id() && denial.Cause.Class == cloud.Protected && d.within(denial.At, LockLife) {
			return denialNote(denial.Cause)
		}
	}
	return Note{}
}

func denialNote(cause cloud.Error) Note {
	if cause.Class == cloud.Access {
		return TerminateDenied.note("EC2 does not allow ec2:TerminateInstances: %s", cause.Error())
	}
	return TerminationProtected.note("EC2 will not terminate it: %s", cause.Error())
}

// resting says that the member's last drain was given up too recently.
func (d *decider) resting(m *Member) Note {
	if m.Node == nil {
		return Note{}
	}
	last := m.Node.Drain
	ours := last.Marker.Pool == d.spec.Pool
	what := "an operator cancelled its last drain"
	switch {
	case ours && Reason(last.Marker.Undone) == TakenBack, m.Node.Draining():
		return Note{}
	case ours && last.Marker.Undone != "":
		what = "its last drain was undone (" + last.Marker.Undone + ")"
	case !ours && (last.Status != nomad.DrainCanceled || m.State == Held):
		return Note{}
	}
	rest := doubled(firstNodeRest, last.Marker.Attempt, maxNodeRest)
	if !d.within(last.Updated, rest) {
		return Note{}
	}
	return Resting.note("%s, so it rests until %s", what, clock(last.Updated.Add(rest)))
}
