package sim

import (
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// noticeTime is how long a healthy plugin has to notice what keeps a node, and to record it.
const noticeTime = 4 * time.Minute

// stored is something on an instance that must not be lost with the instance. It is either the contents of a volume,
// or the tasks of a protected job, which run on while their client is cut off.
type stored struct {
	// volume is "" for a protected job.
	volume string
	// alloc is nil for a dynamic volume.
	alloc *alloc
	since time.Time
	// shown is true once Nomad has shown it to a healthy plugin for noticeTime.
	shown bool
}

// noteStored records what an allocation that has started to run keeps on its instance.
func (w *world) noteStored(a *alloc) {
	i, j := a.node.instance, a.job
	if j.protected {
		i.stored = append(i.stored, &stored{alloc: a, since: w.now})
	}
	m := j.mount
	writesStatic := m.volume != "" && !m.readOnly && !m.dynamic && !m.perAlloc
	if j.kind == nomad.Service && writesStatic && m.volume != dockerSocket {
		w.tell("%s writes to the volume %s of %s", a.Name, m.volume, i.ID)
		i.stored = append(i.stored, &stored{volume: m.volume, alloc: a, since: w.now})
	}
}

// followStored runs every 30 seconds, and marks what the plugin has had the time to record.
func (w *world) followStored() {
	w.after(30*time.Second, w.followStored)
	watching := w.watchedFor(noticeTime) && !w.partlyBlindWithin(noticeTime) &&
		!w.troubledWithin(noticeTime, allocsUnread, allocsHang, namespaceHides, listingSlow)

	for _, i := range w.members() {
		up := i.nodeReady()
		if up {
			i.forgetWhatIsOver()
		}
		for _, s := range i.stored {
			unchanged := up && w.since(i.node.statusSince) > noticeTime && w.since(i.changedByOperator) > noticeTime
			steady := unchanged && i.reachable()
			s.shown = s.shown || watching && steady && w.since(s.since) > noticeTime && w.shows(i, s)
		}
	}
}

// forgetWhatIsOver drops what no longer needs keeping. Call it only while the node is up.
func (i *instance) forgetWhatIsOver() {
	i.stored = filter(i.stored, func(s *stored) bool { return !s.over() })
}

// over reports whether the protected allocation has been stopped, or the job that wrote the volume is gone.
func (s *stored) over() bool {
	switch {
	case s.alloc == nil:
		return false
	case s.volume == "":
		return !s.alloc.Wanted()
	}
	return s.alloc.job.gone
}

// shows reports whether Nomad still lists the allocation or the dynamic volume.
func (w *world) shows(i *instance, s *stored) bool {
	if s.alloc == nil {
		return i.node != nil
	}
	return s.alloc.node == i.node && w.listed(s.alloc)
}

// mustKeep reports whether the policy and the jobs still want a stored thing kept.
func (w *world) mustKeep(s *stored) bool {
	if s.volume == "" {
		return !s.alloc.job.purged && (s.alloc.Wanted() || s.alloc.Status == nomad.AllocLost && !s.alloc.stoppedFirst)
	}
	return !w.disposable(s.volume) && (s.alloc == nil || !s.alloc.job.gone)
}

// mayHoldData reports whether Nomad has given the plugin cause to keep the instance. An allocation that was lost
// while it was pending counts, because Nomad does not say whether it had begun to write.
func (w *world) mayHoldData(i *instance) bool {
	if i.dynamicVolume != "" && !w.disposable(i.dynamicVolume) {
		return true
	}
	down := !i.nodeReady()
	return slices.ContainsFunc(i.placed, func(a *alloc) bool {
		m := a.job.mount
		writes := a.writes() != nil && !m.perAlloc && m.volume != dockerSocket && !w.disposable(m.volume)
		protected := a.job.protected && !a.job.purged
		return writes && (down || !a.job.gone) || protected && down
	})
}

func (w *world) disposable(volume string) bool {
	return slices.Contains([]string{"*", volume}, w.policy["node_disposable_volumes"])
}

// judgeData checks that a termination destroys nothing stored. Only EC2, an Auto Scaling group or an operator's force
// may do that.
func (p *process) judgeData(i *instance) {
	for _, s := range filter(i.stored, p.mustKeep) {
		switch {
		case i.reclaimed || !i.hookWaitBegan.IsZero():
		case i.forced():
			p.seen["data lost by force"]++
		case s.volume == "" && (p.underNotice(i) || i.has(cloud.TagRetire)):
			// EC2's event ends a protected job anyway. The retire tag says that the job on a dead node is over.
		case !s.shown && !p.shows(i, s):
			p.excuse(forgottenByNomad)
		case s.alloc == nil && i.node != nil && p.raced(i.node, p.listedNodes):
		case s.volume == "":
			p.breaks(keepsData, i.ID, "%s terminates %s, on which the protected %s may still run",
				p, i.ID, s.alloc.Name)
		default:
			p.breaks(keepsData, i.ID, "%s terminates %s, and with it the volume %s", p, i.ID, s.volume)
		}
	}
}

// forced reports whether the instance has the retire tag with the value force.
func (i *instance) forced() bool { return i.Tags.Get(cloud.TagRetire) == "force" }

// judgeDeadline checks a drain whose deadline has come in Nomad. A deadline that the plugin left there must not force
// it.
func (w *world) judgeDeadline(n *node) {
	i := n.instance
	chosen := n.removing && !n.drain.byClient() && i.noticed.IsZero()
	if chosen && !n.drain.forcedAtOnce {
		w.breaks(forcesNothingDead, i.ID, "a deadline that the plugin left in Nomad forces the drain of %s", i.ID)
	}
}

// judgeProtectedFromTermination checks that the plugin does not choose to drain or replace an instance that it knows
// EC2 will not terminate.
func (p *process) judgeProtectedFromTermination(verb string, i *instance) {
	n := i.node
	dead := !i.nodeReady() || !i.reachable() || n.drainedItself()
	// A release terminates nothing.
	if !i.terminationProtected || dead || p.underNotice(i) || !i.releaseOrdered.IsZero() {
		return
	}
	readable := !p.olderRole && p.since(i.protectedSince) > longestAction
	undoneForIt := n.drain.meta["nomad-autoscaler:undone"] == "termination-protected"
	refusedBefore := undoneForIt && i.terminationRefused.After(i.retired) && p.since(n.drain.updated) > longestAction
	works := slices.ContainsFunc(n.allocs, func(a *alloc) bool {
		return a.Wanted() && !a.JobType.PerNode() && p.since(a.Created) > longestAction
	})
	if readable || refusedBefore && works {
		p.breaks(sparesWork, i.ID, "%s %s %s, which EC2 will not terminate", p, verb, i.ID)
	}
}
