package sim

import (
	"aws-ec2/scaleutils/nomad"
)

// judgeDesiredCapacity checks a write of the desired capacity. Lowering it would have the group terminate a member
// undrained. It may rise to the count that is asked for, plus the members that are leaving.
func (p *process) judgeDesiredCapacity(desired int) {
	overtaken := desired > p.readDesired && p.lastResize.isNewsTo(p)
	if desired < p.desired && (!overtaken || !p.excuse(raisedInTheGap)) {
		p.breaks(sparesWork, "", "%s lowers the desired capacity from %d to %d", p, p.desired, desired)
	}
	// A member that was leaving may have gone, or been taken back, since the plan's reading.
	leaving := count(p.instances, func(i *instance) bool {
		longGone := i.State.Gone() && p.since(i.lastChange()) >= longestAction
		return i.leaving() && !longGone || i.node != nil && !p.mustKnow(i)
	})
	if desired > max(p.scaling, p.spec.MinCount)+leaving && desired > p.desired {
		p.breaks(survivesCrash, "", "%s sets the desired capacity to %d, where %d are asked for and %d leave",
			p, desired, p.scaling, leaving)
	}
}

// judgeLiveMembers checks that a scale-in's drain leaves the group as many live members as were asked for.
func (p *process) judgeLiveMembers(n *node, marker nomad.Marker) {
	if !p.grouped || n.removing || marker.Reason != "surplus" {
		return
	}
	p.seen["drain in a group"]++
	lost := count(p.instances, func(i *instance) bool {
		terminating := i.State.Gone() || !i.hookWaitBegan.IsZero()
		return terminating && !i.terminated && p.since(i.lastChange()) < longestAction
	})
	left := len(p.counted()) - 1
	if left+lost < p.scaling && !p.raced(n, p.readNode[n.id]) {
		p.breaks(sparesWork, n.instance.ID, "%s drains %s, which leaves %d live members where %d are asked for",
			p, n.instance.ID, left, p.scaling)
	}
	if p.hasSuffered(refreshing, longestAction) {
		p.breaks(sparesWork, n.instance.ID, "%s drains %s during an instance refresh", p, n.instance.ID)
	}
}
