package sim

import (
	"slices"
	"time"

	"aws-ec2/cloud"
)

var statefulMishaps = []mishap{
	briefTrouble(keyDenied, attachDenied, attachmentsHang),
	briefTrouble(volumesUnlisted),
	{strike: func(w *world, d *dice) {
		w.startTrouble(zoneDown(oneOf(d, allZones...)), d.between(3*time.Minute, 30*time.Minute))
	}},
	{strike: (*world).loseZone},
	toMember((*world).terminateByHand),
	toMember((*world).reclaim),
	toMember((*world).retire),
	toMember((*world).destroyMember),
	{strike: (*world).deleteSpareDisk},
	toMember((*world).copyDisk),
}

// destroyMember has an operator terminate an instance, and delete its volume by mistake.
func (w *world) destroyMember(i *instance, d *dice) {
	v := i.disk
	if v != nil && v.holds != noOrdinal && d.chance(0.5) {
		v.deleteOnRelease = true
		w.terminateByHand(i, d)
	}
}

// deleteSpareDisk has an operator give up the data of an ordinal that a scale-in has left over.
func (w *world) deleteSpareDisk(d *dice) {
	leftOver := filter(w.disks, func(v *disk) bool {
		unwanted := v.holds >= max(w.wantedOrdinals(), w.neededOrdinals()) && len(w.instancesOf(v.holds)) == 0
		return unwanted && w.dataOf[v.holds] == v && !v.gone && v.holder == nil
	})
	v := oneOf(d, leftOver...)
	if v != nil && w.deleteDisk(v) {
		w.seen["spare volume deleted"]++
		delete(w.dataOf, v.holds)
	}
}

// deleteDisk has an operator delete a volume. Most operators restore it later. A volume that has a copy is not
// deleted, because the copy would then pass for the ordinal's own.
func (w *world) deleteDisk(v *disk) (deleted bool) {
	v.deleteOnRelease = false
	if len(w.claims(v.holds)) > 1 {
		return false
	}
	w.tell("an operator deletes %s, of ordinal %d", v.ID, v.holds)
	w.seen["volume deleted by hand"]++
	v.gone = true
	w.publishDisk(v)
	d := w.dice("restore", v.ID)
	if d.chance(0.7) {
		w.after(d.between(2*time.Minute, 40*time.Minute), func() {
			zone := oneOf(d, v.Zone, v.Zone, oneOf(d, allZones...))
			w.restoreDisk(v, zone)
		})
	}
	return true
}

// restoreDisk makes a volume from a snapshot of one that was deleted by mistake.
func (w *world) restoreDisk(lost *disk, zone string) {
	if w.dataOf[lost.holds] != lost {
		return
	}
	v := w.addCopy(lost, zone)
	w.tell("an operator restores ordinal %d as %s", v.holds, v.ID)
	w.seen["volume restored"]++
	w.dataOf[v.holds] = v
	w.lastWrite = w.now
}

// copyDisk has an operator make a second volume with an ordinal's tags. Most take the tag off again.
func (w *world) copyDisk(i *instance, d *dice) {
	if i.disk == nil || i.disk.holds == noOrdinal || len(w.claims(i.disk.holds)) > 1 {
		return
	}
	v := w.addCopy(i.disk, i.Zone)
	w.tell("an operator copies the volume of ordinal %d to %s, with its tags", v.holds, v.ID)
	w.seen["two volumes for one ordinal"]++
	if d.chance(0.2) {
		return
	}
	w.after(d.between(time.Minute, 30*time.Minute), func() {
		w.tell("an operator takes the ordinal off %s", v.ID)
		v.Tags = slices.DeleteFunc(slices.Clone(v.Tags), func(t cloud.Tag) bool { return t.Key == cloud.TagOrdinal })
		w.publishDisk(v)
		w.lastWrite = w.now
	})
}

func (w *world) addCopy(of *disk, zone string) *disk {
	v := w.addDisk(cloud.Volume{
		Zone:    zone,
		State:   cloud.VolumeAvailable,
		Type:    of.Type,
		SizeGiB: of.SizeGiB,
		Tags:    ordinalTags(of.holds),
	})
	v.holds = of.holds
	return v
}
