package fakeec2

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The architectures.
const (
	X86 = "x86_64"
	Arm = "arm64"
)

// Size is what DescribeInstanceTypes says of a type.
type Size struct {
	VCPUs, MemoryMB, MHz, GPUs, StoreGB int
	Architecture                        string
	Metal, Burstable, Previous          bool
	// rate multiplies the price that the type's size suggests.
	rate float64
	// unsoldIn is the last letter of the zone that does not sell the type, or "".
	unsoldIn string
}

// family is the instance types of one kind. It has each size from smallest to largest, in vCPUs.
type family struct {
	// variant follows the class in its name, as "6id" does in "m6id".
	variant string
	Size
	smallest, largest int
}

// general are the families that are sold in the classes c, m and r.
var general = []family{
	{"4", Size{MHz: 2400, Previous: true, rate: 1.04}, 2, 64},
	{"5", Size{MHz: 3100, Metal: true}, 2, 96},
	{"5a", Size{MHz: 2500, rate: 0.9}, 2, 96},
	{"5ad", Size{MHz: 2500, StoreGB: 75, rate: 1.07}, 2, 96},
	{"5d", Size{MHz: 3100, StoreGB: 75, Metal: true}, 2, 96},
	{"5n", Size{MHz: 3100, Metal: true, rate: 1.24}, 2, 96},
	{"5dn", Size{MHz: 3100, StoreGB: 75, Metal: true, rate: 1.42}, 2, 96},
	{"6a", Size{MHz: 3600, Metal: true, rate: 0.9}, 2, 192},
	{"6i", Size{MHz: 3500, Metal: true}, 2, 128},
	{"6id", Size{MHz: 3500, StoreGB: 118, Metal: true, rate: 1.24}, 2, 128},
	{"6in", Size{MHz: 3500, Metal: true, rate: 1.45, unsoldIn: "b"}, 2, 128},
	{"7a", Size{MHz: 3700, Metal: true, rate: 1.21, unsoldIn: "c"}, 1, 192},
	{"7i", Size{MHz: 3200, Metal: true, rate: 1.05}, 2, 192},
	{"7i-flex", Size{MHz: 3200}, 2, 64},
	{"8i", Size{MHz: 3900, Metal: true, rate: 1.1, unsoldIn: "c"}, 2, 192},
	// These are the cheapest, so an image that cannot boot them would be given them first.
	{"6g", Size{MHz: 2500, Architecture: Arm, Metal: true, rate: 0.8}, 1, 64},
	{"6gd", Size{MHz: 2500, Architecture: Arm, StoreGB: 59, Metal: true, rate: 0.94}, 1, 64},
	{"7g", Size{MHz: 2600, Architecture: Arm, Metal: true, rate: 0.85}, 1, 64},
	{"7gd", Size{MHz: 2600, Architecture: Arm, StoreGB: 59, Metal: true, rate: 1.11}, 1, 64},
	{"8g", Size{MHz: 2800, Architecture: Arm, Metal: true, rate: 0.93, unsoldIn: "a"}, 1, 192},
	{"8gd", Size{MHz: 2800, Architecture: Arm, StoreGB: 59, Metal: true, rate: 1.2, unsoldIn: "a"}, 1, 192},
}

