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

// seniorOf returns the member that has, or is first to get, the volume for which i waits, or nil.
// The instances of one ordinal count once, whatever their other tags say.
func (w *world) seniorOf(i *instance) *instance {
	ordinal := ordinalIn(i.Tags)
	if ordinal == noOrdinal || !i.tagged() {
		return nil
	}
	senior, _ := lo.Find(w.instancesOf(ordinal), func(other *instance) bool {
		first := other.disk != nil || slices.Index(w.instances, other) < slices.Index(w.instances, i)
		return first && other.Tags.Get(cloud.TagReplaces) != i.ID && !other.leaving()
	})
	return senior
}

// wantedOrdinals returns how many, from 0 up, the policy asks for.
func (w *world) wantedOrdinals() int {
	if w.ownMetric {
		return max(min(w.neededOrdinals(), w.most), w.spec.MinCount)
	}
	return max(w.asked, w.spec.MinCount)
}

// shownUp reports whether Nomad shows a ready node with the ordinal's volume, on which all work that asks for it is
// healthy.
func (w *world) shownUp(ordinal int) bool {
	return slices.ContainsFunc(
		w.nodes,
		func(n *node) bool { return n.instance.offers == hostVolumeOf(ordinal) && w.serves(n) },
	)
}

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

// membersDown returns the ordinals that have data which work asks for, and that Nomad shows to be down, unhealthy or
// draining.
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

// sight is what Nomad showed of a stateful pool all through a reading of the work.
type sight struct {
	at     time.Time
	down   []int
	needed int
}

func (w *world) sightNow() sight { return sight{w.now, w.membersDown(), w.neededOrdinals()} }

// until returns what has held from s to a later sight.
func (s sight) until(later sight) sight {
	down := filter(s.down, func(ordinal int) bool { return slices.Contains(later.down, ordinal) })
	return sight{s.at, down, min(s.needed, later.needed)}
}

// freshSight bounds the time from a reading of the work to a drain that rests on it.
const freshSight = 30 * time.Second

// judgeTakingDown is for each new drain, and for each termination. Only EC2 or an operator's force may take a second
// member.
func (p *process) judgeTakingDown(verb string, i *instance) {
	if !p.isUp(i) || p.doomed(i) {
		return
	}
	if i.forced() {
		p.seen["member taken down by force"]++
		return
	}
	p.seen["member taken down"]++
	for _, other := range p.membersDown() {
		fellSince := p.since(p.sight.at) <= freshSight && !slices.Contains(p.sight.down, other)
		if other != i.disk.holds && (!fellSince || !p.excuse(fellInTheGap)) {
			p.breaks(
				oneAtATime,
				"",
				"%s %s %s, of ordinal %d, while ordinal %d is down",
				p,
				verb,
				i.ID,
				i.disk.holds,
				other,
			)
		}
	}
	for _, n := range p.nodes {
		if other := n.instance; other.offers != "" && !other.reachable() && other.disk.holds < p.neededOrdinals() &&
			p.serves(n) {
			p.excuse(heartbeatNotMissed)
		}
	}
}

// judgeMemberMove is for each allocation with a data volume that a drain of the plugin's is about to stop.
// A drain that has had to wait must not go on once another member has fallen.
func (w *world) judgeMemberMove(a *alloc) {
	i := a.node.instance
	if !w.isUp(i) || w.doomed(i) || i.forced() {
		return
	}
	for _, other := range w.membersDown() {
		if since, seen := w.downSince[other]; other != i.disk.holds && seen && w.couldReact(since, 0) {
			w.breaks(
				oneAtATime,
				"",
				"the drain of %s stops %s, though ordinal %d has been down for %s",
				i.ID,
				a.Name,
				other,
				w.since(since),
			)
		}
	}
}

// judgeScaleIn is for each new drain. That of a sound member with no other instance to take its volume is a scale-in.
func (p *process) judgeScaleIn(i *instance) {
	if i.offers == "" || !i.reachable() || i.node.status != nomad.NodeReady ||
		i.node.drain.byClient() && !i.node.eligible ||
		p.doomed(i) {
		return
	}
	ordinal := i.disk.holds
	succeeded := slices.ContainsFunc(p.instances, func(other *instance) bool {
		lately := p.since(other.history[len(other.history)-1].at) <= p.storming.lag+longestAction
		return other != i && other.disk == nil && ordinalIn(other.Tags) == ordinal && (other.ours() || lately)
	})
	if succeeded {
		return
	}
	p.seen["scale-in of an ordinal"]++
	neededSince := p.since(p.sight.at) <= freshSight && ordinal >= p.sight.needed
	if ordinal < p.neededOrdinals() && (!neededSince || !p.excuse(fellInTheGap)) {
		p.breaks(takesHighest, i.ID, "%s drains %s with no successor, though work asks for %s", p, i.ID, i.offers)
	}
	for _, higher := range p.counted() {
		if ordinalIn(higher.Tags) > ordinal && higher.offers != "" && higher.reachable() && !p.doomed(higher) &&
			p.mustKnow(higher) {
			// The same plan may take the higher one too, by a later write.
			p.after(raceWindow, func() {
				if higher.ours() && !higher.leaving() && p.mustKnow(higher) && p.since(p.lastFault) > 2*raceWindow {
					p.breaks(
						takesHighest,
						"",
						"%s drained %s, of ordinal %d, and left %s, of ordinal %d",
						p,
						i.ID,
						ordinal,
						higher.ID,
						higher.disk.holds,
					)
				}
			})
		}
	}
}

// leastPatience is the shortest time that any policy gives a member to come up.
const leastPatience = 3*time.Minute + 30*time.Second

// followMembers notes, again and again, since when each member is down, and which versions have had a member fail.
func (w *world) followMembers() {
	w.after(10*time.Second, w.followMembers)
	since := map[int]time.Time{}
	for _, ordinal := range w.membersDown() {
		if since[ordinal] = w.downSince[ordinal]; since[ordinal].IsZero() {
			since[ordinal] = w.now
		}
	}
	w.downSince = since

	for _, v := range filter(w.disks, func(v *disk) bool { return v.Attachment.Complete && v.holder.State == cloud.Running }) {
		i := v.holder
		proven := v.Tags.Source(cloud.TagServed) == i.Source
		late := w.since(v.Attachment.Since) > leastPatience && (i.node == nil || !w.serves(i.node) && !i.leaving())
		if late && !proven {
			w.suspect[i.Source.Version] = true
		}
	}
}
