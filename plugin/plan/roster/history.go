package roster

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/words"
)

const (
	// Launches back off after instances die as they start.
	initialDeathBackoff = 30 * time.Second
	maxDeathBackoff     = 10 * time.Minute
	// A replacement backs off after successors fail.
	initialFailureBackoff = 2 * time.Minute
	maxFailureBackoff     = 30 * time.Minute
	// stallMemory is how long a zone is tried last after the end of an instance
	// that never joined there.
	stallMemory = 15 * time.Minute
)

// History is how the pool's recent launches have fared. Its back-offs keep failing
// launches from running up a bill. It is read from the instances that EC2 lists,
// so it outlasts a restart. It is of one template version, so a new one is tried at once.
type History struct {
	// Deaths are the instances that EC2 accepted and then terminated, if no later instance has joined.
	Deaths []cloud.Instance
	// Stalls are the instances that did not join within the boot wait, by zone. An instance is left out once a later
	// instance of its zone has joined.
	Stalls map[string][]cloud.Instance
	// Failures are the successors that are gone and never joined, if no later instance has joined.
	Failures []cloud.Instance
	// Discarded are the successors that are gone, by the instance they were to replace.
	Discarded map[string][]cloud.Instance

	roster   *Roster
	template cloud.Template
	// lastJoin is when the newest instance that has joined was launched.
	lastJoin time.Time
}

// HistoryOf returns how the launches from one template version have fared.
func HistoryOf(r *Roster, template cloud.Template) History {
	h := History{
		roster:    r,
		template:  template,
		Stalls:    map[string][]cloud.Instance{},
		Discarded: map[string][]cloud.Instance{},
	}
	lastJoinIn := map[string]time.Time{}
	var unjoined []cloud.Instance
	for _, i := range r.Own {
		if i.Source != template.Source || !isConfirmedLaunch(r, &i) {
			continue
		}
		joined := r.joined(i)
		if !joined && r.FailedZones.Has(i.Zone) {
			continue // The zone is to blame, and not the template.
		}
		if wasDiscarded(r, &i, joined) {
			old := i.Tags.Get(cloud.TagReplaces)
			h.Discarded[old] = append(h.Discarded[old], i)
		}
		if joined {
			h.lastJoin = lo.Latest(h.lastJoin, i.Launched)
			lastJoinIn[i.Zone] = lo.Latest(lastJoinIn[i.Zone], i.Launched)
		} else if !h.excused(i) && r.couldHaveJoined(i) && !r.Retried(i.Launched) {
			unjoined = append(unjoined, i)
		}
	}
	for _, i := range unjoined {
		sinceLastJoin := !i.Launched.Before(h.lastJoin)
		switch {
		case sinceLastJoin && i.Death != nil:
			h.Deaths = append(h.Deaths, i)
		case sinceLastJoin && i.State.Gone() && i.Tags.Get(cloud.TagReplaces) != "":
			h.Failures = append(h.Failures, i)
		}
		if i.Death == nil && h.stalled(i) && i.Launched.After(lastJoinIn[i.Zone]) {
			h.Stalls[i.Zone] = append(h.Stalls[i.Zone], i)
		}
	}
	return h
}

// isConfirmedLaunch reports whether the plugin or the Auto Scaling group launched an instance, at a known time.
func isConfirmedLaunch(r *Roster, i *cloud.Instance) bool {
	adopted := r.Backend.Tags && i.Tags.Get(cloud.TagLaunch) == ""
	return !adopted && !i.Launched.IsZero() && i.State != cloud.Requested
}

// wasDiscarded reports whether an instance is a successor that is gone, although EC2 did not fail it.
func wasDiscarded(r *Roster, i *cloud.Instance, joined bool) bool {
	if !i.State.Gone() || i.Death != nil || i.Tags.Get(cloud.TagReplaces) == "" {
		return false
	}
	// The end of an instance that served in place of one in a failed zone is no failure of a replacement.
	stoodIn := joined && hasCause(i.Tags, reason.ZoneFailed)
	return !stoodIn && !r.Retried(i.Launched)
}

// couldHaveJoined reports whether an instance has had its data volume, or needs none. A volume's tag names only the
// last instance that had it. An earlier instance is taken to have had the volume if it was replaced as broken.
func (r *Roster) couldHaveJoined(i cloud.Instance) bool {
	if !r.Ordinals.onlyWaited(i) {
		return true
	}
	return i.State.Gone() && slices.ContainsFunc(r.Own, func(next cloud.Instance) bool {
		return next.Tags.Get(cloud.TagReplaces) == i.ID && hasCause(next.Tags, reason.Repair)
	})
}

