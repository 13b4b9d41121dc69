package sim

import (
	"fmt"
	"time"

	"aws-ec2/cloud"
)

// defect is what is wrong with a version of the launch template. The end of the storm does not mend it.
type defect string

const (
	neverJoins   defect = "its nodes never join"
	neverHealthy defect = "the work on its volumes is never healthy"
)

func hostVolumeOf(ordinal int) string { return fmt.Sprintf("%s[%d]", dataVolume, ordinal) }

// startClient is the end of an instance's boot. In a stateful pool, the boot script first waits for the disk.
func (w *world) startClient(i *instance) {
	launchedForOrdinal := w.stateful && i.launcher != nil && !i.neighbours()
	if launchedForOrdinal || i.disk != nil {
		i.awaitsDisk = w.defects[i.Source.Version] != neverJoins
		w.mountDisk(i)
		return
	}
	i.booted = true
	w.heartbeat(i)
}

// mountDisk plays the boot script. The script takes the ordinal from the instance's tag, and does not check whose data
// the disk holds.
func (w *world) mountDisk(i *instance) {
	if i.disk == nil || !i.disk.Attachment.Complete {
		return
	}
	w.after(w.dice("mount", i.ID).between(time.Second, 20*time.Second), func() {
		ordinal, numbered := i.Tags.Ordinal()
		if !i.awaitsDisk || i.State != cloud.Running || !numbered {
			return
		}
		w.tell("%s offers %s as %s", i.ID, i.disk.ID, hostVolumeOf(ordinal))
		w.judgeMount(i, ordinal)
		w.offer(i, ordinal)
		i.awaitsDisk = false
		i.booted = true
		w.heartbeat(i)
	})
}

// offer makes an instance's disk the host volume of an ordinal. From then on the disk holds data.
func (w *world) offer(i *instance, ordinal int) {
	i.offers = hostVolumeOf(ordinal)
	i.disk.holds = ordinal
	w.dataOf[ordinal] = i.disk
}
