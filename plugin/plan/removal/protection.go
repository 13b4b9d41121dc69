package removal

import (
	"slices"
	"strings"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

const retireIt = "; tag the instance " + cloud.TagRetire + " to replace it regardless"

// These are the values of the protected-by tag that name no job.
const byNodeMeta, byHostVolume = "node-meta", "host-volume"

func protected(r Removal) reason.Note {
	// The meta of a node that is down cannot be changed.
	if r.Node != nil && r.Node.Protected && (!r.Retired() || !r.NodeIs(nomad.NodeDown)) {
		return reason.Protected.Note("the node's meta sets %s", nomad.ProtectedMeta)
	}
	for _, a := range r.Allocs {
		switch group := r.Pool.Work.Group(a.Group); {
		case !a.Wanted():
		case a.ID == r.Pool.AgentAlloc:
			return reason.HostsAgent.Note("it runs this autoscaler")
		case group != nil && group.Protected:
			return reason.Protected.Note("it runs job %s, whose meta sets %s", a.Group.Job, nomad.ProtectedMeta)
		}
	}
	return reason.Note{}
}

// protectedWhileDown keeps an instance whose client is down, as its tasks may run on.
func protectedWhileDown(r Removal) reason.Note {
	switch job := ProtectedBy(r.Pool, r.Member); {
	case job == "" || r.Retired():
		return reason.Note{}
	case job == byNodeMeta:
		return reason.Protected.Note("its node's meta set %s when it went down%s", nomad.ProtectedMeta, retireIt)
	case job == byHostVolume:
		return reason.HostVolume.Note("it held a dynamic host volume when its node went down%s", retireIt)
	case r.Pool.WorkUnseen().Reason == reason.WorkUnread:
		return r.Pool.WorkUnseen()
	default:
		return reason.Protected.Note("it ran job %s, whose meta sets %s, when its node went down%s", job, nomad.ProtectedMeta, retireIt)
	}
}

// ProtectedBy says what protected the member when its node went down: the node's meta, a
// volume, or a job that has not stopped, as "namespace/job". Nomad forgets lost allocations
// within hours and the node within a day, so the plan records the answer in a tag.
func ProtectedBy(pool *roster.Roster, m *roster.Member) string {
	if m.Node != nil && !m.NodeIs(nomad.NodeDown) {
		return ""
	}
	tagged := m.Instance.Tags.Get(cloud.TagProtectedBy)
	switch known := m.Node != nil && m.Node.Unread == ""; {
	case known && m.Node.Protected:
		return byNodeMeta
	case known && volumeOf(m.Node) != "":
		return byHostVolume
	case !known && (tagged == byNodeMeta || tagged == byHostVolume), pool.WorkUnseen().Set():
		return tagged
	}
	namespace, name, _ := strings.Cut(tagged, "/")
	id := nomad.JobID{Namespace: namespace, Name: name}
	if job := pool.Work.Jobs[id]; pool.Work.Unread[id] != "" || job != nil && slices.ContainsFunc(job.Groups, isProtected) {
		return tagged
	}
	if a := m.Alloc(func(a *nomad.Alloc) bool { return a.Status == nomad.AllocLost && isProtected(pool.Work.Group(a.Group)) }); a != nil {
		return a.Group.Job.Namespace + "/" + a.Group.Job.Name
	}
	return ""
}

func isProtected(g *nomad.Group) bool { return g != nil && g.Protected }

// dynamicVolume keeps the data of a volume that was made on the node, in use or not.
func dynamicVolume(r Removal) reason.Note {
	if r.Node == nil || r.Retired() || volumeOf(r.Node) == "" {
		return reason.Note{}
	}
	return reason.HostVolume.Note("it holds the dynamic host volume %q%s, or delete the volume", volumeOf(r.Node), retireIt)
}

// volumeOf names a dynamic host volume that keeps the node, or returns "".
func volumeOf(n *nomad.Node) string {
	if i := slices.IndexFunc(n.HostVolumes, nomad.HostVolume.Dynamic); i >= 0 && !n.Unprotected {
		return n.HostVolumes[i].Name
	}
	return ""
}

// DataAtRisk warns of each job that writes to a static host volume of the member, and
// does not protect its node. What a system job writes there is taken to be about the node.
func DataAtRisk(work *nomad.Work, m *roster.Member) (notes []reason.Note) {
	for _, a := range m.Allocs {
		group := work.Group(a.Group)
		if group == nil || !a.Wanted() || a.JobType.PerNode() || group.Protected || m.Node.Protected || m.Node.Unprotected {
			continue
		}
		for _, v := range group.Volumes {
			dynamic := slices.ContainsFunc(m.Node.HostVolumes, func(h nomad.HostVolume) bool { return h.Name == v.Source && h.Dynamic() })
			if !v.CSI && !v.ReadOnly && !dynamic {
				notes = append(notes, reason.HostData.Note(`job %s writes to the host volume %q, whose data goes with the instance; to keep its nodes, set the job's meta %s = "true"`,
					a.Group.Job, v.Source, nomad.ProtectedMeta))
			}
		}
	}
	return notes
}
