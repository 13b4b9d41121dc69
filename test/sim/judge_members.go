package sim

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// instancesOf returns the pool's live instances that have an ordinal.
func (w *world) instancesOf(ordinal int) []*instance {
	return filter(w.members(), func(i *instance) bool { return ordinalIn(i.Tags) == ordinal })
}

// aheadForVolume returns the member that has the volume for which i waits, or that will get it first. It returns nil if
// there is none. The instances of one ordinal count once, whatever their other tags say.
func (w *world) aheadForVolume(i *instance) *instance {
	ordinal := ordinalIn(i.Tags)
	if ordinal == noOrdinal || !i.tagged() {
		return nil
	}
	ahead, _ := lo.Find(w.instancesOf(ordinal), func(other *instance) bool {
		first := other.disk != nil || slices.Index(w.instances, other) < slices.Index(w.instances, i)
		return first && other.Tags.Get(cloud.TagReplaces) != i.ID && !other.leaving()
	})
	return ahead
}

// wantedOrdinals returns how many ordinals, from 0 up, the policy asks for.
func (w *world) wantedOrdinals() int {
	if w.ownMetric {
		return max(min(w.neededOrdinals(), w.policyMax), w.spec.MinCount)
	}
	return max(w.asked, w.spec.MinCount)
}

// shownUp reports whether Nomad shows a node that has the ordinal's volume and serves.
func (w *world) shownUp(ordinal int) bool {
	return slices.ContainsFunc(w.nodes, func(n *node) bool {
		return n.instance.offers == hostVolumeOf(ordinal) && w.serves(n)
	})
}

// serves reports whether a node is ready, and all work that asks for its data volume is healthy there.
func (w *world) serves(n *node) bool {
	return n.status == nomad.NodeReady && !slices.ContainsFunc(w.dataJobs(), func(j *job) bool {
		healthy := slices.ContainsFunc(n.allocs, func(a *alloc) bool {
			return a.job == j && a.Wanted() && a.Status == nomad.AllocRunning && a.Health == nomad.Healthy
		})
		return n.instance.disk.holds < j.count && !healthy
	})
}

// isUp reports whether the instance is a member that work needs, and whose work is healthy.
func (w *world) isUp(i *instance) bool {
	return i.offers != "" && i.disk.holds < w.neededOrdinals() && i.reachable() && i.node != nil && w.serves(i.node)
}

// membersDown returns the ordinals that Nomad shows to be down, unhealthy or draining. It looks only at those that
// have data which work asks for.
func (w *world) membersDown() (down []int) {
	for ordinal := range w.neededOrdinals() {
		draining := slices.ContainsFunc(w.nodes, func(n *node) bool {
			return n.instance.offers == hostVolumeOf(ordinal) && n.status == nomad.NodeReady && n.draining()
		})
		if w.dataOf[ordinal] != nil && (draining || !w.shownUp(ordinal)) {
			down = append(down, ordinal)
		}
	}
	return down
}

// ordinalsView is what Nomad showed of a stateful pool all through a reading of the work.
type ordinalsView struct {
	at     time.Time
	down   []int
	needed int
}

func (w *world) viewOrdinals() ordinalsView {
	return ordinalsView{w.now, w.membersDown(), w.neededOrdinals()}
}

// until returns what has held from s to a later sight.
func (s ordinalsView) until(later ordinalsView) ordinalsView {
	down := filter(s.down, func(ordinal int) bool { return slices.Contains(later.down, ordinal) })
	return ordinalsView{s.at, down, min(s.needed, later.needed)}
}

// freshViewAge bounds the time from a reading of the work to a drain that rests on it.
const freshViewAge = 30 * time.Second

