package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

const (
	keyDenied       trouble = "the role may not use the KMS key"
	volumesUnlisted trouble = "EC2 cannot list volumes"
	attachDenied    trouble = "the role may not attach volumes"
	attachmentsHang trouble = "attachments hang"

	// diskPrefix begins the ID of a data volume, and of no root volume.
	diskPrefix = "vol-data"
	// noOrdinal stands for the contents of a blank volume, and for the ordinal of an instance that has none.
	noOrdinal = -1
)

type ebs struct {
	disks []*disk
	// creations holds the first use of each token.
	creations map[string]*creation
}

type creation struct {
	request cloud.NewVolume
	disk    *disk
}

// disk is an EBS volume that was made apart from any instance.
type disk struct {
	cloud.Volume
	// history is what lagging listings are drawn from.
	history []diskRevision
	// gone is true once it has vanished, or an operator has deleted it.
	gone bool
	// holder is nil unless it is attached, or is being attached or released.
	holder *instance
	// holds is the ordinal whose data is on it.
	holds int
	// growingTo is the size that has been asked for and does not show yet, or 0.
	growingTo int
	// optimized is when EC2 accepts the next modification.
	optimized time.Time
	// deleteOnRelease is true if an operator deletes it as soon as it is released.
	deleteOnRelease bool
	// markOutdated is true if the last server in its cluster tag left at a time when no plugin could renew that tag.
	markOutdated bool
}

type diskRevision struct {
	cloud.Volume
	gone bool
	at   time.Time
}

func ordinalIn(tags cloud.Tags) int {
	number, has := tags.Ordinal()
	if has {
		return number
	}
	return noOrdinal
}

// listedAt returns what a listing that is true of the given time shows.
func (v *disk) listedAt(at time.Time) (cloud.Volume, bool) {
	for _, r := range slices.Backward(v.history) {
		if !r.at.After(at) {
			return r.Volume, !r.gone
		}
	}
	return cloud.Volume{}, false
}

func (w *world) disk(id string) *disk {
	v, _ := lo.Find(w.disks, func(v *disk) bool { return v.ID == id })
	return v
}

// claims returns the volumes that exist, and have the tags of an ordinal.
func (w *world) claims(ordinal int) []*disk {
	return filter(w.disks, func(v *disk) bool {
		return !v.gone && v.Tags.Get(cloud.TagPool) == poolName && ordinalIn(v.Tags) == ordinal
	})
}

func (w *world) publishDisk(v *disk) {
	v.history = append(v.history, diskRevision{v.Volume, v.gone, w.now})
}

func (w *world) addDisk(from cloud.Volume) *disk {
	serial := len(w.disks)
	digit := newDice(w.seed, uint64(serial), "disk").below(16)
	from.ID = fmt.Sprintf("%s%x%02d%s", diskPrefix, digit, serial, from.Zone)
	from.Created = w.now.Truncate(time.Second)
	v := &disk{Volume: from, holds: noOrdinal}
	w.disks = append(w.disks, v)
	w.publishDisk(v)
	return v
}

// createDisk accepts any request. Some volumes then vanish, and some fail.
func (w *world) createDisk(request cloud.NewVolume) *disk {
	v := w.addDisk(cloud.Volume{
		Zone:    request.Zone,
		State:   cloud.VolumeCreating,
		Type:    request.Type,
		SizeGiB: request.SizeGiB,
		Tags:    request.Tags,
	})
	d := w.dice("create", v.ID)
	vanishes := w.suffers(keyDenied) || d.chance(w.vanishing)
	fails := d.chance(w.vanishing / 4)
	w.after(d.between(time.Second, 20*time.Second), func() {
		switch {
		case vanishes:
			w.tell("%s vanishes", v.ID)
			w.seen["volume vanished"]++
			v.gone = true
		case fails:
			w.tell("%s fails", v.ID)
			v.State = cloud.VolumeFailed
		default:
			v.State = cloud.VolumeAvailable
		}
		w.publishDisk(v)
	})
	return v
}

// attachDisk begins an attachment. One that hangs takes minutes, or lasts until its instance ends.
func (w *world) attachDisk(v *disk, i *instance) {
	v.State = cloud.VolumeInUse
	v.Attachment = cloud.Attachment{Instance: i.ID, Since: w.now.Truncate(time.Second)}
	v.holder = i
	i.disk = v
	w.publishDisk(v)

	d := w.dice("attach", v.ID)
	takes := d.between(time.Second, 10*time.Second)
	if w.suffers(attachmentsHang) || d.chance(w.hanging) {
		w.tell("the attachment of %s to %s hangs", v.ID, i.ID)
		w.seen["attachment hangs"]++
		if d.chance(0.6) {
			return
		}
		takes = d.between(time.Minute, 12*time.Minute)
	}
	w.after(takes, func() {
		if !i.State.Gone() {
			v.Attachment.Complete = true
			w.publishDisk(v)
			w.mountDisk(i)
		}
	})
}

// releaseDisk frees the volume of an instance that has just been terminated. That can take many minutes.
func (w *world) releaseDisk(i *instance) {
	v := i.disk
	if v == nil {
		return
	}
	v.Attachment.Complete = false
	w.publishDisk(v)

	d := w.dice("release", v.ID)
	w.after(d.between(time.Second, oneOf(d, time.Minute, time.Minute, 3*time.Minute, 15*time.Minute)), func() {
		w.tell("%s is released by %s", v.ID, i.ID)
		v.State = cloud.VolumeAvailable
		v.Attachment = cloud.Attachment{}
		v.holder = nil
		w.publishDisk(v)
		if v.deleteOnRelease {
			w.deleteDisk(v)
		}
	})
}

// growDisk modifies a volume. The new size shows after a while, and EC2 refuses another modification for longer.
func (w *world) growDisk(v *disk, sizeGiB int) {
	d := w.dice("grow", v.ID)
	shows := d.between(2*time.Second, 2*time.Minute)
	v.growingTo = sizeGiB
	v.optimized = w.now.Add(shows + d.between(time.Minute, 30*time.Minute))
	w.after(shows, func() {
		v.SizeGiB = sizeGiB
		v.growingTo = 0
		w.publishDisk(v)
	})
}
