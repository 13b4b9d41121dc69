package sim

import (
	"fmt"
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// deregistering reports whether the plugin has begun the instance's removal, and has yet to drain it.
func (i *instance) deregistering() bool {
	record := i.Tags.Removal()
	changedSince := slices.ContainsFunc(i.node.history, func(c nomad.Change) bool { return c.Index > record.Index })
	// A node that an operator had cordoned gets no cordon from the plugin, so only the tag shows its removal.
	taggedOnly := record.Open() && record.Cordoned && i.node.held && !changedSince
	return i.node.cordoned || taggedOnly
}

// cordonedInTheGap reports whether a cordon is the only change to a node since its removal's tag. Nomad does not
// record who cordoned a node. The plugin therefore takes a cordon within five minutes of the tag for its own.
func (w *world) cordonedInTheGap(i *instance) bool {
	if i.node == nil {
		return false
	}
	record := i.Tags.Removal()
	since := filter(i.node.history, func(c nomad.Change) bool { return c.Index > record.Index })
	if !record.Open() || len(since) != 1 {
		return false
	}
	return since[0].Cordon && since[0].At.Sub(record.Started) < 5*time.Minute && w.excuse(cordonedInTheGap)
}

// judgeTraffic checks that a new drain stops no work that gets traffic.
func (p *process) judgeTraffic(i *instance) {
	if p.underNotice(i) || p.troubledWithin(10*time.Minute, balancerDown) || p.since(p.lastFault) < 10*time.Minute {
		return
	}
	for _, g := range p.targetGroups {
		p.judgeTrafficIn(g, i)
	}
}

func (p *process) judgeTrafficIn(g targetGroup, i *instance) {
	const judged = "drain of a target judged, of %d groups, beside another pool: %t"
	p.seen[fmt.Sprintf(judged, len(p.targetGroups), p.neighbour)]++
	// A listing of targets lags, so a target counts as healthy only if it was so a while ago too.
	steady := func(i *instance) bool {
		return p.targetState(g, i, p.now) == cloud.TargetHealthy &&
			p.targetState(g, i, p.now.Add(-20*time.Second)) == cloud.TargetHealthy
	}
	if steady(i) {
		others := filter(p.instances, func(other *instance) bool { return other != i && steady(other) })
		// The last healthy target may be drained. The same plan may remove the others by later writes,
		// so the verdict waits for those.
		p.after(raceWindow, func() {
			anotherStays := slices.ContainsFunc(others, func(other *instance) bool {
				return !other.has(cloud.TagRemoval)
			})
			if anotherStays && p.since(p.lastFault) > raceWindow {
				p.breaks(keepsTraffic, i.ID, "%s drained %s, which was healthy", p, i.ID)
			}
		})
	}
	draining := p.targetState(g, i, p.now) == cloud.TargetDraining &&
		p.since(i.targets[g.arn].deregistered) > raceWindow
	if draining && i.node.status == nomad.NodeReady && i.leaving() {
		p.breaks(keepsTraffic, i.ID, "%s drains %s, which still has requests to finish", p, i.ID)
	}
}

// judgeTargetLeft checks that a member which serves in a settled pool is in every target group.
func (p *process) judgeTargetLeft(i *instance) {
	if !p.status.Ready || !i.ours() || !i.node.takesWork() || i.State != cloud.Running {
		return
	}
	for _, g := range p.targetGroups {
		state := p.targetState(g, i, p.now)
		if state == cloud.TargetAbsent || state == cloud.TargetDraining {
			p.breaks(keepsTraffic, i.ID, "%s serves, and is left %s", i.ID, state)
		}
	}
}
