package cloud

import (
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// InstanceType is what the provider says that a type has. Nomad finds somewhat less on a node of that type.
type InstanceType struct {
	Name            string
	VCPUs, MemoryMB int
	// MHz is the clock of one vCPU, or 0 if that is not known.
	MHz  int
	GPUs []GPUs
	// Store is its instance store, which is zero if it has none.
	Store Store

	Metal, Burstable, PreviousGeneration bool
	// Accelerated is true if it has GPUs, or any other accelerator.
	Accelerated bool
	// Architectures and BootModes are those of the images that it can boot.
	Architectures, BootModes []string
	// NeedsENA is true if its image must have the driver of the Elastic Network Adapter.
	NeedsENA bool
	Markets  []Market
}

// Store is the disks that come with an instance type.
type Store struct{ Disks, TotalMB int }

// GPUs are an instance type's devices of one model.
type GPUs struct {
	Manufacturer, Name string
	Count              int
}

// MemoryGiB returns the memory as AWS states it.
func (t InstanceType) MemoryGiB() float64 { return float64(t.MemoryMB) / 1024 }

// In EC2's prices for its common families, one vCPU costs as much as 8 GiB, and one GPU as much as 10 vCPUs.
const (
	gibPerVCPU  = 8
	vcpusPerGPU = 10
)

// Size weighs all that the type has in vCPUs. It stands in for a price where there is none.
func (t InstanceType) Size() float64 {
	size := float64(t.VCPUs) + t.MemoryGiB()/gibPerVCPU
	for _, gpus := range t.GPUs {
		size += float64(gpus.Count * vcpusPerGPU)
	}
	return size
}

// FamilyOf returns the part of a type's name before the dot, such as "m6id".
func FamilyOf(instanceType string) string {
	family, _, _ := strings.Cut(instanceType, ".")
	return family
}

var seriesName = regexp.MustCompile(`^[a-z]+\d*`)

// SeriesOf returns a type's class and generation, such as "m6" for "m6id.large".
func SeriesOf(instanceType string) string { return seriesName.FindString(instanceType) }

// standardClasses share one quota of vCPUs. Any other class has its own.
var standardClasses = []string{"a", "c", "d", "h", "i", "im", "is", "m", "r", "t", "z"}

// QuotaOf names the quota of vCPUs that a type counts against.
func QuotaOf(instanceType string) string {
	class := strings.TrimRight(SeriesOf(instanceType), "0123456789")
	if slices.Contains(standardClasses, class) {
		return "standard"
	}
	return class
}

// Image is what an instance boots.
type Image struct {
	ID, Architecture string
	// BootModes are the modes of which a type must have one to boot the image. It is empty if any mode will do.
	BootModes []string
	HasENA    bool
}

// ImageThatBooted returns what can be concluded about an image from the fact that it has booted on the type.
func (t InstanceType) ImageThatBooted(id string) Image {
	// Some old types also take 32-bit images, for which Nomad has no build.
	architecture := lo.FirstOrEmpty(lo.Without(t.Architectures, "i386"))
	return Image{ID: id, Architecture: architecture, BootModes: t.BootModes, HasENA: t.NeedsENA}
}

// Catalog is every instance type of a region. Its maps are never changed, so snapshots share them.
type Catalog struct {
	Types map[string]InstanceType
	Sold  map[Offering]bool
}
