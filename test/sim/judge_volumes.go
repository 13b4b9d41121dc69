package sim

import (
	"slices"
	"time"

	"aws-ec2/cloud"
)

const (
	// mostVolumes is how many volumes an ordinal may be given. It can need more than one: a blank volume is left
	// behind if its instance ends, and the next instance is in another zone.
	mostVolumes = 4
	// mostLaunches is how many instances an ordinal may be given in an hour of calm, even from a version that never
	// joins.
	mostLaunches = 6
)

// judgeMount checks that a node which is about to offer an ordinal's host volume has that ordinal's data.
func (w *world) judgeMount(i *instance, ordinal int) {
	v, own := i.disk, w.dataOf[ordinal]
	switch {
	case v.holds != noOrdinal && v.holds != ordinal:
		w.breaks(keepsVolume, i.ID, "%s offers %s, which holds the data of ordinal %d, as %s",
			i.ID, v.ID, v.holds, hostVolumeOf(ordinal))
	case own != nil && own != v:
		w.breaks(keepsVolume, i.ID, "%s offers %s as %s, whose data is on %s",
			i.ID, v.ID, hostVolumeOf(ordinal), own.ID)
	case v.Tags.Get(cloud.TagAttachedTo) == cloud.NeverAttached:
		w.breaks(keepsVolume, i.ID, "%s writes to %s, whose tags say that it is blank", i.ID, v.ID)
	case own != nil && i.offers == "":
		w.seen["volume followed its ordinal"]++
	}
}

// judgeAttachment checks that an attachment which EC2 accepts gives an ordinal its own volume.
func (p *process) judgeAttachment(v *disk, i *instance) {
	ordinal := ordinalIn(i.Tags)
	own := p.dataOf[ordinal]
	switch {
	case ordinalIn(v.Tags) != ordinal:
		p.breaks(keepsVolume, i.ID, "%s attaches %s, of ordinal %d, to %s, of ordinal %d",
			p, v.ID, ordinalIn(v.Tags), i.ID, ordinal)
	case own == nil || own == v:
	case own.gone && !p.isRemembered(own) && p.excuse(lossForgotten):
		delete(p.dataOf, ordinal)
	default:
		p.breaks(keepsVolume, i.ID, "%s gives ordinal %d the volume %s in place of %s", p, ordinal, v.ID, own.ID)
	}
}

// isRemembered reports whether EC2 still lists an instance that was meant for the volume.
func (w *world) isRemembered(v *disk) bool {
	return slices.ContainsFunc(w.instances, func(i *instance) bool {
		_, listed := i.listedAt(w.now)
		return listed && i.tagged() && (i.disk == v || i.Tags.Get(cloud.TagVolume) == v.ID)
	})
}

// judgeCreation checks that the ordinal of a volume that has just been asked for needed a new one.
func (p *process) judgeCreation(v *disk) {
	ordinal := ordinalIn(v.Tags)
	if ordinal == noOrdinal || v.Tags.Get(cloud.TagPool) != poolName {
		p.breaks(survivesCrash, "", "%s creates %s without the tags of an ordinal", p, v.ID)
		return
	}
	claims := filter(p.claims(ordinal), func(other *disk) bool { return other.State != cloud.VolumeFailed })
	if len(claims) > mostVolumes {
		p.breaks(survivesCrash, "", "%s creates %s, which makes %d volumes for ordinal %d",
			p, v.ID, len(claims), ordinal)
	}
	for _, other := range claims {
		listed := p.since(other.history[0].at) > p.staleness()
		if listed && (other.Zone == v.Zone || other.holds != noOrdinal) {
			p.breaks(survivesCrash, "", "%s creates %s, though ordinal %d has %s", p, v.ID, ordinal, other.ID)
		}
	}
}

func (p *process) judgeVolumeTags(v *disk, tags cloud.Tags) {
	after := v.Tags.With(tags...)
	if ordinalIn(after) != ordinalIn(v.Tags) || after.Get(cloud.TagPool) != poolName {
		p.breaks(keepsVolume, "", "%s takes %s from ordinal %d", p, v.ID, ordinalIn(v.Tags))
	}
	if v.holds != noOrdinal && after.Get(cloud.TagAttachedTo) == cloud.NeverAttached {
		p.breaks(keepsVolume, "", "%s marks %s as blank, which holds data", p, v.ID)
	}
}

// judgeResize checks that volumes grow one at a time, from the lowest ordinal up.
func (p *process) judgeResize(v *disk, sizeGiB int) {
	p.seen["volume grown"]++
	for _, other := range p.disks {
		inService := other.holder != nil && other.holder.steadySince(p.now.Add(-p.staleness()))
		// Of two volumes that claim one ordinal the plugin grows neither, and so cannot wait for them.
		undisputed := len(p.claims(ordinalIn(other.Tags))) == 1
		if inService && undisputed && other.growingTo == sizeGiB && ordinalIn(other.Tags) < ordinalIn(v.Tags) {
			p.breaks(oneAtATime, "", "%s grows %s while %s is growing", p, v.ID, other.ID)
		}
	}
}

// judgeLaunchOfOrdinal checks that a stateful pool's new instance has an ordinal, is in the zone of that ordinal's
// volume, and repeats no earlier launch.
func (p *process) judgeLaunchOfOrdinal(i *instance) {
	ordinal := ordinalIn(i.Tags)
	if ordinal == noOrdinal {
		p.breaks(keepsVolume, i.ID, "%s launches %s without an ordinal", p, i.ID)
		return
	}
	v := p.dataOf[ordinal]
	if v != nil && !v.gone && v.Zone != i.Zone && p.since(v.history[0].at) > p.staleness() {
		p.breaks(keepsVolume, i.ID, "%s launches %s for ordinal %d, whose volume is in zone %s",
			p, i.ID, ordinal, v.Zone)
	}
	waiting := filter(p.instancesOf(ordinal), func(other *instance) bool {
		fit := other.State == cloud.Running && other.Zone == i.Zone && !p.underNotice(other) && p.oldOf(i) != other
		return other != i && other.disk == nil && fit && p.mustKnow(other)
	})
	if len(waiting) > 0 {
		p.breaks(survivesCrash, i.ID, "%s launches %s for ordinal %d, for whose volume %s waits already",
			p, i.ID, ordinal, waiting[0].ID)
	}
	lately := count(p.instances, func(other *instance) bool {
		inTheCalm := other.Launched.Sub(p.began) > p.storm
		return ordinalIn(other.Tags) == ordinal && other.tagged() && inTheCalm && p.since(other.Launched) < time.Hour
	})
	if lately > mostLaunches {
		p.breaks(settles, i.ID, "%s launches %s, which makes %d for ordinal %d in an hour of calm",
			p, i.ID, lately, ordinal)
	}
}

// fillsGap reports whether a new instance is for an ordinal that has had data, and lies below another member.
// Such a launch is due whatever the count, as a scale-in takes only the highest.
func (p *process) fillsGap(i *instance) bool {
	ordinal := ordinalIn(i.Tags)
	hadData := slices.ContainsFunc(p.disks, func(v *disk) bool { return ordinalIn(v.Tags) == ordinal && v.Used() })
	return hadData && slices.ContainsFunc(p.instances, func(other *instance) bool {
		lately := p.since(other.lastChange()) <= p.staleness()
		return ordinalIn(other.Tags) > ordinal && (other.ours() || lately)
	})
}
