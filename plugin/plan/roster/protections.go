package roster

import (
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils"
	"aws-ec2/scaleutils/nomad"
)

// StoredProtections returns what is on record as keeping an instance, as text. Its node may be nil.
// An Auto Scaling group's member has the record in its node's meta. The memory shows it as a tag until the
// Nomad servers show our write.
func StoredProtections(instance cloud.Instance, node *nomad.Node) string {
	text, tagged := instance.Tags.Lookup(cloud.TagProtectedBy)
	if tagged || node == nil {
		return text
	}
	return node.Meta[nomad.ProtectedByMeta]
}

// JobsInQuestion returns the jobs that must be read to tell whether they still keep a node. It leaves out
// a job whose live allocation among the protectors already settles that.
func JobsInQuestion(snap *Snapshot) []nomad.JobID {
	if snap.Protectors == nil {
		return nil
	}
	nodeOf := scaleutils.NodesByInstance(snap.Nodes, snap.Instances)
	live := liveProtectors(snap.Protectors)
	var jobs []nomad.JobID
	for _, i := range snap.Instances {
		if i.State.Gone() {
			continue
		}
		all := slices.Concat(nomad.ParseProtections(StoredProtections(i, nodeOf[i.ID])), snap.ProtectedBy[i.ID])
		for _, a := range snap.Protectors.OnNode[lastNodeID(i, nodeOf[i.ID])] {
			all = append(all, protectionsOf(a)...)
		}
		for _, p := range all {
			answered := live[p.Job] == nomad.JobProtected || live[p.Job] == nomad.JobUnprotected && p.IsData()
			if p.Job != (nomad.JobID{}) && !answered {
				jobs = append(jobs, p.Job)
			}
		}
	}
	return lo.Uniq(jobs)
}

// liveProtectors returns the standing of each job that has a live allocation among the protectors, as far as
// those allocations show it.
func liveProtectors(protectors *nomad.Protectors) map[nomad.JobID]nomad.JobStanding {
	live := map[nomad.JobID]nomad.JobStanding{}
	for _, allocs := range protectors.OnNode {
		for _, a := range allocs {
			if a.Wanted() {
				standing := lo.Ternary(a.Protected, nomad.JobProtected, nomad.JobUnprotected)
				live[a.Group.Job] = max(live[a.Group.Job], standing)
			}
		}
	}
	return live
}

// lastNodeID returns the ID of an instance's node. Allocations can outlast the node, and then only the tag names it.
func lastNodeID(instance cloud.Instance, node *nomad.Node) string {
	if node != nil {
		return node.ID
	}
	return instance.Tags.Get(cloud.TagNode)
}

func protectionsOf(a *nomad.Alloc) (all nomad.Protections) {
	if a.Protected {
		all = append(all, nomad.Protection{Kind: nomad.ByJobMeta, Job: a.Group.Job})
	}
	for _, volume := range a.Writes {
		all = append(all, nomad.Protection{Kind: nomad.ByStaticVolume, Volume: volume, Job: a.Group.Job})
	}
	return all
}

// protectionFinder works out what keeps each member.
type protectionFinder struct {
	*Snapshot
	disposable spec.VolumeNames
	live       map[nomad.JobID]nomad.JobStanding
}

// findProtections gives each member what Nomad shows to keep it, and what is on record and still holds.
func (r builder) findProtections() {
	f := protectionFinder{Snapshot: r.Snapshot, disposable: r.Spec.DisposableVolumes}
	if r.Protectors != nil {
		f.live = liveProtectors(r.Protectors)
	}
	for _, m := range r.Members {
		recorded := nomad.ParseProtections(StoredProtections(m.Instance, m.Node))
		remembered := r.ProtectedBy[m.ID()]
		if len(remembered) > 0 {
			recorded = slices.Concat(recorded, remembered)
		}
		holding := lo.Filter(recorded, func(p nomad.Protection, _ int) bool { return f.stillHolds(m, p) })
		shown := slices.DeleteFunc(f.shown(m), func(p nomad.Protection) bool { return f.seemsToBeSocket(m, p) })
		all := slices.Concat(shown, holding)
		all = slices.DeleteFunc(all, func(p nomad.Protection) bool { return p.IsData() && !f.isData(m, p) })
		m.ProtectedBy = all.Sorted()
	}
}

