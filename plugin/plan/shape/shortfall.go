package shape

import (
	"fmt"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
	"aws-ec2/scaleutils/fit"
	"aws-ec2/scaleutils/nomad"
)

// muchLess reports whether a size falls further short of another than a sound node's does. The kernel keeps up to an eighth of the memory.
func muchLess(size, than int) bool { return 4*size < 3*than }

// lacksCPU allows for more. A template can turn off half of the threads, and EC2 states the turbo clock.
func lacksCPU(mhz int, t cloud.InstanceType) bool { return 4*mhz < nominal(t).CPU }

func total(n *nomad.Node) nomad.Resources { return n.Allocatable.Plus(n.Reserved) }

func gpusOfType(t cloud.InstanceType) int {
	return lo.SumBy(t.GPUs, func(g cloud.GPUs) int { return g.Count })
}

func gpusOfNode(n *nomad.Node) int {
	return lo.SumBy(n.Devices, func(g nomad.DeviceGroup) int { return lo.Ternary(g.Type == "gpu", len(g.Healthy), 0) })
}

// atBest returns the shape with all that its type has and that any witness had, or nil if it has that already.
func atBest(shape *fit.Shape, e evidence, t cloud.InstanceType) *fit.Shape {
	best, n, has := *shape, shape.Node, total(shape.Node)
	raise := func(most *int, isShort bool, size int) {
		if isShort {
			*most = max(*most, size)
		}
	}
	raise(&best.Most.CPU, muchLess(n.Allocatable.CPU, e.largest.CPU), e.largest.CPU)
	raise(&best.Most.MemoryMB, muchLess(n.Allocatable.MemoryMB, e.largest.MemoryMB), e.largest.MemoryMB)
	raise(&best.Most.DiskMB, muchLess(n.Allocatable.DiskMB, e.largest.DiskMB), e.largest.DiskMB)
	raise(&best.Most.CPU, lacksCPU(has.CPU, t), nominal(t).CPU-n.Reserved.CPU)
	raise(&best.Most.MemoryMB, muchLess(has.MemoryMB, t.MemoryMB), t.MemoryMB-n.Reserved.MemoryMB)
	// Two nodes that leave the instance store alone show that the image does.
	raise(&best.Most.DiskMB, e.alone && storeDisksUsed(has.DiskMB, t.Store) == 0, t.Store.TotalMB-n.Reserved.DiskMB)

	if gpusOfNode(n) < gpusOfType(t) {
		best.Node = new(*n)
		best.Node.Devices = devicesOf(t)
		best.Unknown = func(property string) bool { return property == fit.DeviceModels || e.doubts(property) }
	} else if best.Most == shape.Most {
		return nil
	}
	return &best
}

// storeDisksUsed returns how many of the instance store's disks a data directory of that size lies on: all, one or none.
func storeDisksUsed(diskMB int, store cloud.Store) int {
	for _, disks := range []int{store.Disks, 1} {
		if size := store.TotalMB * disks / max(store.Disks, 1); size > 0 && diskMB <= size && !muchLess(diskMB, size) {
			return disks
		}
	}
	return 0
}

// Lacks lists what a member's node has less of than its type, as "0 of 1 GPUs".
func (s *Shapes) Lacks(m *roster.Member) (lacks []string) {
	t, known := s.describe(m.Instance.Type)
	if !known {
		return nil
	}
	has := total(m.Node)
	if gpus := gpusOfNode(m.Node); gpus < gpusOfType(t) {
		lacks = append(lacks, fmt.Sprintf("%d of %d GPUs", gpus, gpusOfType(t)))
	}
	if muchLess(has.MemoryMB, t.MemoryMB) {
		lacks = append(lacks, fmt.Sprintf("%d of %d MiB of memory", has.MemoryMB, t.MemoryMB))
	}
	if lacksCPU(has.CPU, t) {
		lacks = append(lacks, fmt.Sprintf("%d of %d MHz of CPU", has.CPU, nominal(t).CPU))
	}
	// Many images leave the instance store alone, so only the other nodes show that this one should not.
	if t.Store.Disks > 0 {
		usual := total(s.OfInstance(m.Instance).Node).DiskMB
		if storeDisksUsed(usual, t.Store) > 0 && muchLess(has.DiskMB, usual) {
			lacks = append(lacks, fmt.Sprintf("%d of %d MiB of disk", has.DiskMB, usual))
		}
	}
	return lacks
}
