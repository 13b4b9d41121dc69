package memory

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/nomad"
)

const (
	// tagLag is how long a tag that was written is shown over the listing. It is short, as a tag written
	// twice is harmless, and one that another copy of the plugin overwrote must not stay hidden.
	tagLag = time.Minute
	// endedLife is how long EC2 lists an instance that is gone, if it keeps its tags.
	endedLife = time.Hour
	// terminatedLife is how long a termination is remembered. It is a little more than endedLife.
	terminatedLife = 90 * time.Minute
	// shutdownTime is how long an instance that is no longer listed is taken to shut down.
	shutdownTime = 2 * time.Minute
)

// instance is what is known of one instance beyond the listing. Each time is zero if that has not happened.
type instance struct {
	// last is the instance as EC2 last described it.
	last cloud.Instance

	// launched is when the plugin started it, and unjoined is when it was last listed without having joined.
	launched, unjoined time.Time
	// ended is when it was first known to be gone. Back-offs are read from such instances.
	ended time.Time

	// terminated is when EC2 agreed to end it.
	terminated time.Time
	// decremented is when its Auto Scaling group agreed to end it and to lower the desired capacity.
	decremented time.Time
	// hookCompleted is when the plugin completed its lifecycle action.
	hookCompleted time.Time
	// released is when the plugin took it out of the pool, and left it running.
	released time.Time
	// inGroup is true if a group was asked to end it.
	inGroup bool
	// endedReady is true if it had a ready node when the plugin ended it.
	endedReady bool
	// unanswered is when it may last have been sent a termination, or another decrement, that got no answer.
	unanswered time.Time
	// busy is when AWS last said that it cannot be ended just now.
	busy time.Time

	// tags and removal are our last writes to its tags, which the listing may not show yet.
	tags      cloud.Tags
	taggedAt  time.Time
	removal   cloud.Removal
	removalAt time.Time
}

// instances holds the instances of which something is known, by ID. Neither the map nor its entries ever change.
type instances map[string]*instance

// young reports whether the instance was launched, or had yet to join, a short while ago.
func (i *instance) young(now time.Time) bool {
	return i.ended.IsZero() && within(lo.Latest(i.launched, i.unjoined), roster.ListingLag, now)
}

func (i *instance) worthKeeping(now time.Time) bool {
	lastWrite := lo.Latest(i.launched, i.unjoined, i.unanswered, i.busy, i.taggedAt, i.removalAt, i.released)
	return within(lastWrite, roster.ListingLag, now) ||
		within(i.ended, endedLife, now) ||
		within(i.terminated, terminatedLife, now)
}

// copied returns a map that may be changed.
func (all instances) copied() instances { return lo.Assign(all) }

// edit replaces an entry of a copied map with a copy that may be changed.
func (all instances) edit(id string) *instance {
	all[id] = new(lo.FromPtr(all[id]))
	return all[id]
}

// listed takes in a listing, and forgets what is too old to matter.
func (all instances) listed(listing []cloud.Instance, unsettled []roster.SentLaunch, now time.Time) instances {
	next := lo.PickBy(all, func(_ string, i *instance) bool { return i.worthKeeping(now) })
	for _, listed := range listing {
		launchID := listed.LaunchID()
		unjoined := listed.Tags.Get(cloud.TagNode) == ""
		sent, isUnsettled := lo.Find(unsettled, func(l roster.SentLaunch) bool { return l.ID == launchID })
		noteworthy := launchID != "" && (unjoined || listed.State.Gone() || isUnsettled)
		if next[listed.ID] == nil && !noteworthy {
			continue
		}

		known := next.edit(listed.ID)
		// An instance of an unanswered launch may show in one listing and be missing from the next.
		if isUnsettled && known.launched.IsZero() {
			known.launched = sent.Last
			known.last.Source = sent.Source
		}
		// EC2 adds the tags that name the template some time after the launch.
		listed.Source = cmp.Or(listed.Source, known.last.Source)
		known.last = listed
		known.unjoined = time.Time{}
		switch {
		case launchID == "":
		case listed.State.Gone():
			known.ended = cmp.Or(known.ended, now)
		case unjoined:
			known.unjoined = now
		}
	}
	return next
}

