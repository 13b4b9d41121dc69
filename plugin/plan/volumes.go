package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/plugin/plan/removal"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/plugin/spec"
)

const (
	// volumePause is the least time between two writes of one kind for one volume, since EC2's listing may lag.
	volumePause = 5 * time.Second
	// createWindow is how long one client token is used to create a volume. If EC2 accepts a volume and then drops it,
	// the same token creates nothing for hours, so the token has to change.
	createWindow = 5 * time.Minute
	// listingWait is how long EC2 is given to list a new volume, or to complete an attachment, before that is reported.
	listingWait = 90 * time.Second
	// growPause is the time between two requests to grow one volume.
	growPause = 5 * time.Minute
)

// followVolumes takes each ordinal's data volume one step further. What is to be done follows from the
// listing alone, so a step that was cut off is simply taken again.
func followVolumes(l *ledger) {
	if l.plan.Goal.NoticesOnly {
		return
	}
	for _, o := range l.pool.Ordinals {
		if o.VolumeFault.Set() {
			l.plan.warn(o.VolumeFault)
		}
		next := l.holder(o.Slot)
		owed := next != nil && isOwedVolume(next) && next.State != roster.Broken
		if owed && l.untouched(next) && !o.VolumeFault.Set() {
			provideVolume(l, o, next)
		}
		if o.User != nil {
			l.plan.warn(removal.Hazards(l.pool, o.User)...)
		}
		if o.User != nil && o.Volume != nil && l.stays(o.User) && !l.step(o.User).Action.Changes() {
			tagAttachedVolume(l, o)
		}
	}
	renewMarks(l)
	resizeVolumes(l)
	if stop := rolloutStopped(l.pool); stop.Set() {
		l.plan.warn(stop)
	}
}

// isOwedVolume reports whether m should be given its ordinal's volume. That includes a member which started Nomad too
// early on a new template version, once its old instance has gone. With the volume it is judged like any other member,
// and is rolled back if its work stays down.
func isOwedVolume(m *roster.Member) bool {
	if m.AwaitsVolume() {
		return true
	}
	return m.JoinedTooEarly() && m.IsCurrent() && m.Ordinal.User == nil && m.Instance.Source != m.Ordinal.Served()
}

// provideVolume creates or attaches the volume that a member waits for.
func provideVolume(l *ledger, o *roster.Ordinal, m *roster.Member) {
	step := l.step(m)
	v := o.Volume
	warned := len(l.plan.Warnings)
	wait := func(format string, args ...any) { step.Note = reason.AwaitsVolume.Note(format, args...) }
	lower := l.pool.Ordinals.LowerWithoutData(o)
	switch {
	case l.pool.Unlisted[m.ID()] || m.Instance.State == cloud.Requested || m.Claim != roster.Owned || m.TakenByAWS:
	case v == nil || !v.Used() && v.Zone != m.Zone():
		createVolume(l, o, m)
	case v.Attachment.Instance != "":
		wait("it waits for %s to give %s up", v.Attachment.Instance, v.ID)
		holder, listed := l.pool.Instance(v.Attachment.Instance)
		if o.User == nil && (!listed || !holder.State.Gone()) {
			warnOfVolume(l, o, "%s is attached to %s, which is no member of that ordinal; "+
				"stop its work, unmount the volume and detach it", v.ID, v.Attachment.Instance)
		}
	case v.State == cloud.VolumeFailed:
		warnOfVolume(l, o, "EC2 reports %s as failed; restore it from a snapshot, and move its tags to the new volume",
			v.ID)
	case v.State != cloud.VolumeAvailable || m.Instance.State != cloud.Running:
		wait("it gets %s once both are ready", v.ID)
	case !v.Used() && lower != nil:
		wait("it gets %s once ordinal %d has used a volume", v.ID, lower.Number)
		if stuck := removal.HeldByLower(o, lower); stuck.Set() {
			l.plan.warn(stuck)
		}
		return // The lower ordinal's own step says whether a volume is coming.
	default:
		attachVolume(l, o, m)
	}
	step.volumeComing = len(l.plan.Warnings) == warned && (o.User == nil || !l.stays(o.User))
}

func warnOfVolume(l *ledger, o *roster.Ordinal, format string, args ...any) {
	l.plan.warn(reason.VolumeStuck.Note("ordinal %d: %s", o.Number, fmt.Sprintf(format, args...)))
}

