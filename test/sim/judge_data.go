package sim

import (
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// noticeTime is how long a healthy plugin has to notice what keeps a node, and to record it.
const noticeTime = 4 * time.Minute

// stored is something on an instance that must not be lost with it: the contents of a
// volume, or the tasks of a protected job, which run on while their client is cut off.
type stored struct {
	// volume is "" for a protected job.
	volume string
	// alloc is nil for a dynamic volume.
	alloc *alloc
	since time.Time
	// shown is true once Nomad has shown it to a healthy plugin for noticeTime.
	shown bool
}

// noteStored is for each allocation that starts to run.
func (w *world) noteStored(a *alloc) {
	i, j := a.node.instance, a.job
	if j.protected {
		i.stored = append(i.stored, &stored{alloc: a, since: w.now})
	}
	if m := j.mount; j.kind == nomad.Service && m.volume != "" && !m.readOnly && !m.dynamic && !m.perAlloc &&
		m.volume != dockerSocket {
		w.tell("%s writes to the volume %s of %s", a.Name, m.volume, i.ID)
		i.stored = append(i.stored, &stored{volume: m.volume, alloc: a, since: w.now})
	}
}

// followStored notes, again and again, what the plugin has had the time to record.
func (w *world) followStored() {
	w.after(30*time.Second, w.followStored)
	watching := slices.ContainsFunc(w.processes, func(p *process) bool { return !p.dead && p.seesThePool(noticeTime) })
	watching = watching && !w.partlyBlindWithin(noticeTime) &&
		!w.troubledWithin(noticeTime, allocsUnread, allocsHang, namespaceHides, listingSlow)

	for _, i := range w.members() {
		up := i.node != nil && i.node.status == nomad.NodeReady
		if up {
			i.forgetWhatIsOver()
		}
		for _, s := range i.stored {
			steady := up && i.reachable() && w.since(i.node.statusSince) > noticeTime && w.since(i.handled) > noticeTime
			s.shown = s.shown || watching && steady && w.since(s.since) > noticeTime && w.shows(i, s)
		}
	}
}

// forgetWhatIsOver is for an instance whose node is up.
func (i *instance) forgetWhatIsOver() {
	i.stored = filter(i.stored, func(s *stored) bool { return !s.over() })
}

// over reports whether a node that is up has nothing left to keep.
func (s *stored) over() bool {
	switch {
	case s.alloc == nil:
		return false
	case s.volume == "":
		return !s.alloc.Wanted()
	}
	return s.alloc.job.gone
}

// shows reports whether Nomad tells of it now.
func (w *world) shows(i *instance, s *stored) bool {
	if s.alloc == nil {
		return i.node != nil
	}
	return s.alloc.node == i.node && w.listed(s.alloc)
}

// precious reports whether the policy and the jobs still want it kept.
func (w *world) precious(s *stored) bool {
	if s.volume == "" {
		return !s.alloc.job.purged && (s.alloc.Wanted() || s.alloc.Status == nomad.AllocLost && !s.alloc.stoppedFirst)
	}
	return !w.disposable(s.volume) && (s.alloc == nil || !s.alloc.job.gone)
}

// mayHoldData reports whether Nomad has given a plugin cause to keep the instance. It does not
// say whether an allocation that was lost while it was pending had begun to write.
func (w *world) mayHoldData(i *instance) bool {
	down := i.node == nil || i.node.status != nomad.NodeReady
	return i.dynamicVolume != "" && !w.disposable(i.dynamicVolume) ||
		slices.ContainsFunc(i.placed, func(a *alloc) bool {
			writes := a.writes() != nil && !a.job.mount.perAlloc && a.job.mount.volume != dockerSocket && !w.disposable(a.job.mount.volume)
			return writes && (down || !a.job.gone) || down && a.job.protected && !a.job.purged
		})
}

func (w *world) disposable(volume string) bool {
	return slices.Contains([]string{"*", volume}, w.policy["node_disposable_volumes"])
}

// judgeData is for each termination. Only EC2, a group or an operator's force may take what is stored.
func (p *process) judgeData(i *instance) {
	for _, s := range filter(i.stored, p.precious) {
		switch {
		case i.reclaimed || !i.expelled.IsZero():
		case i.forced():
			p.seen["data lost by force"]++
		case s.volume == "" && (p.doomed(i) || i.has(cloud.TagRetire)):
			// A protected job does not outlive EC2's event, and the retire tag says that a dead node's is over.
		case !s.shown && !p.shows(i, s):
			p.excuse(forgottenByNomad)
		case s.alloc == nil && i.node != nil && p.raced(i.node, p.listedNodes):
		case s.volume == "":
			p.breaks(
				keepsData,
				i.ID,
				"%s terminates %s, on which the protected %s may still run",
				p,
				i.ID,
				s.alloc.Name,
			)
		default:
			p.breaks(keepsData, i.ID, "%s terminates %s, and with it the volume %s", p, i.ID, s.volume)
		}
	}
}

// forced reports whether the instance has the retire tag with the value force.
func (i *instance) forced() bool { return i.Tags.Get(cloud.TagRetire) == "force" }

// judgeDeadline is for a drain whose deadline has come in Nomad.
func (w *world) judgeDeadline(n *node) {
	i := n.instance
	chosen := n.removing && !n.drain.byClient() && i.noticed.IsZero()
	if chosen && !n.drain.forcedAtOnce {
		w.breaks(forcesNothingDead, i.ID, "a deadline that the plugin left in Nomad forces the drain of %s", i.ID)
	}
}

// judgeProtectedFromTermination is for each drain or successor that the plugin chose.
func (p *process) judgeProtectedFromTermination(verb string, i *instance) {
	n := i.node
	dead := n == nil || !i.reachable() || n.status != nomad.NodeReady || n.drain.byClient() && !n.eligible
	// A release terminates nothing.
	if !i.locked || dead || p.doomed(i) || !i.releaseOrdered.IsZero() {
		return
	}
	readable := !p.olderRole && p.since(i.lockedAt) > longestAction
	refusedBefore := n.drain.meta["nomad-autoscaler:undone"] == "termination-protected" && i.refused.After(i.retired) &&
		p.since(n.drain.updated) > longestAction
	works := slices.ContainsFunc(n.allocs, func(a *alloc) bool {
		return a.Wanted() && !a.JobType.PerNode() && p.since(a.Created) > longestAction
	})
	if readable || refusedBefore && works {
		p.breaks(sparesWork, i.ID, "%s %s %s, which EC2 will not terminate", p, verb, i.ID)
	}
}
