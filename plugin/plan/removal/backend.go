package removal

import (
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
)

// leftToBackend keeps a member that is its backend's to deal with.
func leftToBackend(r Removal) reason.Note {
	switch standing := r.Instance.Standing; {
	case r.Pool.Backend.RemovesAnyMember:
	case r.Node == nil:
		return reason.GroupMember.Note("it has no node in this cluster, so it is left to its group")
	case standing.Unhealthy:
		return reason.GroupMember.Note("its group finds it unhealthy, and replaces it")
	case standing.Lifecycle != cloud.InService:
		return reason.GroupMember.Note("its group has it as %s", standing.Lifecycle)
	default:
		if differs := r.Pool.Spec.Filter().Mismatch(r.Node); differs.Key != "" {
			return reason.GroupMember.Note("%s is %q, and its node has %q", differs.Key, differs.Want, differs.Have)
		}
	}
	return reason.Note{}
}

func scaleInProtection(r Removal) reason.Note {
	if r.Instance.Standing.Protected && lo.FromPtr(r.Pool.Spec.Protection) {
		return reason.Protected.Note("its group gives it scale-in protection, and scale_in_protection is true")
	}
	return reason.Note{}
}

// belowMinimum ends the removals that a backend would refuse, now that its bounds or its capacity have changed.
func belowMinimum(r Removal) reason.Note {
	if c := r.Pool.Backend.Capacity; c != nil && r.Count < c.Min && !r.Pool.MayBeEnding(r.Member).Set() {
		return reason.TakenBack.Note("the group would fall below its minimum size, which is %d", c.Min)
	}
	return reason.Note{}
}

// relaunched ends the removal of a member that has come back since, as from a warm pool.
func relaunched(r Removal) reason.Note {
	if r.Pool.Backend.ReusesInstances && r.Instance.Launched.After(r.terms.Started.Add(startSlack)) {
		return reason.TakenBack.Note("its group has launched it again")
	}
	return reason.Note{}
}