func createVolume(l *ledger, o *roster.Ordinal, m *roster.Member) {
	pool := l.pool
	last := pool.VolumeWrites[m.ID()].Create
	accepted := !last.At.IsZero() && (last.Err == nil || last.Err.Class == cloud.TokenInUse)
	pause := lo.Ternary(accepted, createWindow, 2*volumePause)
	switch {
	case !accepted && last.Err != nil:
		warnOfVolume(l, o, "EC2 does not create its volume: %s", last.Err.Error())
	case !pool.Within(m.Instance.Launched, listingWait):
		warnOfVolume(l, o, "%s still has no volume; "+
			"EC2 accepts one and then drops it if the role may not use its KMS key, "+
			"so check aws_data_volume_kms_key and the key's policy, and the plugin's log", m.ID())
	}
	if pool.Within(last.At, pause) {
		return
	}
	// Two copies of the plugin send the same token, and so make one volume.
	// Corrected settings get a token of their own.
	window := pool.Now.Truncate(createWindow).Unix()
	token := sha256.Sum256(fmt.Appendf(nil, "%s %d %v", m.ID(), window, pool.Spec.DataVolume))
	request := cloud.NewVolume{
		VolumeSettings: pool.Spec.DataVolume,
		Token:          fmt.Sprintf("%x", token[:16]),
		Zone:           m.Zone(),
	}
	request.Tags = VolumeTags(pool.Spec, o.Number).
		With(cloud.Tag{Key: cloud.TagLaunch, Value: m.Instance.LaunchID()}).
		With(clusterTag(pool)...)
	l.step(m).Ops = append(l.step(m).Ops, op.CreateVolume{NewVolume: request})
}

// VolumeTags returns those of an ordinal's new data volume that follow from the policy alone.
func VolumeTags(s spec.Spec, ordinal int) cloud.Tags {
	return s.Tags.With(
		cloud.Tag{Key: cloud.TagPool, Value: s.Pool},
		cloud.Tag{Key: cloud.TagOrdinal, Value: strconv.Itoa(ordinal)},
		cloud.Tag{Key: cloud.TagAttachedTo, Value: cloud.NeverAttached},
		cloud.Tag{Key: cloud.TagName, Value: fmt.Sprintf("%s-%d-data", s.Pool, ordinal)},
	)
}

func clusterTag(pool *roster.Roster) cloud.Tags {
	if !pool.Servers.Known() {
		return nil
	}
	return cloud.Tags{{Key: cloud.TagCluster, Value: pool.Servers.Mark()}}
}

// attachVolume marks the volume as used before it attaches it.
// A crash then cannot leave data on a volume that looks blank.
func attachVolume(l *ledger, o *roster.Ordinal, m *roster.Member) {
	v := o.Volume
	step := l.step(m)
	last := l.pool.VolumeWrites[m.ID()]
	failure := cmp.Or(last.Mark.Err, last.Attach.Err)
	// A command, or a plugin that has just started, does not know how the last try was answered.
	triedUnseen := last.Latest().IsZero() && v.Tags.Get(cloud.TagAttachedTo) == m.ID()
	switch {
	case failure != nil && failure.Class != cloud.Busy:
		warnOfVolume(l, o, "%s cannot be attached to %s: %s", v.ID, m.ID(), failure.Error())
	case triedUnseen && !l.pool.Within(m.Instance.Launched, listingWait):
		warnOfVolume(l, o, "a try to attach %s to %s has not taken effect; "+
			"if that lasts, the plugin's log has the cause", v.ID, m.ID())
	}
	if l.pool.Within(lo.Latest(last.Mark.At, last.Attach.At), volumePause) {
		return
	}
	step.Ops = append(step.Ops, op.TagNow{Resource: v.ID, Tags: cloud.Tags{{Key: cloud.TagAttachedTo, Value: m.ID()}}})
	if m.Instance.Tags.Get(cloud.TagVolume) != v.ID {
		step.Ops = append(step.Ops, op.TagNow{Resource: m.ID(), Tags: cloud.Tags{{Key: cloud.TagVolume, Value: v.ID}}})
	}
	step.Ops = append(step.Ops, op.Attach{Volume: v.ID, Instance: m.ID(), Device: l.pool.Spec.DataVolume.Device})
}

