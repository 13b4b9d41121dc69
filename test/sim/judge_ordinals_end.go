package sim

import (
	"slices"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
)

// judgeOrdinalsLeft checks the members and the volumes of a stateful pool that has settled.
func (p *process) judgeOrdinalsLeft(reasons *plan.Plan) {
	if p.metricErr != nil {
		p.breaks(settles, "", "the metric of %s stays in doubt: %v", p, p.metricErr)
	}
	for ordinal := range p.wantedOrdinals() {
		p.judgeOrdinalLeft(ordinal, reasons)
	}
	p.judgeHighestLeft()
	p.judgeSizesLeft()
}

// lostItsMarks reports whether a volume's cluster tag names no known server, through no fault of the plugin's. A
// volume that is attached to a member with a node does not count, because the node shows whose it is.
func (w *world) lostItsMarks() bool {
	return slices.ContainsFunc(w.disks, func(v *disk) bool {
		vouched := v.holder != nil && v.holder.node != nil && v.holder.ours()
		return v.markOutdated && !v.gone && !vouched && !w.servers.MatchesMark(v.Tags.Get(cloud.TagCluster))
	})
}

// nodeOf returns the pool's instance whose ready node offers the ordinal's volume, or nil.
func (w *world) nodeOf(ordinal int) *instance {
	for _, i := range w.instancesOf(ordinal) {
		if i.offers != "" && i.reachable() && i.nodeReady() {
			return i
		}
	}
	return nil
}

// judgeOrdinalLeft checks that an ordinal has a node, on a version that works. Otherwise the world must have an
// obstacle, and the plugin must give a reason.
func (p *process) judgeOrdinalLeft(ordinal int, reasons *plan.Plan) {
	flaw := "without a node"
	i := p.nodeOf(ordinal)
	if i != nil {
		flaw = "on a version that does not work"
		if p.defects[i.Source.Version] == "" || ordinal >= p.neededOrdinals() {
			p.seen["ordinal ends with its node"]++
			return
		}
	}
	obstacle := p.obstacleToOrdinal(ordinal)
	if obstacle == "" {
		p.breaks(settles, "", "ordinal %d is left %s, and nothing is in the way", ordinal, flaw)
		return
	}
	p.seen["ordinal ends "+flaw+": "+obstacle]++
	explained := slices.ContainsFunc(reasons.Steps, func(s *plan.Step) bool { return s.Reason != reason.InService })
	silent := !explained && len(reasons.Warnings) == 0 && p.scaleErr == nil
	if silent && i == nil && !p.shownUp(ordinal) {
		p.breaks(saysWhy, "", "ordinal %d is left %s, and nothing says why", ordinal, flaw)
	}
}

// obstacleToOrdinal says what keeps an ordinal from having a sound member, or returns "".
func (w *world) obstacleToOrdinal(ordinal int) string {
	obstacle := w.obstacleToVolume(ordinal)
	if obstacle != "" {
		return obstacle
	}
	for _, i := range w.instancesOf(ordinal) {
		obstacle = w.obstacleTo(i)
		if obstacle != "" {
			return obstacle
		}
	}
	adopted := slices.ContainsFunc(w.counted(), func(i *instance) bool { return i.offers == "" && i.joined })
	switch {
	case w.defects[w.version] != "" && !w.hasFallback():
		return "no version has served"
	case w.awaitsLower(ordinal):
		return "a lower ordinal has to come first"
	case len(w.instancesOf(ordinal)) == 0 && len(w.counted()) >= w.wantedOrdinals() && adopted:
		return "an adopted node takes its place in the count"
	}
	return ""
}

// awaitsLower reports whether an ordinal that has never had a volume lies above one that lacks a volume or an instance.
func (w *world) awaitsLower(ordinal int) bool {
	for lower := range ordinal {
		if w.dataOf[lower] == nil || len(w.instancesOf(lower)) == 0 {
			return w.dataOf[ordinal] == nil
		}
	}
	return false
}

