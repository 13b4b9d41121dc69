package removal

import (
	"slices"
	"time"

	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

const (
	// placeGrace is how long stopped work may wait for a place before its drain
	// is undone. Room that another allocation is just giving up arrives within it.
	placeGrace = 10 * time.Second
	// clockSlack allows for the difference between Nomad's clock and ours.
	clockSlack = time.Minute
)

// Moving reports whether work that must leave the node has no new place yet.
func (r Removal) Moving() bool {
	return r.Runs(func(a *nomad.Alloc) bool { return r.stranded(a) || a.Wanted() && !a.JobType.PerNode() })
}

// HandedOver reports whether the node's services run elsewhere, and are healthy.
func (r Removal) HandedOver() bool {
	return !workUnseen(r).Set() && !r.Runs(LiveService) && !r.Runs(r.stranded) && !slices.ContainsFunc(healthPending(r), r.stillWaits)
}

// drained reports whether this removal, and not an earlier one, stopped a.
func (r Removal) drained(a *nomad.Alloc) bool {
	return a.Migrating && a.Stopping && a.Modified.After(r.terms.Started.Add(-clockSlack))
}

// stranded reports whether the drain stopped a, and Nomad has no place for it.
func (r Removal) stranded(a *nomad.Alloc) bool {
	return r.drained(a) && a.Next == "" && r.Moved.Queued[a.Group]
}

func (r Removal) placeDeadline(a *nomad.Alloc) time.Time {
	return roster.Later(a.Modified, r.terms.Started).Add(placeGrace)
}

// movedService returns the replacement of a service that the drain stopped, or nil.
func (r Removal) movedService(a *nomad.Alloc) *nomad.Alloc {
	if !r.drained(a) || a.JobType != nomad.Service {
		return nil
	}
	return r.Moved.Next[a.Next]
}
