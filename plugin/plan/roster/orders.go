package roster

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/spec"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

// withOrders returns the snapshot with the operator's orders in force.
func withOrders(s spec.Spec, snap *Snapshot, nodeOf map[string]*nomad.Node) *Snapshot {
	with := *snap
	with.Orders = newestOrders(s, snap, nodeOf)
	if snap.ASG != nil {
		with.Instances = withRetirements(snap.Instances, snap.ASG.OwnTags.Retirements())
	}
	if !with.retriedAt().IsZero() {
		forgetFailures(&with)
	}
	return &with
}

// newestOrders chooses among the copies that AWS holds and the one that the plugin remembers.
func newestOrders(s spec.Spec, snap *Snapshot, nodeOf map[string]*nomad.Node) cloud.Orders {
	newest := snap.Orders
	consider := func(orders cloud.Orders) {
		if orders.Supersedes(newest) {
			newest = orders
		}
	}
	if snap.ASG != nil {
		consider(snap.ASG.OwnTags.Orders())
	}
	onTemplate := snap.Template.OrdersFor(s.Pool)
	if snap.Servers.AcceptsMark(onTemplate.Cluster) {
		consider(onTemplate)
	}
	// lo.Filter would allocate room for the whole pool in each plan, although most pools have no orders.
	var withCopy []cloud.Instance
	for _, i := range snap.Instances {
		if i.Tags.Get(cloud.TagOrders) != "" {
			withCopy = append(withCopy, i)
		}
	}
	newest = newest.NewestAmong(OrderHolders(withCopy, snap.Servers, nodeOf))
	newest.Cluster = ""
	return newest
}

// OrderHolders returns the instances whose copy of the orders counts: those with this cluster's mark, and those with
// a node in it. Any other may belong to another cluster's pool of the same name, which has orders of its own.
func OrderHolders(instances []cloud.Instance, servers nomad.Servers, nodeOf map[string]*nomad.Node) []cloud.Instance {
	return lo.Filter(instances, func(i cloud.Instance, _ int) bool {
		return nodeOf[i.ID] != nil || servers.MatchesMark(i.Tags.Get(cloud.TagCluster))
	})
}

// ClusterByMarks returns the cluster that the instances' marks name, for when Nomad cannot be asked.
// agreed is false if the marks name several clusters.
func ClusterByMarks(instances []cloud.Instance) (servers nomad.Servers, agreed bool) {
	marks := lo.Map(instances, func(i cloud.Instance, _ int) string { return i.Tags.Get(cloud.TagCluster) })
	marks = lo.Compact(marks)
	servers.Current = strings.Fields(lo.FirstOrEmpty(marks))
	return servers, lo.EveryBy(marks, servers.MatchesMark)
}

// withRetirements shows an Auto Scaling group's list of retirements as tags of its members.
func withRetirements(members []cloud.Instance, retirements cloud.Retirements) []cloud.Instance {
	if len(retirements) == 0 {
		return members
	}
	members = slices.Clone(members)
	for n, i := range members {
		if retirement, listed := retirements[i.ID]; listed {
			members[n].Tags = i.Tags.With(retirement.Tags()...)
		}
	}
	return members
}

// forgetFailures ends the back-offs that only the running plugin knows of, if they began before the last retry.
func forgetFailures(snap *Snapshot) {
	snap.Denials = lo.Reject(snap.Denials, func(d Denial, _ int) bool { return snap.Retried(d.At) })
	if snap.Retried(snap.LastTermination) {
		snap.FailedTerminations = 0
	}
	if !snap.Retried(snap.Metric.Retried) {
		return
	}
	snap.Metric.Retried = snap.retriedAt()
	snap.Metric.Attempts = lo.MapValues(snap.Metric.Attempts, func(a Attempt, _ nomad.TaskGroupID) Attempt {
		a.Until = time.Time{}
		a.NextProbe = time.Time{}
		return a
	})
}

// retriedAt returns the time of the last retry, or zero. A retry from a clock that runs ahead waits
// until its time has come. It would otherwise end each new back-off at once, until then.
func (s *Snapshot) retriedAt() time.Time {
	if s.Orders.Retry.After(s.Now) {
		return time.Time{}
	}
	return s.Orders.Retry
}

// Retried reports whether an operator has ordered a retry since a time.
func (s *Snapshot) Retried(since time.Time) bool { return since.Before(s.retriedAt()) }

// Pause says that an operator has paused the pool.
func (s *Snapshot) Pause() reason.Note {
	if !s.Orders.PausedAt(s.Now) {
		return reason.Note{}
	}
	note := reason.Paused.Note("an operator paused the pool at %s", words.Clock(s.Orders.Paused))
	if s.Orders.Until.IsZero() {
		note.Detail += ", until aws-ec2 resume"
		return note
	}
	return note.Ending(", until", s.Orders.Until)
}
