package sim

import (
	"maps"
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

const (
	// hindranceLife is how long a refusal or a failure to join may steer launches.
	hindranceLife = 30 * time.Minute
	// launchMemory is how long a launch that EC2 does not list is still counted.
	launchMemory = 5 * time.Minute
)

func (i *instance) leaving() bool { return i.node != nil && (i.node.removing || i.deregistering()) }

// counted returns the members that are not being removed. A pair counts once.
func (w *world) counted() []*instance {
	staying := filter(w.members(), func(i *instance) bool { return !i.leaving() && i.expelled.IsZero() })
	replaced := map[*instance]bool{}
	return filter(filter(staying, func(i *instance) bool {
		old := w.oldOf(i)
		if old == nil || w.oldOf(old) != nil {
			return true
		}
		if i.Tags.Get(cloud.TagCause) == "zone-failed" && old.reachable() && !old.leaving() &&
			!w.suffers(shiftedAway(old.Zone)) {
			return false // The instance that it stood in for serves again.
		}
		first := !replaced[old]
		replaced[old] = true
		return first
	}), func(i *instance) bool { return !replaced[i] })
}

// oldOf returns the member that i replaces, or nil.
func (w *world) oldOf(i *instance) *instance {
	if id := i.Tags.Get(cloud.TagReplaces); id != "" {
		if old := w.instance(id); old != nil && old.ours() {
			return old
		}
	}
	if w.stateful && i.disk == nil {
		return w.seniorOf(i)
	}
	return nil
}

func tally(instances []*instance) map[string]int {
	zones := map[string]int{}
	for _, i := range instances {
		zones[i.Zone]++
	}
	return zones
}

// mustKnow reports whether the process has no excuse for overlooking a member. It
// has one if another process launched it too lately for EC2 to list it, or if
// someone else changed it after the action under way may have begun.
func (p *process) mustKnow(i *instance) bool {
	changed := i.node != nil && slices.ContainsFunc(i.node.changes, func(c change) bool {
		return (i.node.drain.status != "" || i.has(cloud.TagRemoval)) && p.since(c.at) <= longestAction
	})
	if changed || p.newlyHandled(i) || i.orphan {
		return false
	}
	listed := i.history[0].at.Add(p.storming.lag)
	return i.launcher == p || listed.Before(p.born) || p.since(listed) > longestAction
}

// judgeLaunch holds the instances that a launch has just started against the need.
func (p *process) judgeLaunch(l cloud.Launch, out cloud.Outcome) {
	if len(out.Instances) == 0 {
		return
	}
	i := p.instance(out.Instances[0].ID)
	if i.neighbours() {
		return
	}
	if !i.tagged() {
		p.breaks(survivesCrash, i.ID, "%s launches %s without the pool's tag", p, i.ID)
	}
	if p.sentBefore[l.ID] {
		// It was wanted when it was first sent, and only sending it again settles it.
		return
	}
	if old := p.instance(l.Tags.Get(cloud.TagReplaces)); old == nil || !p.doomed(old) {
		p.judgeSight("launches", i)
	}
	p.judgeFailedZone("launches", i)
	if p.stateful {
		p.judgeLaunchOfOrdinal(i)
	}
	if old := l.Tags.Get(cloud.TagReplaces); old != "" {
		if l.Tags.Get(cloud.TagCause) == "zone-failed" {
			p.judgeStandIn(p.instance(old))
		}
		p.seen["successor"]++
		if l.Tags.Get(cloud.TagCause) == "consolidate" {
			p.judgeSwap(l, p.instance(old))
		}
		p.judgeProtectedFromTermination("launches a successor for", p.instance(old))
		p.judgeSuccessor(i, p.instance(old))
		return
	}
	if p.stateful && p.fillsGap(i) {
		return
	}
	if p.ownMetric && !p.stateful {
		p.judgeLaunchForWork(i, len(out.Instances))
	}
	known := filter(p.counted(), func(k *instance) bool { return p.mustKnow(k) && !p.doomed(k) })
	p.judgeLimit(i, known)
	// Of several successors, the plugin chooses the one whose zone the pair counts in.
	inZone := count(known, func(k *instance) bool { return k.Zone == i.Zone && p.oldOf(k) == nil })
	if len(known) > max(p.scaling, p.spec.MinCount) && inZone > p.spec.MinPerZone &&
		!slices.ContainsFunc(known, p.cordonedInTheGap) {
		p.breaks(
			survivesCrash,
			"",
			"%s launches %s, which makes %d where %d are asked for",
			p,
			i.ID,
			len(known),
			p.scaling,
		)
	}
}

func (p *process) judgeSuccessor(i, old *instance) {
	twins := filter(
		p.instances,
		func(twin *instance) bool { return twin != i && twin.Tags.Get(cloud.TagReplaces) == old.ID },
	)
	if slices.ContainsFunc(twins, func(twin *instance) bool {
		return p.doomed(twin) && (twin.ours() || p.since(twin.history[len(twin.history)-1].at) < longestAction)
	}) {
		// This launch makes up for that one, and repeats nothing.
		return
	}
	for _, twin := range twins {
		// An instance that EC2 is taking cannot wait for a failed successor to go.
		failed := p.doomed(old) && !twin.reachable() && p.since(twin.Launched) > p.spec.JoinTimeout
		// Nor can one whose successor's zone has failed.
		failed = failed || p.troubledWithin(longestAction, shiftedAway(twin.Zone)) ||
			!twin.reachable() && p.troubledWithin(longestAction, zoneDown(twin.Zone), nothingJoinsIn(twin.Zone))
		failed = failed || !twin.reachable() && p.mostAreDownIn(twin.Zone)
		if twin.ours() && !twin.leaving() && !failed && p.mustKnow(twin) {
			p.breaks(
				survivesCrash,
				old.ID,
				"%s launches %s to replace %s, as %s does already",
				p,
				i.ID,
				old.ID,
				twin.ID,
			)
		}
	}
}

// mostAreDownIn reports whether a zone has failed by the manual's measure, though its nodes may each have died alone.
func (p *process) mostAreDownIn(zone string) bool {
	joined := filter(p.members(), func(i *instance) bool { return i.Zone == zone && i.node != nil })
	down := count(joined, func(i *instance) bool { return i.node.status != nomad.NodeReady })
	return down >= 2 && 2*down > len(joined)
}

// census is the pool as a Scale found it.
type census struct {
	at      time.Time
	counted []*instance
	// undisturbed is true if the pool was at rest, and the plugin knew all of it.
	undisturbed bool
	// spare are the members that nothing at all keeps.
	spare []*instance
}

func (p *process) beforeScale() census {
	c := census{at: p.now, counted: p.counted(), spare: filter(p.members(), p.spare)}
	c.undisturbed = len(c.counted) == len(p.members()) && p.since(p.lastWrite) > p.storming.lag+longestAction &&
		!slices.ContainsFunc(p.instances, func(i *instance) bool {
			unwell := i.node == nil || i.node.status != nomad.NodeReady || i.State != cloud.Running || i.notice != nil
			lately := p.since(i.history[len(i.history)-1].at) <= p.storming.lag || p.since(i.handled) <= launchMemory
			return i.ours() && unwell || lately ||
				!i.joined && p.since(i.Launched) < hindranceLife+p.spec.JoinTimeout && !i.elsewhere
		})
	return c
}

// spare reports whether a member is idle and in service, and always has been.
func (w *world) spare(i *instance) bool {
	n := i.node
	if n == nil || !n.takesWork() || n.protected || n.drain.status != "" || i.has(cloud.TagRemoval) || i.locked ||
		i.State != cloud.Running ||
		w.mayHoldData(i) {
		return false
	}
	return !w.troubledWithin(longestAction, nodeUnread(n)) && !slices.ContainsFunc(n.allocs, func(a *alloc) bool {
		return (!a.Finished() || w.since(a.Modified) < longestAction) &&
			(a.JobType != nomad.System || w.spec.Selector == "empty")
	})
}

// judgeEvenness checks that moving one launch, or one removal, to another zone
// would not have left the zones more even.
func (p *process) judgeEvenness(before census) {
	meddled := slices.ContainsFunc(p.instances, func(i *instance) bool {
		newSuccessor := i.has(cloud.TagReplaces) && p.since(i.Launched) < longestAction
		newStatus := i.node != nil && p.since(i.node.statusSince) < longestAction
		return !i.handled.Before(before.at) || i.notice != nil && i.ours() || newSuccessor || newStatus
	})
	meddled = meddled || p.since(p.troubles[otherCluster].until) < longestAction
	if !before.undisturbed || meddled || p.hadNoChoiceOfZone(before) || p.ownMetric ||
		p.since(p.hindered) < hindranceLife ||
		p.storming.interfering > 0 {
		return
	}
	p.seen["evenness judged"]++
	was, is := tally(before.counted), tally(p.counted())
	spare := tally(filter(before.spare, func(i *instance) bool {
		return i.ours() && p.spare(i) && (p.spec.OnDemandBase == 0 || i.Market == cloud.Spot)
	}))
	for _, zone := range allZones {
		for _, other := range filter(allZones, p.lists) {
			if !p.grouped && is[zone] > was[zone] && is[zone] > is[other]+1 {
				p.breaks(keepsEven, "", "%s grows the zones from %v to %v", p, was, is)
			}
			if is[zone] < was[zone] && p.lists(zone) && is[other] > is[zone]+1 && spare[other] > 0 {
				p.breaks(
					keepsEven,
					"",
					"%s shrinks the zones from %v to %v, though %v have idle nodes",
					p,
					was,
					is,
					slices.Sorted(maps.Keys(spare)),
				)
			}
		}
	}
}

// hadNoChoiceOfZone reports whether a stateful pool has scaled in, or has grown by an ordinal that had a volume
// already.
func (w *world) hadNoChoiceOfZone(before census) bool {
	resumed := slices.ContainsFunc(w.counted(), func(i *instance) bool {
		return !slices.Contains(before.counted, i) && slices.ContainsFunc(w.disks, func(v *disk) bool {
			return ordinalIn(v.Tags) == ordinalIn(i.Tags) && v.history[0].at.Before(before.at)
		})
	})
	return w.stateful && (resumed || len(w.counted()) < len(before.counted))
}

// judgeLoop follows the counts that a closed loop takes the pool to.
func (p *process) judgeLoop(from, to int) {
	if len(p.counted()) >= maxCount {
		p.breaks(staysStable, "", "the pool has run to its max of %d", maxCount)
	}
	// Repairs that back off, and scheduled events, can outlast the recovery and move the metric.
	mending := slices.ContainsFunc(p.members(), func(i *instance) bool {
		dead := !i.reachable() && i.Launched.Before(p.began.Add(p.storm)) && !p.pinned(i) && !i.lostItsMarker()
		return dead || p.doomed(i)
	})
	if !p.calm || p.since(p.began) < p.storm+recovery || p.since(p.agentsBack) < recovery || mending {
		p.turns = nil
		return
	}
	// The work no longer changes, so one overshoot and its correction is all it takes.
	if p.turns = slices.Compact(append(p.turns, min(max(to-from, -1), 1))); len(p.turns) > 2 && !p.hunts() {
		p.breaks(staysStable, "", "the pool oscillates under a steady load")
	}
}

// hunts reports whether the strategy swings because the count holds a dead member, which the plugin
// takes for an operator's: its client's own drain has replaced the marker of the plugin's.
func (w *world) hunts() bool {
	return len(w.turns) > 2 && slices.ContainsFunc(w.members(), (*instance).lostItsMarker)
}

func (i *instance) lostItsMarker() bool {
	n := i.node
	return n != nil && n.drain.byClient() && n.drain.before == nomad.Drained && !n.eligible
}

// pinned reports whether an operator has ruled out the repair of an instance. A failed
// successor has to go before the next is launched, so protecting that does it too.
func (w *world) pinned(i *instance) bool {
	return w.spec.JoinTimeout == 0 || i.locked || i.node != nil && i.node.protected || w.mayHoldData(i) ||
		slices.ContainsFunc(
			w.members(),
			func(s *instance) bool { return s.locked && !s.reachable() && w.oldOf(s) == i },
		)
}