// judgeTakingDown checks that a new drain or a termination takes down no member while another is down. Only EC2 or an
// operator's force may take a second member.
func (p *process) judgeTakingDown(verb string, i *instance) {
	if !p.isUp(i) || p.underNotice(i) {
		return
	}
	if i.forced() {
		p.seen["member taken down by force"]++
		return
	}
	p.seen["member taken down"]++
	for _, other := range p.membersDown() {
		if other == i.disk.holds {
			continue
		}
		fellSince := p.since(p.ordinalsView.at) <= freshViewAge && !slices.Contains(p.ordinalsView.down, other)
		excused := fellSince && p.excuse(fellInTheGap)
		if !excused {
			p.breaks(oneAtATime, "", "%s %s %s, of ordinal %d, while ordinal %d is down",
				p, verb, i.ID, i.disk.holds, other)
		}
	}
	for _, n := range p.nodes {
		other := n.instance
		needed := other.offers != "" && other.disk.holds < p.neededOrdinals()
		if needed && !other.reachable() && p.serves(n) {
			p.excuse(heartbeatNotMissed)
		}
	}
}

// judgeMemberMove checks an allocation with a data volume that one of the plugin's drains is about to stop. A drain
// that has had to wait must not go on once another member is down.
func (w *world) judgeMemberMove(a *alloc) {
	i := a.node.instance
	if !w.isUp(i) || w.underNotice(i) || i.forced() {
		return
	}
	for _, other := range w.membersDown() {
		since, seen := w.downSince[other]
		if other != i.disk.holds && seen && w.couldReact(since, 0) {
			w.breaks(oneAtATime, "", "the drain of %s stops %s, though ordinal %d has been down for %s",
				i.ID, a.Name, other, w.since(since))
		}
	}
}

// judgeScaleIn checks that a scale-in takes the highest ordinal, and one that no work needs. A new drain is a scale-in
// if its member is sound, and no other instance waits for the member's volume.
func (p *process) judgeScaleIn(i *instance) {
	if i.offers == "" || !i.reachable() || !i.nodeReady() || i.node.drainedItself() || p.underNotice(i) {
		return
	}
	ordinal := i.disk.holds
	succeeded := slices.ContainsFunc(p.instances, func(other *instance) bool {
		lately := p.since(other.lastChange()) <= p.staleness()
		return other != i && other.disk == nil && ordinalIn(other.Tags) == ordinal && (other.ours() || lately)
	})
	if succeeded {
		return
	}
	p.seen["scale-in of an ordinal"]++
	neededSince := p.since(p.ordinalsView.at) <= freshViewAge && ordinal >= p.ordinalsView.needed
	if ordinal < p.neededOrdinals() && (!neededSince || !p.excuse(fellInTheGap)) {
		p.breaks(takesHighest, i.ID, "%s drains %s with no successor, though work asks for %s", p, i.ID, i.offers)
	}
	for _, higher := range p.counted() {
		sound := higher.offers != "" && higher.reachable() && !p.underNotice(higher)
		if ordinalIn(higher.Tags) > ordinal && sound && p.mustKnow(higher) {
			// The same plan may take the higher one too, by a later write.
			p.after(raceWindow, func() {
				if higher.ours() && !higher.leaving() && p.mustKnow(higher) && p.since(p.lastFault) > 2*raceWindow {
					p.breaks(takesHighest, "", "%s drained %s, of ordinal %d, and left %s, of ordinal %d",
						p, i.ID, ordinal, higher.ID, higher.disk.holds)
				}
			})
		}
	}
}

// minStartTimeout is the shortest time that any policy gives a member to come up.
const minStartTimeout = 3*time.Minute + 30*time.Second

// followMembers runs every ten seconds. It notes since when each member is down, and on which versions a member has
// failed.
func (w *world) followMembers() {
	w.after(10*time.Second, w.followMembers)
	since := map[int]time.Time{}
	for _, ordinal := range w.membersDown() {
		since[ordinal] = w.downSince[ordinal]
		if since[ordinal].IsZero() {
			since[ordinal] = w.now
		}
	}
	w.downSince = since

	for _, v := range w.disks {
		if !v.Attachment.Complete || v.holder.State != cloud.Running {
			continue
		}
		i := v.holder
		proven := v.Tags.Source(cloud.TagServed) == i.Source
		late := w.since(v.Attachment.Since) > minStartTimeout && (i.node == nil || !w.serves(i.node) && !i.leaving())
		if late && !proven {
			w.suspect[i.Source.Version] = true
		}
	}
}
