package removal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

// hostsAgent keeps the node that runs the autoscaler. Not even force overrides it.
func hostsAgent(r Removal) reason.Note {
	if r.Pool.Self.Hosts(r.Member) {
		return reason.HostsAgent.Note("it runs this autoscaler")
	}
	return reason.Note{}
}

// protectionsUnread keeps an instance that has had a node, until it is known what keeps it.
func protectionsUnread(r Removal) reason.Note {
	if r.Node == nil && !r.Joined {
		return reason.Note{}
	}
	return r.Pool.ProtectionsUnread(r.Member)
}

// protected keeps a node for the meta scale_in_protected, even if the node is down, since its tasks may run on.
// The meta of a down node cannot be changed, so there the retire tag lifts the protection.
func protected(r Removal) reason.Note {
	p, found := lo.Find(r.ProtectedBy, func(p nomad.Protection) bool { return !p.IsData() })
	down := r.Node == nil || r.NodeIs(nomad.NodeDown)
	if !found || r.RetiredByForce() || down && r.Retired() {
		return reason.Note{}
	}
	job := "job " + p.Job.String()
	if p.Job == (nomad.JobID{}) {
		job = "a job"
	}

	var note reason.Note
	switch {
	case p.Kind == nomad.ByNodeMeta && r.Node == nil:
		note = reason.Protected.Note("its node's meta set %s when it went down", nomad.ProtectedMeta)
	case p.Kind == nomad.ByNodeMeta:
		note = reason.Protected.Note("the node's meta sets %s", nomad.ProtectedMeta)
	case down:
		note = reason.Protected.Note("it ran %s, whose meta sets %s, when its node went down", job, nomad.ProtectedMeta)
	default:
		note = reason.Protected.Note("it runs %s, whose meta sets %s", job, nomad.ProtectedMeta)
	}
	if r.cause.NeedsSuccessor {
		note.Detail += "; to replace it regardless, " + wayToForce(r)
	}
	return note
}

const forceIt = "set the instance's tag " + cloud.TagRetire + " to " + cloud.RetireByForce

// Kept says that the member's data or its protection keeps it.
func (r Removal) Kept() reason.Note { return cmp.Or(volumeEndsWithIt(r), r.HoldsData(), protected(r)) }

// HoldsData keeps a node for its host volumes, and names the ways out.
func (r Removal) HoldsData() reason.Note {
	data := r.Data()
	if len(data) == 0 || r.RetiredByForce() {
		return reason.Note{}
	}
	var ways []string
	// If a protection does not name its job, the plugin cannot see that the job has been purged.
	named := !slices.ContainsFunc(data, func(p nomad.Protection) bool {
		return p.Kind == nomad.ByStaticVolume && p.Job.Name == ""
	})
	if r.NodeIs(nomad.NodeReady) && named {
		ways = lo.Uniq(lo.Map(data, func(p nomad.Protection, _ int) string {
			return lo.Ternary(p.Kind == nomad.ByDynamicVolume, "delete the volume", "purge the job")
		}))
	}
	ways = append(ways, "name the volume in node_disposable_volumes")
	return reason.HostVolume.Note("it holds %s; to give that up, %s, or %s",
		describeData(data), strings.Join(ways, ", "), wayToForce(r))
}

// wayToForce says how an operator can make the instance go, whatever keeps it.
func wayToForce(r Removal) string {
	if !r.Pool.Backend.Tags {
		return "run aws-ec2 retire -force"
	}
	return forceIt
}

func describeData(data nomad.Protections) string {
	return words.List(lo.Map(data, func(p nomad.Protection, _ int) string { return DescribeVolume(p) }), " and ")
}

// DescribeVolume names the volume of a protection, and the job that wrote to it.
func DescribeVolume(p nomad.Protection) string {
	switch {
	case p.Volume == "" && p.Kind == nomad.ByDynamicVolume:
		return "a dynamic host volume"
	case p.Volume == "":
		return "a host volume of a service"
	case p.Kind == nomad.ByDynamicVolume:
		return fmt.Sprintf("the dynamic host volume %q", p.Volume)
	case p.Job.Name == "":
		return fmt.Sprintf("the host volume %q", p.Volume)
	}
	return fmt.Sprintf("the host volume %q of job %s", p.Volume, p.Job)
}

// holdsAwaitedDisk keeps the node of a failed allocation that has yet to be rescheduled. Its
// replacement needs the disk that is here, and no other node may have room for it.
func holdsAwaitedDisk(r Removal) reason.Note {
	if !r.NodeIs(nomad.NodeReady) || r.RetiredByForce() {
		return reason.Note{}
	}
	for _, a := range slices.Concat(r.Allocs, lo.FromPtr(r.Pool.Protectors).OnNode[r.Node.ID]) {
		if a.DiskAwaited && a.Next == "" {
			return reason.DiskMigrating.Note("%s has failed, and its replacement will need its disk", a.Name)
		}
	}
	return reason.Note{}
}

// Loss says what is lost with a member that goes by force, or that EC2 or its group is taking.
func Loss(m *roster.Member) reason.Note {
	data := m.Data()
	if len(data) == 0 || !m.RetiredByForce() && !reclaimed(m) {
		return reason.Note{}
	}
	return reason.HostData.Note("%s is lost with %s", describeData(data), m.ID())
}

// reclaimed reports whether the instance ends whatever the plugin does. After a scheduled
// event it may only be stopped, and then its disks are still there.
func reclaimed(m *roster.Member) bool { return m.Notice != nil && m.Notice.Imminent }

// abandoned reports whether an allocation uses a volume that goes with the node by force.
// No other node may have such a volume, so the removal does not wait for it to find one.
func abandoned(r Removal, a *nomad.Alloc) bool {
	group := r.Pool.Work.Group(a.Group)
	if !r.RetiredByForce() || group == nil {
		return false
	}
	return slices.ContainsFunc(group.Volumes, func(request nomad.VolumeRequest) bool {
		name := request.SourceFor(a.Index())
		isData := slices.ContainsFunc(r.Data(), func(p nomad.Protection) bool { return p.Volume == name })
		isDynamic := slices.ContainsFunc(r.Node.HostVolumes, func(v nomad.HostVolume) bool {
			return v.Name == name && v.Dynamic()
		})
		return !request.CSI && (isData || isDynamic)
	})
}

// terminationProtected keeps an instance that EC2 will not terminate.
func terminationProtected(r Removal) reason.Note { return r.Backoffs.TerminationProtection(r.Member) }

// refusedBefore keeps an instance that EC2 once refused to terminate. Only another try can
// show that the protection is off, so one is allowed if it moves no work and launches nothing.
func refusedBefore(r Removal) reason.Note {
	movesWork := r.Runs(func(a *nomad.Alloc) bool { return a.Wanted() && !a.JobType.PerNode() })
	launches := r.cause.NeedsSuccessor && r.State != roster.Broken
	if !movesWork && !launches {
		return reason.Note{}
	}
	return r.Backoffs.RefusedBefore(r.Member)
}
