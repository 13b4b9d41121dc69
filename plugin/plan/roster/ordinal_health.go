package roster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// ordinalJudge tells which members are up.
type ordinalJudge struct{ *Roster }

// judgeOrdinals says of each ordinal which task groups need its volume, and whether they are up.
func (r ordinalJudge) judgeOrdinals() {
	if !r.Spec.Stateful() {
		return
	}
	r.DataGroups = r.findDataGroups()
	for _, o := range r.Ordinals {
		o.WantedBy = lo.Filter(r.DataGroups, func(id nomad.TaskGroupID, _ int) bool {
			return asksFor(r.Work.Group(id), o)
		})
		o.Down = r.whyDown(o)
	}
	for _, o := range r.Ordinals {
		o.Failing = r.isFailing(o)
	}
}

// findDataGroups returns the task groups that ask for a data volume, and could run on the pool's nodes.
// Another stateful pool's jobs ask for the same names.
func (r ordinalJudge) findDataGroups() []nomad.TaskGroupID {
	if r.WorkUnseen().Set() {
		return nil
	}
	var candidates []nomad.TaskGroupID
	for id, job := range r.Work.Jobs {
		for _, g := range job.Groups {
			if HighestDataIndex(*g) >= 0 {
				candidates = append(candidates, nomad.TaskGroupID{Job: id, Name: g.Name})
			}
		}
	}
	slices.SortFunc(candidates, func(a, b nomad.TaskGroupID) int {
		return cmp.Or(cmp.Compare(a.Job.String(), b.Job.String()), cmp.Compare(a.Name, b.Name))
	})
	nodes := lo.Compact(lo.Map(r.Own, func(i cloud.Instance, _ int) *nomad.Node { return r.nodeOf[i.ID] }))
	return fit.MeantFor(nodes, r.Work, candidates)
}

// HighestDataIndex returns the highest ordinal whose volume a task group asks for, or -1.
func HighestDataIndex(g nomad.TaskGroup) int {
	highest := -1
	for _, request := range g.Volumes {
		if request.CSI {
			continue
		}
		var index int
		_, err := fmt.Sscanf(request.Source, DataVolumeName+"[%d]", &index)
		switch {
		case err == nil && g.Count > 0:
			highest = max(highest, index)
		case request.Source == DataVolumeName && request.PerAlloc:
			highest = max(highest, g.Count-1)
		}
	}
	return highest
}

// asksFor reports whether a task group asks for an ordinal's host volume, through per_alloc or by its full name.
func asksFor(g *nomad.TaskGroup, o *Ordinal) bool {
	return slices.ContainsFunc(g.Volumes, func(request nomad.VolumeRequest) bool {
		if request.CSI {
			return false
		}
		byIndex := request.PerAlloc && request.Source == DataVolumeName && o.Number < g.Count
		return byIndex || request.Source == o.HostVolume() && g.Count > 0
	})
}

// whyDown says why an ordinal's member, or the work on it, is not in service. It returns "" if both are.
func (r ordinalJudge) whyDown(o *Ordinal) string {
	m := o.User
	switch {
	case m == nil:
		return "no instance has its volume"
	case m.State == Leaving:
		return m.ID() + " is being removed"
	case m.TakenByAWS:
		return "EC2 is taking " + m.ID()
	case !m.NodeIs(nomad.NodeReady) || m.Instance.State.Halted():
		return m.ID() + " has no ready node"
	case m.Node.Draining():
		return m.ID() + " is being drained"
	case m.Node.Unread == "" && !m.offersHostVolume(o.HostVolume()):
		return fmt.Sprintf("the node of %s does not offer the host volume %q", m.ID(), o.HostVolume())
	}
	for _, id := range o.WantedBy {
		a := m.Alloc(func(a *nomad.Alloc) bool { return a.Group == id && a.Wanted() })
		switch {
		case r.Work.Jobs[id.Job].Type != nomad.Service:
		case a == nil:
			return fmt.Sprintf("job %s does not run on %s", id.Job, m.ID())
		case a.Health == nomad.Unhealthy:
			return fmt.Sprintf("%s was found unhealthy; "+
				"if it has recovered, have Nomad judge it again with nomad alloc stop %.8s", a.Name, a.ID)
		case a.Status != nomad.AllocRunning || a.Health != nomad.Healthy:
			return a.Name + " has not reported its health"
		}
	}
	return r.whyWorkIsMissing(o)
}

