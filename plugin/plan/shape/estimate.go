package shape

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

const (
	// usualMHz stands in for the clock speed of an instance type for which EC2 gives none.
	usualMHz = 2500
	// usualRootMB is what is free on the root volume of a stock image.
	usualRootMB = 5000
	// Nomad seldom finds less than these shares of the CPU and the memory that EC2 states.
	leastCPUShare    = 0.8
	leastMemoryShare = 0.925
)

func clockMHz(t cloud.InstanceType) int { return cmp.Or(t.MHz, usualMHz) }

// nominalSize returns the CPU and the memory that EC2 states for an instance type.
func nominalSize(t cloud.InstanceType) nomad.Resources {
	return nomad.Resources{CPU: t.VCPUs * clockMHz(t), MemoryMB: t.MemoryMB}
}

// totalSize returns a node's resources, including those that its client reserves.
func totalSize(n *nomad.Node) nomad.Resources { return n.Allocatable.Plus(n.Reserved) }

// scale changes an amount in the proportion of from to to.
func scale(amount, from, to int) int { return amount * to / max(from, 1) }

// resize changes a node of one instance type into a node of another. The new node has the same share of its nominal
// size, and reserves the same amounts. The result is the most that such a node could offer.
func resize(n *nomad.Node, from, to cloud.InstanceType) (most nomad.Resources) {
	seen := totalSize(n)
	nominalFrom := nominalSize(from)
	nominalTo := nominalSize(to)

	size := seen
	size.CPU = scale(seen.CPU, nominalFrom.CPU, nominalTo.CPU)
	size.MemoryMB = scale(seen.MemoryMB, nominalFrom.MemoryMB, nominalTo.MemoryMB)
	most.CPU = max(size.CPU, nominalTo.CPU)
	most.MemoryMB = max(size.MemoryMB, nominalTo.MemoryMB)

	size = lowerWhereDoubtful(size, seen, from, to)
	size.DiskMB, most.DiskMB = estimateDisk(size.DiskMB, from.Store, to.Store)
	n.Allocatable = size.Minus(n.Reserved)
	if len(n.Cores) > 0 {
		cores := max(len(n.Cores)+to.VCPUs-from.VCPUs, 0)
		n.Cores = lo.Range(cores)
		n.CoreMHz = scale(n.CoreMHz, clockMHz(from), clockMHz(to))
	}
	return most.Minus(n.Reserved)
}

// lowerWhereDoubtful lowers a size that was scaled from a node of another type, where the scaling may promise too much.
func lowerWhereDoubtful(scaled, seen nomad.Resources, from, to cloud.InstanceType) nomad.Resources {
	// A faster clock is not counted on. EC2 states the turbo clock of some families, and an image may give every
	// vCPU the same speed.
	scaled.CPU = min(scaled.CPU, scale(seen.CPU, from.VCPUs, to.VCPUs))
	// The kernel keeps a larger share of a smaller memory.
	if to.MemoryMB < from.MemoryMB && seen.MemoryMB < from.MemoryMB {
		scaled.MemoryMB = min(scaled.MemoryMB, int(leastMemoryShare*float64(to.MemoryMB)))
	}
	return scaled
}

// estimateDisk returns the disk that a node of another type is expected to have, and the most that it could have.
// Nomad's data directory is either on an EBS volume, whose size the template fixes, or on the instance store.
func estimateDisk(seenMB int, from, to cloud.Store) (expected, most int) {
	usedDisks := storeDisksUsed(seenMB, from)
	switch {
	case usedDisks == 0 && from.Disks > 0:
		// The image leaves an instance store alone.
		return seenMB, seenMB
	case usedDisks == 0:
		// The sample had no instance store, so it does not show whether the image would use one.
		return seenMB, max(seenMB, to.TotalMB)
	case to.Disks == 0:
		// The sample used its instance store, so it does not show the size of the root volume.
		return min(seenMB, usualRootMB), unlimited.DiskMB
	}

	// Only a sample that used several disks shows that the image joins them.
	disks := 1
	if usedDisks > 1 {
		disks = to.Disks
	}
	share := float64(seenMB) / float64(from.TotalMB*usedDisks/from.Disks)
	return int(share * float64(to.TotalMB*disks/to.Disks)), to.TotalMB
}

// storeDisksUsed tells from the size of a data directory how many disks of the instance store it lies on:
// all, one or none.
func storeDisksUsed(diskMB int, store cloud.Store) int {
	for _, disks := range []int{store.Disks, 1} {
		sizeMB := scale(store.TotalMB, store.Disks, disks)
		if sizeMB > 0 && diskMB <= sizeMB && !muchLess(diskMB, sizeMB) {
			return disks
		}
	}
	return 0
}

// devicesOf returns an instance type's GPUs as Nomad would list them, with made-up IDs.
func devicesOf(t cloud.InstanceType) []nomad.DeviceGroup {
	return lo.Map(t.GPUs, func(gpus cloud.GPUs, model int) nomad.DeviceGroup {
		ids := lo.Times(gpus.Count, func(i int) string { return strconv.Itoa(model) + "-" + strconv.Itoa(i) })
		return nomad.DeviceGroup{Vendor: strings.ToLower(gpus.Manufacturer), Type: "gpu", Name: gpus.Name, Healthy: ids}
	})
}
