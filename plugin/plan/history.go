package plan

import (
	"time"

	"aws-ec2/cloud"
)

// Back-offs keep launches that come to nothing from running up a bill. They are
// read from the instances that EC2 lists, which it does for an hour after their
// end, so they outlast a restart. Only launches from the policy's present
// template version count, so a new version is tried at once.
const (
	firstDeathPause, maxDeathPause     = 30 * time.Second, 10 * time.Minute
	firstFailurePause, maxFailurePause = 2 * time.Minute, 30 * time.Minute
	// stallMemory is how long a zone is tried last after the end of an instance
	// that never joined there.
	stallMemory = 15 * time.Minute
)

// history is how the pool's recent launches have fared.
type history struct {
	// lastJoin is when the newest instance that has joined was launched.
	lastJoin time.Time
	// deaths were failed by EC2 after it accepted them, and none has joined since.
	deaths []cloud.Instance
	// stalls are the instances of each zone that outlasted the boot wait, with no
	// later one of that zone joining.
	stalls map[string][]cloud.Instance
	// failures are the successors that never joined, with none joining since.
	failures []cloud.Instance
	// spent are the successors that are gone, by the instance they were to replace.
	spent map[string][]cloud.Instance
}

func (d *decider) readHistory() history {
	h := history{stalls: map[string][]cloud.Instance{}, spent: map[string][]cloud.Instance{}}
	lastJoinIn := map[string]time.Time{}
	var unjoined []cloud.Instance
	for _, i := range d.snap.Instances {
		if i.Source != d.snap.Template.Source || i.Tags.Get(cloud.TagLaunch) == "" || i.State == cloud.Requested {
			continue
		}
		if old := i.Tags.Get(cloud.TagReplaces); old != "" && i.State.Gone() && i.Death == nil {
			h.spent[old] = append(h.spent[old], i)
		}
		if d.joined(i) {
			h.lastJoin, lastJoinIn[i.Zone] = later(h.lastJoin, i.Launched), later(lastJoinIn[i.Zone], i.Launched)
		} else if !d.cutShort(i) {
			unjoined = append(unjoined, i)
		}
	}
	for _, i := range unjoined {
		recent := !i.Launched.Before(h.lastJoin)
		if i.Death != nil {
			if recent {
				h.deaths = append(h.deaths, i)
			}
			continue
		}
		if d.stalled(i) && i.Launched.After(lastJoinIn[i.Zone]) {
			h.stalls[i.Zone] = append(h.stalls[i.Zone], i)
		}
		if recent && i.State.Gone() && i.Tags.Get(cloud.TagReplaces) != "" {
			h.failures = append(h.failures, i)
		}
	}
	return h
}

// cutShort reports whether we terminated an instance before it had time to join.
func (d *decider) cutShort(i cloud.Instance) bool {
	ended, ok := d.snap.Ended[i.ID]
	return ok && ended.Sub(i.Launched) < d.soonerThanJoin(maxBootWait)
}

func (d *decider) stalled(i cloud.Instance) bool {
	forgotten := i.State.Gone() && !d.within(i.Launched, d.spec.JoinTimeout+stallMemory)
	return !forgotten && !d.within(i.Launched, d.soonerThanJoin(maxBootWait))
}

// dying says that instances die as they start, and whether that still pauses
// launches. A death for want of capacity is a refusal, and pauses nothing.
func (d *decider) dying() (note Note, paused bool) {
	var last cloud.Instance
	waves := map[string]map[string]bool{}
	most := 0
	for _, i := range d.history.deaths {
		if i.Death.Class == cloud.Capacity {
			continue
		}
		// One wave makes one launch in each zone.
		if waves[i.Zone] == nil {
			waves[i.Zone] = map[string]bool{}
		}
		waves[i.Zone][i.Tags.Get(cloud.TagLaunch)] = true
		most = max(most, len(waves[i.Zone]))
		if !i.Launched.Before(last.Launched) {
			last = i
		}
	}
	if most == 0 {
		return Note{}, false
	}
	pause := doubled(d.soonerThanJoin(firstDeathPause), most, maxDeathPause)
	note = LaunchesDying.note("EC2 accepted %s and then terminated it (%s)", last.ID, last.Death.Error())
	if paused = d.within(last.Launched, pause); paused {
		note.Detail += ", so launches pause until " + clock(last.Launched.Add(pause))
	}
	return note, paused
}

// backingOff says that m has to wait for another successor.
func (d *decider) backingOff(m *Member) Note {
	return firstOf(
		func() Note { return d.pauseAfter(d.history.failures, "never joined") },
		func() Note { return d.pauseAfter(d.history.spent[m.id()], "did not take its place") },
	)
}

func (d *decider) pauseAfter(successors []cloud.Instance, fate string) Note {
	if len(successors) == 0 {
		return Note{}
	}
	var last time.Time
	for _, i := range successors {
		last = later(last, i.Launched)
	}
	pause := d.spec.JoinTimeout + doubled(d.soonerThanJoin(firstFailurePause), len(successors), maxFailurePause)
	if !d.within(last, pause) {
		return Note{}
	}
	return BackingOff.note("%s from %s %s, so the next waits until %s",
		plural(len(successors), "successor"), versionOf(d.snap.Template), fate, clock(last.Add(pause)))
}