// whyWorkIsMissing looks for a job that has written to the volume, and that the reading of the work does not show.
// Either the job cannot be read, or its last allocation has failed.
func (r ordinalJudge) whyWorkIsMissing(o *Ordinal) string {
	for _, a := range lo.FromPtr(r.Protectors).OnNode[o.User.Node.ID] {
		runsAgain := o.User.Runs(func(other *nomad.Alloc) bool { return other.Group == a.Group && other.Wanted() })
		switch {
		case r.WorkUnseen().Set() || !slices.Contains(a.Writes, o.HostVolume()):
		case r.Work.Unread[a.Group.Job] != "":
			return fmt.Sprintf("job %s cannot be read", a.Group.Job)
		case a.Status == nomad.AllocFailed && a.Next == "" && !a.Stopping && !runsAgain:
			return a.Name + " has failed, and has not been rescheduled"
		}
	}
	return ""
}

// InPlay reports whether the ordinal is one of the pool's members, or should be. An ordinal whose node joined
// without a volume is not.
func (o *Ordinal) InPlay() bool {
	if o.Slot == nil || o.Slot.Holder((*Member).Fate) == nil {
		return o.HasData() && len(o.WantedBy) > 0
	}
	return o.HasData() || !o.Slot.Current.Joined
}

// isFailing reports whether the member's template version is to blame for the ordinal being down. It is to blame only
// if the state of no other ordinal explains that.
func (r ordinalJudge) isFailing(o *Ordinal) bool {
	if !r.failsOnNewVersion(o) {
		return false
	}
	return !slices.ContainsFunc(r.Ordinals, func(other *Ordinal) bool {
		return other != o && r.explainsFailure(other, o.User)
	})
}

// failsOnNewVersion reports whether the ordinal's member is still down after its time to get healthy, on a
// template version that has yet to serve on that volume.
func (r ordinalJudge) failsOnNewVersion(o *Ordinal) bool {
	m := o.User
	proven := r.Ordinals.Proven(o)
	if m == nil || o.Volume == nil || m.Instance.State != cloud.Running || m.CutOff {
		return false
	}
	if m.Instance.Source == (cloud.Source{}) || proven == (cloud.Source{}) || m.Instance.Source.Same(proven) {
		return false
	}
	if !m.Joined {
		return m.State == Broken && o.AttachmentTo(m.ID()).Complete
	}
	workKnown := !r.WorkUnseen().Set() && len(r.Work.Unread) == 0
	if m.State != Serving || m.TakenByAWS || o.Down == "" || !workKnown {
		return false
	}
	unhealthy := m.Runs(func(a *nomad.Alloc) bool {
		return a.Wanted() && a.Health == nomad.Unhealthy && slices.Contains(o.WantedBy, a.Group)
	})
	return unhealthy || !r.Within(r.Ordinals.BootBegan(m.Instance), HealthWait(r.Roster))
}

// explainsFailure reports whether another ordinal's state may be why m is down. Work may need the other members to get
// healthy. A node needs no other member in order to join. But if another member's node was lost while m booted, the
// fault is probably wider than m's template version.
func (r ordinalJudge) explainsFailure(other *Ordinal, m *Member) bool {
	theirs := other.User
	switch {
	case !other.InPlay() || other.Down == "":
		return false
	case !m.Joined:
		return theirs != nil && theirs.Joined && theirs.UnreadySince.After(r.Ordinals.BootBegan(m.Instance))
	}
	// Two members that fail on one new version are no excuse for each other.
	return !r.failsOnNewVersion(other) || !theirs.Instance.Source.Same(m.Instance.Source)
}

// HealthWait is how long a new member has, once it has its volume, to join and to get its work healthy.
func HealthWait(r *Roster) time.Duration { return 2 * r.JoinWait() }

// rolledBack makes a member due whose template version has failed on its volume.
func rolledBack(r *Roster, m *Member) string {
	if !m.HasVolume() {
		return ""
	}
	failed := m.Ordinal.Failed()
	served := r.Ordinals.Proven(m.Ordinal)
	if !failed.Same(m.Instance.Source) || served == (cloud.Source{}) || served.Same(failed) {
		return ""
	}
	return fmt.Sprintf("its work did not get healthy on template %s, and last was on %s",
		failed.VersionText(), served.VersionText())
}
