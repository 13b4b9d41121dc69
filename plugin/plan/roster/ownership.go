package roster

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

// disputeTime is how long a node must stay ready to prove that its client talks to this cluster. A cluster that was
// restored from another's snapshot shows the other's nodes as ready until failover_heartbeat_ttl, which is five
// minutes by default.
const disputeTime = 10 * time.Minute

// Claim is the pool's right to an instance that has its tag.
type Claim int8

// The claims.
const (
	// Owned is for an instance that is this cluster's.
	Owned Claim = iota
	// Unproven is for one with no mark that may be about to join. It counts, and is not touched.
	Unproven
	// Unclaimed is for one with no mark that Nomad does not show.
	Unclaimed
	// Disputed is for one with another cluster's mark, whose node is ready here.
	Disputed
	// Unknown is for one whose mark cannot be checked.
	Unknown
	// Others is for one that belongs to another cluster, or to an Auto Scaling group.
	Others
)

// claimTo says whose an instance is. If it is not the pool's, the note says why.
func (r builder) claimTo(m *Member) (Claim, reason.Note) {
	i := m.Instance
	mark := i.Tags.Get(cloud.TagCluster)
	switch {
	case i.Group != r.Backend.Owner:
		return Others, reason.ScalingGroup.Note("it belongs to the Auto Scaling group %q", i.Group)
	case !r.Backend.Tags, i.State == cloud.Requested, r.Servers.MatchesMark(mark):
		return Owned, reason.Note{}
	case mark == "":
		return r.claimToUnmarked(m)
	case !r.Servers.Known() && (m.NodeIs(nomad.NodeReady) || r.Started[i.ID]):
		return Owned, reason.Note{}
	case !r.Servers.Known():
		return Unknown, reason.Unjudged.Note("whether it is this cluster's is not known: %s", r.ServersFault)
	case !m.NodeIs(nomad.NodeReady):
		return Others, reason.OtherCluster.Note("its tag %s names the servers of another cluster", cloud.TagCluster)
	}
	proven := cmp.Or(r.Disputed[i.ID], r.Now).Add(disputeTime)
	if r.Now.Before(proven) {
		return Disputed, reason.OtherCluster.Note(
			"its tag %s names the servers of another cluster, and its node is ready in this one; "+
				"it is claimed at %s if that lasts, or at once if you delete the tag",
			cloud.TagCluster, words.Clock(proven))
	}
	return Owned, reason.Note{}
}

// claimToUnmarked judges an instance without a mark. An operator has given it the pool's tag, or an earlier
// release launched it.
func (r builder) claimToUnmarked(m *Member) (Claim, reason.Note) {
	i := m.Instance
	switch {
	case m.Node != nil, r.HadNode[i.ID], r.Started[i.ID], i.State.Gone():
		return Owned, reason.Note{}
	case slices.ContainsFunc(r.Nodes, func(n *nomad.Node) bool { return n.ID == i.Tags.Get(cloud.TagNode) }):
		// It joined as a node of this cluster, which another instance has taken over.
		return Owned, reason.Note{}
	case !m.Joined && r.nodeOf[m.Replaces()] != nil:
		// It was launched to replace a node of this cluster.
		return Owned, reason.Note{}
	case !m.Joined && i.Tags.Get(cloud.TagLaunch) != "" && r.Within(i.Launched, r.JoinWait()):
		return Unproven, reason.Note{}
	}
	return Unclaimed, reason.Unclaimed.Note("it has no node in this cluster, and no tag says which cluster owns it; "+
		"if it is this one's, set its tag %s to %q", cloud.TagCluster, r.Servers.Mark())
}

// uncounted says that the count is not known, because an instance may or may not be the pool's. The agent would
// act on any count that it was given.
func uncounted(r *Roster) reason.Note {
	// An instance with this cluster's mark shows that the marks have kept up with the servers.
	marksAreCurrent := slices.ContainsFunc(r.Members, func(m *Member) bool {
		return r.Servers.MatchesMark(m.Instance.Tags.Get(cloud.TagCluster))
	})
	for _, m := range r.Foreign {
		// A node that the tags name was a member under this pool's name, as before a restore. So may any node be,
		// if every server was replaced before the plugin could write that tag.
		wasMember := m.Claim == Disputed && (m.Instance.Tags.Get(cloud.TagNode) == m.Node.ID || !marksAreCurrent)
		if m.Claim == Unknown || wasMember {
			return m.Condition.Reason.Note("the count is not known because of %s: %s", m.ID(), m.Condition.Detail)
		}
	}
	return reason.Note{}
}

// wrongCluster says that the pool's launches would join some other cluster. That is so if an instance just like
// them belongs to another cluster, and nothing shows that an instance of the pool has ever joined this one.
func wrongCluster(r *Roster) reason.Note {
	joinedHere := func(i cloud.Instance) bool {
		return r.joined(i) && (!i.State.Gone() || r.Servers.MatchesMark(i.Tags.Get(cloud.TagCluster)))
	}
	if r.JoinedHere || slices.ContainsFunc(r.Own, joinedHere) {
		return reason.Note{}
	}
	for _, m := range r.Foreign {
		joined := m.Joined || r.JoinedElsewhere[m.ID()]
		elsewhere := m.Claim == Others || m.Claim == Unclaimed && joined
		if elsewhere && m.Node == nil && m.Instance.Group == "" && likeALaunch(r, m.Instance) {
			return reason.WrongCluster.Note(
				"%s is just like this policy's instances, and belongs to another cluster; "+
					"check nomad_address and nomad_region, or give this pool another aws_pool_name; "+
					"if it is this cluster's after all, set its tag %s to %q",
				m.ID(), cloud.TagCluster, r.Servers.Mark())
		}
	}
	return reason.Note{}
}

// likeALaunch reports whether an instance matches the policy in everything that could tell it which cluster to
// join: the template, its version, the subnet and the tags.
func likeALaunch(r *Roster, i cloud.Instance) bool {
	// Only a numbered version is compared, as $Latest or $Default may have moved since the instance was launched.
	pinned, err := strconv.ParseInt(r.Spec.Version, 10, 64)
	sameVersion := err != nil || i.Source.Version == pinned
	sameTemplate := r.Template.Template == "" || i.Source.Template == r.Template.Template
	sameSubnet := slices.Contains(r.Spec.Subnets, i.Subnet)
	return sameTemplate && sameVersion && sameSubnet && len(i.Tags.Missing(r.Spec.Tags)) == 0
}