// lookedUp notes the end of each known instance that a lookup by ID shows to be gone.
func (all instances) lookedUp(found []cloud.Instance, now time.Time) instances {
	next := all.copied()
	for _, i := range found {
		if next[i.ID] != nil && i.State.Gone() {
			known := next.edit(i.ID)
			known.last.State = i.State
			known.last.Death = i.Death
			known.ended = cmp.Or(known.ended, now)
			// If EC2 did not fail the instance, it was terminated on purpose. A repeated token can still return such an
			// instance, which must not count as one that failed to join.
			if i.Death == nil && known.unjoined.IsZero() {
				known.terminated = cmp.Or(known.terminated, now)
			}
		}
	}
	return next
}

func (all instances) started(launched []cloud.Instance, now time.Time) instances {
	next := all.copied()
	for _, i := range launched {
		known := next.edit(i.ID)
		if !known.launched.IsZero() {
			continue
		}
		known.launched = now
		if known.last.ID == "" {
			known.last = i
			known.last.Launched = now
		}
	}
	return next
}

func (all instances) terminated(e Terminated, inGroup bool, now time.Time) instances {
	next := all.copied()
	causes := causesOf(e.Failures)
	for _, o := range e.Ops {
		known := next.edit(o.Instance.ID)
		if cause, failed := causes[o.Instance.ID]; failed {
			if o.Hook == "" && cause.Class == cloud.Unknown {
				known.unanswered = now
			}
			if cause.Class == cloud.Busy {
				known.busy = now
			}
			continue
		}

		if o.LeavesRunning {
			*known = instance{released: now}
			continue
		}
		known.last = o.Instance
		known.ended = now
		known.inGroup = inGroup
		known.endedReady = o.Node != nil && o.Node.Status == nomad.NodeReady && !o.Node.NeverEligible
		switch {
		case o.Hook != "":
			known.hookCompleted = now
		case o.Decrement:
			known.decremented = now
		default:
			known.terminated = now
		}
	}
	return next
}

// stoodBy notes a move to or from standby that got no answer, and so may have changed the desired capacity.
func (all instances) stoodBy(e StoodBy, now time.Time) instances {
	if e.Err == nil || !cloud.MayHaveHappened(e.Err) {
		return all
	}
	next := all.copied()
	next.edit(e.Instance).unanswered = now
	return next
}

func causesOf(failures []cloud.Failure) map[string]cloud.Error {
	return lo.SliceToMap(failures, func(f cloud.Failure) (string, cloud.Error) { return f.Instance, f.Cause })
}

// withoutRelaunched forgets the end of each member that is back from its group's warm pool.
func (all instances) withoutRelaunched(g *asg) instances {
	return lo.OmitBy(all, func(id string, i *instance) bool {
		return !i.ended.IsZero() && g.members[id].launched.After(i.ended)
	})
}

func (all instances) removalRecorded(e RemovalRecorded, now time.Time) instances {
	if e.Err != nil {
		return all
	}
	next := all.copied()
	known := next.edit(e.Instance)
	known.removal = e.Removal
	known.removalAt = now
	return next
}

func (all instances) tagged(e Tagged, now time.Time) instances {
	if e.Err != nil {
		return all
	}
	next := all.copied()
	for _, subject := range e.Instances {
		known := next.edit(subject.Instance)
		if !within(known.taggedAt, tagLag, now) {
			known.tags = nil
		}
		known.tags = known.tags.With(e.Tags...)
		known.taggedAt = now
	}
	return next
}

// asTag turns a write to a node's meta into a tag, so that snapshots show it until the Nomad servers do.
func asTag(e RecordedInMeta) Tagged {
	tags := cloud.Tags{{Key: cloud.TagProtectedBy, Value: e.Text}}
	return Tagged{Instances: []op.Subject{{Instance: e.Instance}}, Tags: tags, Err: e.Err}
}