// tagAttachedVolume keeps an attached volume's tags up to date. They name its instance, and the template versions on
// which its work was healthy or failed.
func tagAttachedVolume(l *ledger, o *roster.Ordinal) {
	pool := l.pool
	v := o.Volume
	m := o.User
	if !v.Attachment.Complete && !pool.Within(v.Attachment.Since, listingWait) && !m.Joined {
		warnOfVolume(l, o, "the attachment of %s to %s hangs; "+
			"the instance is replaced after node_join_timeout, which frees the volume", v.ID, m.ID())
	}
	if !l.plan.Goal.Upkeep {
		return
	}
	l.step(m).want(cloud.Tag{Key: cloud.TagVolume, Value: v.ID})

	tags := cloud.Tags{{Key: cloud.TagAttachedTo, Value: m.ID()}}
	mark := v.Tags.Get(cloud.TagCluster)
	if pool.Servers.MarkIsStale(mark) {
		tags = append(tags, clusterTag(pool)...)
	}
	source := m.Instance.Source
	unseen := pool.WorkUnseen()
	switch {
	case o.Failing:
		tags = append(tags, cloud.Tag{Key: cloud.TagFailed, Value: source.TagValue()})
	case source == o.Served() || source == (cloud.Source{}) || m.State != roster.Serving:
	case unseen.Set():
		l.putOff(unseen)
	case o.Down == "":
		tags = append(tags, cloud.Tag{Key: cloud.TagServed, Value: source.TagValue()})
	}
	missing := v.Tags.Missing(tags)
	if len(missing) > 0 && !pool.Within(pool.VolumeWrites[m.ID()].Mark.At, volumePause) {
		l.step(m).Ops = append(l.step(m).Ops, op.TagNow{Resource: v.ID, Tags: missing})
	}
}

// renewMarks updates the cluster tag of the volumes that are unused, or whose member is leaving. Once every Nomad
// server had been replaced, those volumes would otherwise pass for another cluster's. A write needs a step, so these
// writes are put in the step of a member that serves.
func renewMarks(l *ledger) {
	pool := l.pool
	m := pool.First(func(m *roster.Member) bool {
		return m.State == roster.Serving && l.stays(m) && !l.step(m).Action.Changes()
	})
	if m == nil || !l.plan.Goal.Upkeep || pool.Within(pool.VolumeWrites[m.ID()].Mark.At, volumePause) {
		return
	}
	for _, v := range pool.Volumes {
		mark := v.Tags.Get(cloud.TagCluster)
		inUse := slices.ContainsFunc(pool.Members, func(user *roster.Member) bool {
			return user.ID() == v.Attachment.Instance && l.stays(user)
		})
		if !inUse && pool.Servers.MatchesMark(mark) && pool.Servers.MarkIsStale(mark) {
			l.step(m).Ops = append(l.step(m).Ops, op.TagNow{Resource: v.ID, Tags: clusterTag(pool)})
		}
	}
}

// resizeVolumes grows the lowest attached volume that is too small. The next begins once EC2 shows that one's new size.
func resizeVolumes(l *ledger) {
	size := l.pool.Spec.DataVolume.SizeGiB
	inUse := lo.Filter(l.pool.Ordinals, func(o *roster.Ordinal, _ int) bool { return o.User != nil && o.Volume != nil })
	larger, found := lo.Find(inUse, func(o *roster.Ordinal) bool { return o.Volume.SizeGiB > size })
	if found {
		l.plan.warn(reason.VolumeSize.Note(
			`aws_data_volume_size = "%d" is less than %s has, and a volume cannot shrink; write "%d"`,
			size, larger.Volume.ID, larger.Volume.SizeGiB))
	}
	at := slices.IndexFunc(inUse, func(o *roster.Ordinal) bool { return o.Volume.SizeGiB < size })
	if at < 0 || !l.plan.Goal.Upkeep {
		return
	}
	o := inUse[at]
	last := l.pool.VolumeWrites[o.User.ID()].Grow
	if last.Err != nil && last.Err.Class != cloud.Busy {
		l.plan.warn(reason.VolumeSize.Note("%s cannot grow to %d GiB: %s", o.Volume.ID, size, last.Err.Error()))
	}
	// A member that is out of service may stay so for long.
	// Its volume grows all the same, or it would hold back the others.
	if l.untouched(o.User) && !l.pool.Within(last.At, growPause) {
		l.step(o.User).Ops = append(l.step(o.User).Ops, op.GrowVolume{Volume: o.Volume.ID, SizeGiB: size})
	}
}
