package sim

import (
	"maps"
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

const (
	// setbackMemory is how long a refusal or a failure to join may steer launches.
	setbackMemory = 30 * time.Minute
	// launchMemory is how long the plugin still counts a launch that EC2 does not list.
	launchMemory = 5 * time.Minute
)

// poolBeforeScale is the pool as a Scale found it.
type poolBeforeScale struct {
	at      time.Time
	counted []*instance
	// undisturbed is true if the pool was at rest, and the plugin knew all of it.
	undisturbed bool
	// spare are the members that nothing at all keeps.
	spare []*instance
}

func (p *process) beforeScale() poolBeforeScale {
	c := poolBeforeScale{at: p.now, counted: p.counted(), spare: filter(p.members(), p.spare)}
	allCounted := len(c.counted) == len(p.members())
	c.undisturbed = allCounted && p.since(p.lastWrite) > p.staleness() && !slices.ContainsFunc(p.instances, p.unsettled)
	return c
}

// unsettled reports whether an instance could give the plugin cause to prefer one zone to another.
func (w *world) unsettled(i *instance) bool {
	unhealthy := !i.nodeReady() || i.State != cloud.Running || i.notice != nil
	changedLately := w.since(i.lastChange()) <= w.storming.lag || w.since(i.changedByOperator) <= launchMemory
	notJoined := !i.joined && !i.elsewhere && w.since(i.Launched) < setbackMemory+w.spec.JoinTimeout
	return i.ours() && unhealthy || changedLately || notJoined
}

// spare reports whether a member is idle and in service, and always has been.
func (w *world) spare(i *instance) bool {
	n := i.node
	if n == nil || !n.takesWork() || i.State != cloud.Running {
		return false
	}
	kept := n.protected || i.terminationProtected || w.mayHoldData(i)
	everRemoved := n.drain.status != "" || i.has(cloud.TagRemoval)
	if kept || everRemoved || w.troubledWithin(longestAction, nodeUnread(n)) {
		return false
	}
	return !slices.ContainsFunc(n.allocs, func(a *alloc) bool {
		ranLately := !a.Finished() || w.since(a.Modified) < longestAction
		return ranLately && (a.JobType != nomad.System || w.spec.Selector == "empty")
	})
}

// judgeEvenness checks that moving one launch, or one removal, to another zone
// would not have left the zones more even.
func (p *process) judgeEvenness(before poolBeforeScale) {
	disturbed := slices.ContainsFunc(p.instances, func(i *instance) bool {
		newSuccessor := i.has(cloud.TagReplaces) && p.since(i.Launched) < longestAction
		newStatus := i.node != nil && p.since(i.node.statusSince) < longestAction
		return !i.changedByOperator.Before(before.at) || i.notice != nil && i.ours() || newSuccessor || newStatus
	})
	disturbed = disturbed || p.since(p.troubles[otherCluster].until) < longestAction
	if !before.undisturbed || disturbed || p.storming.interfering > 0 {
		return
	}
	if p.hadNoChoiceOfZone(before) || p.ownMetric || p.since(p.lastSetback) < setbackMemory {
		return
	}
	p.seen["evenness judged"]++
	was, is := countByZone(before.counted), countByZone(p.counted())
	spare := countByZone(filter(before.spare, func(i *instance) bool {
		return i.ours() && p.spare(i) && (p.spec.OnDemandBase == 0 || i.Market == cloud.Spot)
	}))
	for _, zone := range allZones {
		for _, other := range filter(allZones, p.lists) {
			takesLaunches := !p.grouped && !p.troubledWithin(longestAction, shiftedAway(other))
			if takesLaunches && is[zone] > was[zone] && is[zone] > is[other]+1 {
				p.breaks(keepsEven, "", "%s grows the zones from %v to %v", p, was, is)
			}
			if is[zone] < was[zone] && p.lists(zone) && is[other] > is[zone]+1 && spare[other] > 0 {
				p.breaks(keepsEven, "", "%s shrinks the zones from %v to %v, though %v have idle nodes",
					p, was, is, slices.Sorted(maps.Keys(spare)))
			}
		}
	}
}

// hadNoChoiceOfZone reports whether a stateful pool has scaled in, or has grown by an ordinal that had a volume
// already.
func (w *world) hadNoChoiceOfZone(before poolBeforeScale) bool {
	resumed := slices.ContainsFunc(w.counted(), func(i *instance) bool {
		return !slices.Contains(before.counted, i) && slices.ContainsFunc(w.disks, func(v *disk) bool {
			return ordinalIn(v.Tags) == ordinalIn(i.Tags) && v.history[0].at.Before(before.at)
		})
	})
	return w.stateful && (resumed || len(w.counted()) < len(before.counted))
}