// show adds our writes to the listed instances, and the instances that the listing lacks.
func (all instances) show(snap *roster.Snapshot) {
	now := snap.Now
	unlisted := maps.Clone(all)
	snap.Instances = slices.DeleteFunc(slices.Clone(snap.Instances), func(i cloud.Instance) bool {
		return all[i.ID] != nil && all[i.ID].listedFromBeforeRelease(i, now)
	})
	for n, listed := range snap.Instances {
		if known := all[listed.ID]; known != nil {
			snap.Instances[n] = known.overListing(listed, now)
			delete(unlisted, listed.ID)
		}
	}

	snap.Unlisted = map[string]bool{}
	for id, known := range unlisted {
		switch {
		case within(known.ended, endedLife, now):
			snap.Instances = append(snap.Instances, known.afterItsEnd(now))
		case known.ended.IsZero() && within(known.launched, roster.ListingLag, now):
			snap.Instances = append(snap.Instances, known.overListing(known.last, now))
			snap.Unlisted[id] = true
		}
	}
	all.showWrites(snap)
}

// showWrites tells the snapshot which instances the plugin has launched, or has tried to end.
func (all instances) showWrites(snap *roster.Snapshot) {
	snap.Started = map[string]bool{}
	snap.Terminated = map[string]time.Time{}
	snap.EndedReady = map[string]bool{}
	snap.Unanswered = map[string]time.Time{}
	snap.Busy = map[string]time.Time{}
	snap.HookCompleted = map[string]bool{}
	for id, known := range all {
		if !known.launched.IsZero() {
			snap.Started[id] = true
		}
		if within(known.terminated, terminatedLife, snap.Now) {
			snap.Terminated[id] = known.terminated
		}
		if known.endedReady {
			snap.EndedReady[id] = true
		}
		if !known.unanswered.IsZero() {
			snap.Unanswered[id] = known.unanswered
		}
		if !known.busy.IsZero() {
			snap.Busy[id] = known.busy
		}
		if !known.hookCompleted.IsZero() {
			snap.HookCompleted[id] = true
		}
	}
}

// overListing returns a listed instance as it will be once EC2 shows our recent writes.
func (i *instance) overListing(listed cloud.Instance, now time.Time) cloud.Instance {
	if within(i.taggedAt, tagLag, now) {
		listedOrders := listed.Tags.Orders()
		listed.Tags = listed.Tags.With(i.tags...)
		// An operator may have given new orders since the plugin copied the old ones.
		if listedOrders.Supersedes(listed.Tags.Orders()) {
			listed.Tags = listed.Tags.With(listedOrders.Tag())
		}
	}
	if within(i.removalAt, roster.ListingLag, now) && i.removal.Supersedes(listed.Tags.Removal()) {
		listed.Tags = listed.Tags.With(i.removal.Tag())
	}
	if within(i.launched, roster.ListingLag, now) {
		listed.Source = cmp.Or(listed.Source, i.last.Source)
	}
	if within(i.terminated, terminatedLife, now) && !listed.State.Gone() {
		listed.State = cloud.ShuttingDown
	}
	return listed
}

// afterItsEnd returns an instance that has ended and is no longer listed, as it must be by now.
func (i *instance) afterItsEnd(now time.Time) cloud.Instance {
	ended := i.last
	// A group lists a member until it is terminated, and no longer.
	switch {
	case i.inGroup || now.Sub(i.ended) > shutdownTime:
		ended.State = cloud.Terminated
	case !ended.State.Gone():
		ended.State = cloud.ShuttingDown
	}
	return ended
}

// listedFromBeforeRelease reports whether a listing still shows an instance that the plugin has released.
// An instance that an operator has put back in the pool no longer has the release tag.
func (i *instance) listedFromBeforeRelease(listed cloud.Instance, now time.Time) bool {
	stillOrdered := listed.Tags.Get(cloud.TagRelease) != ""
	return within(i.released, tagLag, now) || stillOrdered && within(i.released, roster.ListingLag, now)
}