// anotherIsDown reports whether any other ordinal that work needs, or that has an instance, is not up.
func (w *world) anotherIsDown(ordinal int) bool {
	for other := range mostMembers {
		inPlay := len(w.instancesOf(other)) > 0 || other < w.neededOrdinals() && w.dataOf[other] != nil
		if other != ordinal && inPlay && (!w.shownUp(other) || w.nodeOf(other) == nil) {
			return true
		}
	}
	return false
}

// hasFallback reports whether a volume names a sound version that has served.
func (w *world) hasFallback() bool {
	return slices.ContainsFunc(w.disks, func(v *disk) bool {
		served := v.Tags.Source(cloud.TagServed)
		return !v.gone && served != cloud.Source{} && w.defects[served.Version] == ""
	})
}

// obstacleToVolume says why the ordinal's volume can go to no new instance, or returns "".
func (w *world) obstacleToVolume(ordinal int) string {
	v := w.dataOf[ordinal]
	used := filter(w.claims(ordinal), func(v *disk) bool { return v.Used() })
	switch {
	case v != nil && v.gone:
		return "its volume is gone"
	case len(used) == 0 && slices.ContainsFunc(w.disks, func(v *disk) bool { return v.gone && v.holds == ordinal }):
		return "its volume was given up"
	case len(used) > 1:
		return "two volumes claim it"
	case len(used) == 0:
		return ""
	case used[0].holder != nil && !used[0].holder.ours():
		return "its volume is with an instance that has left the pool"
	case !w.lists(used[0].Zone):
		return "the policy has no subnet in its volume's zone"
	}
	return ""
}

// obstacleToMember says what a stateful pool adds to the obstacles to a replacement, or returns "".
func (w *world) obstacleToMember(i *instance) string {
	ordinal := ordinalIn(i.Tags)
	obstacle := w.obstacleToVolume(ordinal)
	if obstacle != "" {
		return obstacle
	}
	sound := w.defects[i.Source.Version] == "" && i.reachable() && !i.has(cloud.TagRetire)
	switch {
	case w.defects[w.version] != "" && !w.hasFallback():
		return "no version has served"
	case sound && w.suspect[w.version]:
		return "a member has failed on the policy's version"
	case w.anotherIsDown(ordinal) && i.reachable():
		return "another member is down"
	case i.disk == nil && w.awaitsLower(ordinal):
		return "a lower ordinal has to come first"
	}
	return ""
}

// judgeHighestLeft checks that the highest ordinal is gone, if neither the policy nor any work asks for it.
func (p *process) judgeHighestLeft() {
	if len(p.counted()) <= p.wantedOrdinals() {
		return
	}
	highest := slices.MaxFunc(p.counted(), func(a, b *instance) int { return ordinalIn(a.Tags) - ordinalIn(b.Tags) })
	ordinal := ordinalIn(highest.Tags)
	switch {
	case ordinal < p.neededOrdinals():
		p.seen["ends over the count, since work needs the volume"]++
	case count(p.members(), func(i *instance) bool { return i.node != nil && i.node.takesWork() }) < 2:
		// A scale-in leaves one node that takes work.
	case p.spare(highest) && p.obstacleTo(highest) == "":
		p.breaks(settles, highest.ID, "the pool stays too large, though nothing keeps %s, of ordinal %d: %v",
			highest.ID, ordinal, p.scaleErr)
	}
}

// judgeSizesLeft checks that each volume that serves has at least the policy's size.
func (p *process) judgeSizesLeft() {
	for ordinal := range mostMembers {
		i := p.nodeOf(ordinal)
		if i == nil || !i.node.takesWork() || p.obstacleToVolume(ordinal) != "" {
			continue
		}
		size := p.spec.DataVolume.SizeGiB
		if i.disk.SizeGiB < size {
			p.breaks(settles, "", "%s, of ordinal %d, stays at %d GiB where the policy says %d",
				i.disk.ID, ordinal, i.disk.SizeGiB, size)
		}
	}
}
