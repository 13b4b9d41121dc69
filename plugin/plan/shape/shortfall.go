package shape

import (
	"fmt"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// muchLess reports whether a size is under three quarters of another. A sound node falls less short of its
// instance type than that: the kernel keeps up to an eighth of the memory.
func muchLess(size, than int) bool { return 4*size < 3*than }

// lacksCPU reports whether a node has under a quarter of its type's nominal CPU. This allows for more than muchLess
// does, because a template can turn off half of the threads, and EC2 states the turbo clock of some families.
func lacksCPU(mhz int, t cloud.InstanceType) bool { return 4*mhz < nominalSize(t).CPU }

func gpusOfType(t cloud.InstanceType) int {
	return lo.SumBy(t.GPUs, func(g cloud.GPUs) int { return g.Count })
}

// gpusOfNode counts a node's healthy GPUs.
func gpusOfNode(n *nomad.Node) (count int) {
	for _, devices := range n.Devices {
		if devices.Type == "gpu" {
			count += len(devices.Healthy)
		}
	}
	return count
}

// atBest returns the shape with all that its instance type has, and all that any witness had.
// It returns nil if the expected shape lacks none of that.
func atBest(expected *fit.Shape, e evidence, t cloud.InstanceType) *fit.Shape {
	n := expected.Node
	best := *expected
	best.Most = mostAtBest(expected, e, t)
	if gpusOfNode(n) < gpusOfType(t) {
		best.Node = new(*n)
		best.Node.Devices = devicesOf(t)
		best.Unknown = func(property string) bool { return property == fit.DeviceModels || e.doubts(property) }
	} else if best.Most == expected.Most {
		return nil
	}
	return &best
}

// mostAtBest raises the most that a shape could offer, for each resource of which it has much less than a witness
// or than its instance type.
func mostAtBest(expected *fit.Shape, e evidence, t cloud.InstanceType) nomad.Resources {
	n := expected.Node
	most := expected.Most
	if muchLess(n.Allocatable.CPU, e.largest.CPU) {
		most.CPU = max(most.CPU, e.largest.CPU)
	}
	if muchLess(n.Allocatable.MemoryMB, e.largest.MemoryMB) {
		most.MemoryMB = max(most.MemoryMB, e.largest.MemoryMB)
	}
	if muchLess(n.Allocatable.DiskMB, e.largest.DiskMB) {
		most.DiskMB = max(most.DiskMB, e.largest.DiskMB)
	}

	has := totalSize(n)
	if lacksCPU(has.CPU, t) {
		most.CPU = max(most.CPU, nominalSize(t).CPU-n.Reserved.CPU)
	}
	if muchLess(has.MemoryMB, t.MemoryMB) {
		most.MemoryMB = max(most.MemoryMB, t.MemoryMB-n.Reserved.MemoryMB)
	}
	// One node may have failed to mount its instance store. Two that do not use it show that the image leaves it alone.
	if e.single && storeDisksUsed(has.DiskMB, t.Store) == 0 {
		most.DiskMB = max(most.DiskMB, t.Store.TotalMB-n.Reserved.DiskMB)
	}
	return most
}

// Lacks lists what a member's node has much less of than its instance type, in the form "0 of 1 GPUs".
func (s *Shapes) Lacks(m *roster.Member) (lacks []string) {
	t, known := s.describe(m.Instance.Type)
	if !known {
		return nil
	}
	has := totalSize(m.Node)
	gpus := gpusOfNode(m.Node)
	if gpus < gpusOfType(t) {
		lacks = append(lacks, fmt.Sprintf("%d of %d GPUs", gpus, gpusOfType(t)))
	}
	if muchLess(has.MemoryMB, t.MemoryMB) {
		lacks = append(lacks, fmt.Sprintf("%d of %d MiB of memory", has.MemoryMB, t.MemoryMB))
	}
	if lacksCPU(has.CPU, t) {
		lacks = append(lacks, fmt.Sprintf("%d of %d MHz of CPU", has.CPU, nominalSize(t).CPU))
	}
	// Many images leave the instance store alone. Only the other nodes can show that this node should have used it.
	if t.Store.Disks > 0 {
		usualMB := totalSize(s.OfInstance(m.Instance).Node).DiskMB
		if storeDisksUsed(usualMB, t.Store) > 0 && muchLess(has.DiskMB, usualMB) {
			lacks = append(lacks, fmt.Sprintf("%d of %d MiB of disk", has.DiskMB, usualMB))
		}
	}
	return lacks
}
