package sim

import (
	"slices"

	"aws-ec2/cloud"
)

func (i *instance) leaving() bool { return i.node != nil && (i.node.removing || i.deregistering()) }

// counted returns the members that are not being removed. An instance and its successor count once.
func (w *world) counted() []*instance {
	staying := filter(w.members(), func(i *instance) bool { return !i.leaving() && i.hookWaitBegan.IsZero() })
	replaced := map[*instance]bool{}
	var candidates []*instance
	for _, i := range staying {
		old := w.oldOf(i)
		switch {
		case old == nil || w.oldOf(old) != nil:
			candidates = append(candidates, i)
		case i.Tags.Get(cloud.TagCause) == "zone-failed" && w.servesAgain(old):
			continue // The old instance counts, and its successor does not.
		case !replaced[old]:
			// Of several successors, the first counts.
			replaced[old] = true
			candidates = append(candidates, i)
		}
	}
	return filter(candidates, func(i *instance) bool { return !replaced[i] })
}

// servesAgain reports whether an instance has come back from the failure of its zone.
func (w *world) servesAgain(i *instance) bool {
	return i.reachable() && !i.leaving() && !w.suffers(shiftedAway(i.Zone))
}

// oldOf returns the member that i replaces, or nil.
func (w *world) oldOf(i *instance) *instance {
	id := i.Tags.Get(cloud.TagReplaces)
	if id != "" {
		old := w.instance(id)
		if old != nil && old.ours() {
			return old
		}
	}
	if w.stateful && i.disk == nil {
		return w.aheadForVolume(i)
	}
	return nil
}

func countByZone(instances []*instance) map[string]int {
	zones := map[string]int{}
	for _, i := range instances {
		zones[i.Zone]++
	}
	return zones
}

// mustKnow reports whether the process has to know a member's present state. It need not if another process launched
// the member too lately for EC2 to list it. Nor need it if the member changed after the present action may have begun.
func (p *process) mustKnow(i *instance) bool {
	changed := i.node != nil && slices.ContainsFunc(i.node.changes, func(c change) bool {
		return (i.node.drain.status != "" || i.has(cloud.TagRemoval)) && p.since(c.at) <= longestAction
	})
	if changed || p.operatorChangeUnlisted(i) || i.orphan {
		return false
	}
	listed := i.history[0].at.Add(p.storming.lag)
	return i.launcher == p || listed.Before(p.born) || p.since(listed) > longestAction
}