// shown returns the protections that Nomad shows now.
func (f protectionFinder) shown(m *Member) (all nomad.Protections) {
	if m.Node != nil && m.Node.Protected {
		all = append(all, nomad.Protection{Kind: nomad.ByNodeMeta})
	}
	for _, v := range m.hostVolumes() {
		if v.Dynamic() {
			all = append(all, nomad.Protection{Kind: nomad.ByDynamicVolume, Volume: v.Name})
		}
	}

	// A leaving node's own allocations show what came after the protectors were read.
	allocs := lo.Filter(m.Allocs, func(a *nomad.Alloc, _ int) bool {
		return (a.Protected || len(a.Writes) > 0) && (a.Wanted() || a.Migrating)
	})
	if f.Protectors != nil {
		allocs = append(allocs, f.Protectors.OnNode[lastNodeID(m.Instance, m.Node)]...)
	}
	for _, a := range allocs {
		// The tasks of a lost allocation run on until their client hears from the servers.
		cutOff := a.Status == nomad.AllocLost && !m.NodeIs(nomad.NodeReady)
		mayRun := a.Wanted() || cutOff && f.stillProtects(a.Group.Job)
		mayHaveWritten := a.Wanted() || cutOff || !f.isGone(a.Group.Job)
		for _, p := range protectionsOf(a) {
			if p.Kind == nomad.ByJobMeta && mayRun || p.Kind == nomad.ByStaticVolume && mayHaveWritten {
				all = append(all, p)
			}
		}
	}
	return all
}

// stillHolds reports whether a protection that is on record holds, although Nomad may not show it.
func (f protectionFinder) stillHolds(m *Member, p nomad.Protection) bool {
	known := m.Node != nil && m.Node.Unread == ""
	up := known && m.NodeIs(nomad.NodeReady)
	switch p.Kind {
	case nomad.ByNodeMeta:
		return !known
	case nomad.ByDynamicVolume:
		return !up
	case nomad.ByStaticVolume:
		return !up || !f.isGone(p.Job)
	case nomad.ByJobMeta:
		// The rest of this function is about protection by a job's meta.
	}
	// A drain for a scheduled event stops the job, and what the job left on the disks outlasts the event.
	if !up || m.State == Leaving && CauseIn(m.Terms).Forced {
		return f.stillProtects(p.Job)
	}
	// A job that can be read is not hidden, so the protectors would show it if it ran here.
	visible := p.Job == nomad.JobID{} || f.live[p.Job] != nomad.JobUnread || f.Jobs[p.Job] != nomad.JobUnread
	return f.Protectors == nil || f.Protectors.Unread[m.Node.ID] != "" || !visible
}

func (f protectionFinder) isGone(job nomad.JobID) bool {
	return f.Jobs[job] == nomad.JobGone && f.live[job] == nomad.JobUnread
}

func (f protectionFinder) stillProtects(job nomad.JobID) bool {
	return f.live[job] == nomad.JobProtected || f.Jobs[job] == nomad.JobProtected || f.Jobs[job] == nomad.JobUnread
}

// isData reports whether the contents of a protection's volume may not be lost.
func (f protectionFinder) isData(m *Member, p nomad.Protection) bool {
	if f.disposable.Covers(p.Volume) && !m.OnDataVolume(p.Volume) {
		return false
	}
	named := func(v nomad.HostVolume) bool { return v.Name == p.Volume }
	if v, offered := lo.Find(m.hostVolumes(), named); offered {
		return v.CanHoldData() && v.Dynamic() == (p.Kind == nomad.ByDynamicVolume)
	}
	return true
}

// seemsToBeSocket is for a volume that an allocation wrote to and the node does not show, as when Nomad has forgotten
// the node. If another node has a volume of that name which cannot hold data, this volume is taken to be the same.
// That guess never applies to a protection on record, which was judged by the node's own volume.
func (f protectionFinder) seemsToBeSocket(m *Member, p nomad.Protection) bool {
	if !p.IsData() || m.offersHostVolume(p.Volume) {
		return false
	}
	holdsNoData := func(v nomad.HostVolume) bool { return v.Name == p.Volume && !v.CanHoldData() }
	return slices.ContainsFunc(f.Nodes, func(n *nomad.Node) bool {
		return slices.ContainsFunc(n.HostVolumes, holdsNoData)
	})
}

func (m *Member) offersHostVolume(name string) bool {
	return slices.ContainsFunc(m.hostVolumes(), func(v nomad.HostVolume) bool { return v.Name == name })
}

func (m *Member) hostVolumes() []nomad.HostVolume {
	if m.Node == nil {
		return nil
	}
	return m.Node.HostVolumes
}

// Data returns those of the member's protections that are volumes. It leaves out the data volume, which outlives
// the instance.
func (m *Member) Data() nomad.Protections {
	return lo.Filter(m.ProtectedBy, func(p nomad.Protection, _ int) bool {
		onDataVolume := m.HasVolume() && p.Kind == nomad.ByStaticVolume && p.Volume == m.Ordinal.HostVolume()
		return p.IsData() && !onDataVolume
	})
}

// ProtectionsUnread says why what keeps a member is not known.
func (s *Snapshot) ProtectionsUnread(m *Member) reason.Note {
	if s.Protectors == nil {
		return s.allocationsUnread()
	}
	if cause := s.Protectors.Unread[lastNodeID(m.Instance, m.Node)]; cause != "" {
		return reason.Unjudged.Note("whether its work keeps it is not known, since %s", cause)
	}
	return reason.Note{}
}