// special are the families that are sold in one class each, with that many GiB for each vCPU.
var special = map[string]struct {
	gibPerVCPU int
	families   []family
}{
	"g": {4, []family{
		{"4dn", Size{MHz: 2500, GPUs: 1, StoreGB: 125, Metal: true}, 4, 64},
		{"5", Size{MHz: 3300, GPUs: 1, StoreGB: 250, rate: 1.9}, 4, 192},
		{"5g", Size{MHz: 2500, GPUs: 1, Architecture: Arm, Metal: true, rate: 0.8}, 4, 64},
		{"6", Size{MHz: 3400, GPUs: 1, StoreGB: 250, rate: 1.5, unsoldIn: "b"}, 4, 192},
	}},
	"i": {8, []family{
		{"3", Size{MHz: 2300, StoreGB: 475, Metal: true, rate: 1.24}, 2, 64},
		{"4i", Size{MHz: 3500, StoreGB: 468, Metal: true, rate: 1.36}, 2, 128},
		{"4g", Size{MHz: 2500, StoreGB: 468, Architecture: Arm, rate: 1.23}, 2, 64},
		{"7i", Size{MHz: 3200, StoreGB: 468, Metal: true, rate: 1.5}, 2, 192},
	}},
	"x": {16, []family{
		{"1", Size{MHz: 2300, Previous: true}, 64, 128},
		{"2gd", Size{MHz: 2500, StoreGB: 118, Architecture: Arm, Metal: true}, 1, 64},
		{"2idn", Size{MHz: 3500, StoreGB: 1900, Metal: true, rate: 1.3}, 64, 128},
		{"8g", Size{MHz: 2800, Architecture: Arm, Metal: true, rate: 1.2}, 1, 192},
	}},
	"z": {8, []family{{"1d", Size{MHz: 4000, StoreGB: 75, Metal: true, rate: 1.48}, 2, 48}}},
}

// sizes are all the types that the stand-in knows.
var sizes = generateSizes()

var typeNames = slices.Sorted(maps.Keys(sizes))

func generateSizes() map[string]Size {
	all := map[string]Size{}
	for class, gibPerVCPU := range map[string]int{"c": 2, "m": 4, "r": 8} {
		for _, f := range general {
			f.addTo(all, class, gibPerVCPU)
		}
	}
	for class, s := range special {
		for _, f := range s.families {
			f.addTo(all, class, s.gibPerVCPU)
		}
	}
	burstableMemoryMB := map[string]int{"nano": 512, "micro": 1024, "small": 2048, "medium": 4096, "large": 8192}
	for variant, architecture := range map[string]string{"2": X86, "3": X86, "3a": X86, "4g": Arm} {
		for size, memoryMB := range burstableMemoryMB {
			all["t"+variant+"."+size] = Size{
				VCPUs:        2,
				MemoryMB:     memoryMB,
				MHz:          2500,
				Architecture: architecture,
				Burstable:    true,
				rate:         0.5,
			}
		}
	}
	return all
}

// addTo adds each size of the family. The family's StoreGB is for its smallest size, and grows with the vCPUs.
func (f family) addTo(all map[string]Size, class string, gibPerVCPU int) {
	add := func(name string, vcpus int) {
		s := f.Size
		s.VCPUs = vcpus
		s.MemoryMB = vcpus * gibPerVCPU * 1024
		s.StoreGB = f.StoreGB * vcpus / f.smallest
		s.Architecture = cmp.Or(f.Architecture, X86)
		s.rate = cmp.Or(f.rate, 1)
		s.Metal = name == "metal"
		all[class+f.variant+"."+name] = s
	}
	for _, vcpus := range []int{1, 2, 4, 8, 16, 32, 48, 64, 96, 128, 192} {
		if f.smallest <= vcpus && vcpus <= f.largest {
			add(sizeName(vcpus), vcpus)
		}
	}
	if f.Metal {
		add("metal", f.largest)
	}
}

func sizeName(vcpus int) string {
	small := map[int]string{1: "medium", 2: "large", 4: "xlarge"}
	return cmp.Or(small[vcpus], fmt.Sprintf("%dxlarge", vcpus/4))
}

// TypeNames returns the names of all instance types, sorted.
func TypeNames() []string { return slices.Clone(typeNames) }

// SizeOf returns the zero Size for a type that is not sold.
func SizeOf(instanceType string) Size { return sizes[instanceType] }

func (s Size) soldIn(zone string) bool {
	return s.VCPUs > 0 && (s.unsoldIn == "" || !strings.HasSuffix(zone, s.unsoldIn))
}