// excused reports whether the plugin's own termination explains why an instance shows no sign of having joined.
// An instance that is removed within seconds of joining never gets its node tag, and its node may have been purged.
func (h History) excused(i cloud.Instance) bool {
	return h.roster.EndedReady[i.ID] || h.terminatedEarly(i)
}

// terminatedEarly reports whether we terminated an instance before it had time to join.
func (h History) terminatedEarly(i cloud.Instance) bool {
	at, ok := h.roster.Terminated[i.ID]
	return ok && at.Sub(i.Launched) < bootWait(h.roster.Spec)
}

func (h History) stalled(i cloud.Instance) bool {
	r := h.roster
	forgotten := i.State.Gone() && !r.Within(i.Launched, r.Spec.JoinTimeout+stallMemory)
	return !forgotten && !r.Within(r.Ordinals.BootBegan(i), bootWait(r.Spec))
}

// NoneJoins reports whether a zone has a live instance that did not join, and no
// later one has joined in any zone.
func (h History) NoneJoins(zone string) bool {
	return slices.ContainsFunc(h.Stalls[zone], func(i cloud.Instance) bool {
		return !i.State.Gone() && i.Launched.After(h.lastJoin)
	})
}

// Dying says that instances die as they start, and whether that still pauses
// launches. A death for want of capacity is a refusal, and pauses nothing.
func (h History) Dying() (note reason.Note, paused bool) {
	var last cloud.Instance
	// One wave makes one launch in each zone, so the launches of a zone count the waves.
	launches := map[string][]string{}
	waves := 0
	for _, i := range h.Deaths {
		if i.Death.Class == cloud.Capacity {
			continue
		}
		id := i.Tags.Get(cloud.TagLaunch)
		if !slices.Contains(launches[i.Zone], id) {
			launches[i.Zone] = append(launches[i.Zone], id)
		}
		waves = max(waves, len(launches[i.Zone]))
		if !i.Launched.Before(last.Launched) {
			last = i
		}
	}
	if waves == 0 {
		return reason.Note{}, false
	}
	pause := ExponentialBackoff(atMostJoinTimeout(h.roster.Spec, initialDeathBackoff), waves, maxDeathBackoff)
	note = reason.LaunchesDying.Note("EC2 accepted %s and then terminated it (%s)", last.ID, last.Death.Error())
	paused = h.roster.Within(last.Launched, pause)
	if paused {
		note = note.Ending(", so launches pause until", last.Launched.Add(pause))
	}
	return note, paused
}

// SuccessorBackoff says that m has to wait before it gets another successor.
func (h History) SuccessorBackoff(m *Member) reason.Note {
	discarded := h.Discarded[m.ID()]
	if h.roster.retiredSinceDrain(m) {
		// The new retire tag has ended the back-off after the last drain, so earlier successors no longer count.
		ended := m.Node.Drain.Local(m.Node.Drain.Updated)
		discarded = lo.Filter(discarded, func(i cloud.Instance, _ int) bool { return i.Launched.After(ended) })
	}
	failures := h.Failures
	if m.HasVolume() && !m.Joined && m.Replaces() != "" && m.Instance.Source == h.template.Source {
		// The member took its old instance's volume before it could join, so it is a failure while it still runs.
		failures = append(slices.Clone(failures), m.Instance)
	}
	return cmp.Or(h.backoffAfter(failures, "never joined"), h.backoffAfter(discarded, "did not take its place"))
}

func (h History) backoffAfter(successors []cloud.Instance, fate string) reason.Note {
	var last time.Time
	for _, i := range successors {
		last = lo.Latest(last, i.Launched)
	}
	r := h.roster
	firstPause := atMostJoinTimeout(r.Spec, initialFailureBackoff)
	pause := r.Spec.JoinTimeout + ExponentialBackoff(firstPause, len(successors), maxFailureBackoff)
	if !r.Within(last, pause) || r.Retried(last) {
		return reason.Note{}
	}
	count := words.Plural(len(successors), "successor")
	note := reason.BackingOff.Note("%s from %s %s", count, h.template.Title(), fate)
	return note.Ending(", so the next waits until", last.Add(pause))
}

// ExponentialBackoff returns the pause after the nth failure in a row.
func ExponentialBackoff(first time.Duration, n int, limit time.Duration) time.Duration {
	for ; n > 1 && first < limit; n-- {
		first *= 2
	}
	return min(first, limit)
}
