package removal

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

// leftToBackend keeps a member of an Auto Scaling group that the group, and not the plugin, has to deal with.
func leftToBackend(r Removal) reason.Note {
	standing := r.Instance.Standing
	switch {
	case r.Pool.Backend.RemovesAnyMember:
	case standing.Unhealthy && r.Pool.Backend.ReplacesUnhealthy:
		return reason.GroupMember.Note("its group finds it unhealthy, and replaces it")
	case standing.Lifecycle != cloud.InService && (!standing.OnStandby() || r.State != roster.Leaving):
		return reason.GroupMember.Note("its group has it as %s", standing.Lifecycle)
	case r.Node == nil:
		return cmp.Or(mayHaveBeenANode(r), r.Pool.MayBeEnding(r.Member))
	default:
		differs := r.Pool.Spec.Filter().Mismatch(r.Node)
		if differs.Key != "" {
			return reason.GroupMember.Note("%s is %q, and its node has %q", differs.Key, differs.Want, differs.Have)
		}
	}
	return reason.Note{}
}

// mayHaveBeenANode keeps a member without a node, if the member may once have had a node that held data. Nomad may have
// collected that node, and with it the meta that recorded the data. The member may go if the plugin has watched it
// since its launch and saw no node, or if nothing in the pool suggests data or protection.
func mayHaveBeenANode(r Removal) reason.Note {
	holdsData := func(v nomad.HostVolume) bool {
		return v.CanHoldData() && !r.Pool.Spec.DisposableVolumes.Covers(v.Name)
	}
	mayBeKept := func(m *roster.Member) bool {
		return len(m.ProtectedBy) > 0 || m.Node != nil && slices.ContainsFunc(m.Node.HostVolumes, holdsData)
	}
	watched := r.Instance.Launched.After(r.Pool.FirstListed)
	if slices.ContainsFunc(r.Targets, func(t roster.Target) bool { return t.State == cloud.TargetHealthy }) {
		return reason.GroupMember.Note(
			"it has no node, and yet is a healthy target; terminate it yourself if it may go")
	}
	unwatchedRisk := !watched && (r.Instance.Standing.Protected || r.Pool.First(mayBeKept) != nil)
	if r.Pool.HadNode[r.ID()] || unwatchedRisk {
		return reason.GroupMember.Note(
			"it has no node, and may have had one with data; terminate it yourself if it may go")
	}
	return reason.Note{}
}

// noLongerBeyond undoes the removal of a member that was beyond the group's desired capacity, once that capacity has
// risen.
func noLongerBeyond(r Removal) reason.Note {
	// A return from standby would raise the desired capacity once more.
	inService := r.Instance.Standing.Lifecycle == cloud.InService
	beyond := r.cause.Reason == reason.BeyondCapacity
	if beyond && inService && r.Pool.Unlaunched() > 0 && !r.Pool.MayBeEnding(r.Member).Set() {
		return reason.TakenBack.Note("the group's desired capacity has risen to %d", r.Pool.Backend.Capacity.Desired)
	}
	return reason.Note{}
}

// WorthWaitingFor reports whether the drain of a member that its group is terminating should get more time.
func (r Removal) WorthWaitingFor() bool {
	progresses := r.terms.Timeout == 0 || r.Pool.Within(lastProgress(r), r.terms.Timeout)
	return r.NodeIs(nomad.NodeReady) && progresses
}

// busyPause is how long an instance is left alone after AWS has said that it cannot be ended just now.
const busyPause = 10 * time.Second

func instanceBusy(r Removal) reason.Note {
	said := r.Pool.Busy[r.ID()]
	if r.Pool.Within(said, busyPause) {
		busy := reason.BackingOff.Note("AWS cannot end it just now")
		return busy.Ending(", so it is asked again at", said.Add(busyPause))
	}
	return reason.Note{}
}

func scaleInProtection(r Removal) reason.Note {
	if r.Instance.Standing.Protected && lo.FromPtr(r.Pool.Spec.Protection) && !r.RetiredByForce() {
		return reason.Protected.Note("its group gives it scale-in protection, and scale_in_protection is true")
	}
	return reason.Note{}
}

// belowMinimum ends the removals that a backend would refuse, now that its bounds or its capacity have changed.
func belowMinimum(r Removal) reason.Note {
	c := r.Pool.Backend.Capacity
	if c != nil && r.Count < c.Min && !r.Pool.MayBeEnding(r.Member).Set() {
		return reason.TakenBack.Note("the group would fall below its minimum size, which is %d", c.Min)
	}
	return reason.Note{}
}

// relaunched undoes a removal if the group has launched the member again since it began, as from a warm pool.
func relaunched(r Removal) reason.Note {
	if r.Pool.Backend.ReusesInstances && r.Instance.Launched.After(r.terms.Started.Add(startSlack)) {
		return reason.TakenBack.Note("its group has launched it again")
	}
	return reason.Note{}
}
