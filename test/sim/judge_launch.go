package sim

import (
	"slices"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// judgeLaunch checks that the instances which a launch has just started were needed.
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
		// The launch was wanted when it was first sent. The plugin can learn its outcome only by sending it again.
		return
	}
	oldID := l.Tags.Get(cloud.TagReplaces)
	old := p.instance(oldID)
	if old == nil || !p.underNotice(old) {
		p.judgeBlindWrite("launches", i)
	}
	p.judgeFailedZone("launches", i)
	if p.stateful {
		p.judgeLaunchOfOrdinal(i)
	}
	if oldID != "" {
		if l.Tags.Get(cloud.TagCause) == "zone-failed" {
			p.judgeZoneSuccessor(old)
		}
		p.seen["successor"]++
		if l.Tags.Get(cloud.TagCause) == "consolidate" {
			p.judgeSwap(l, old)
		}
		// An instance whose zone gets no traffic needs a successor as much as a dead one does.
		if !p.troubledWithin(longestAction, shiftedAway(old.Zone)) || l.Tags.Get(cloud.TagCause) != "zone-failed" {
			p.judgeProtectedFromTermination("launches a successor for", old)
		}
		p.judgeSuccessor(i, old)
		return
	}
	if p.stateful && p.fillsGap(i) {
		return
	}
	if p.ownMetric && !p.stateful {
		p.judgeLaunchForWork(i, len(out.Instances))
	}
	known := filter(p.counted(), func(k *instance) bool { return p.mustKnow(k) && !p.underNotice(k) })
	p.judgeLimit(i, known)
	// Of several successors, the plugin chooses the one whose zone the pair counts in.
	inZone := count(known, func(k *instance) bool { return k.Zone == i.Zone && p.oldOf(k) == nil })
	tooMany := len(known) > max(p.scaling, p.spec.MinCount) && inZone > p.spec.MinPerZone
	if tooMany && !slices.ContainsFunc(known, p.cordonedInTheGap) {
		p.breaks(survivesCrash, "", "%s launches %s, which makes %d where %d are asked for",
			p, i.ID, len(known), p.scaling)
	}
}

// judgeSuccessor checks that a member gets no second successor while its first is sound.
func (p *process) judgeSuccessor(i, old *instance) {
	earlier := filter(p.instances, func(other *instance) bool {
		return other != i && other.Tags.Get(cloud.TagReplaces) == old.ID
	})
	beingTaken := func(other *instance) bool {
		return p.underNotice(other) && (other.ours() || p.since(other.lastChange()) < longestAction)
	}
	if slices.ContainsFunc(earlier, beingTaken) {
		// This launch makes up for the successor that EC2 is taking.
		return
	}
	for _, other := range earlier {
		if other.ours() && !other.leaving() && !p.successorFailed(other, old) && p.mustKnow(other) {
			p.breaks(survivesCrash, old.ID, "%s launches %s to replace %s, as %s does already",
				p, i.ID, old.ID, other.ID)
		}
	}
}

// successorFailed reports whether the plugin may launch another successor before this one has gone.
func (p *process) successorFailed(successor, old *instance) bool {
	zone := successor.Zone
	switch {
	case p.troubledWithin(longestAction, shiftedAway(zone)):
		return true
	case successor.reachable():
		return false
	case p.underNotice(old) && p.since(successor.Launched) > p.spec.JoinTimeout:
		// An instance that EC2 is taking cannot wait for a failed successor to go.
		return true
	}
	return p.troubledWithin(longestAction, zoneDown(zone), nothingJoinsIn(zone)) || p.mostAreDownIn(zone)
}

// mostAreDownIn reports whether a zone has failed by the manual's measure. Its nodes may have died of separate causes.
func (p *process) mostAreDownIn(zone string) bool {
	joined := filter(p.members(), func(i *instance) bool { return i.Zone == zone && i.node != nil })
	down := count(joined, func(i *instance) bool { return i.node.status != nomad.NodeReady })
	return down >= 2 && 2*down > len(joined)
}
