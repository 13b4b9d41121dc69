package fakeec2

import (
	"maps"
	"slices"
	"strconv"
)

// Size is what DescribeInstanceTypes says of a type.
type Size struct{ VCPUs, MemoryMB, MHz, GPUs, StoreGB int }

// sizes are those of the types that every zone sells, until Withdraw says otherwise.
var sizes = map[string]Size{
	"c5.large": {2, 4096, 3400, 0, 0}, "c5.xlarge": {4, 8192, 3400, 0, 0}, "c6i.large": {2, 4096, 3500, 0, 0}, "c6i.xlarge": {4, 8192, 3500, 0, 0},
	"c7i.large": {2, 4096, 3200, 0, 0}, "g4dn.xlarge": {4, 16384, 2500, 1, 125},
	"m6a.xlarge": {4, 16384, 3600, 0, 0}, "m5.metal": {96, 393216, 3100, 0, 0},
	"m5.large": {2, 8192, 3100, 0, 0}, "m5.xlarge": {4, 16384, 3100, 0, 0}, "m5.2xlarge": {8, 32768, 3100, 0, 0},
	"m5d.large": {2, 8192, 3100, 0, 75}, "m5d.xlarge": {4, 16384, 3100, 0, 150},
	"m5a.large": {2, 8192, 2500, 0, 0}, "m6a.large": {2, 8192, 3600, 0, 0}, "m6i.large": {2, 8192, 3500, 0, 0}, "m6i.xlarge": {4, 16384, 3500, 0, 0},
	"m7i.large": {2, 8192, 3200, 0, 0}, "m7i.xlarge": {4, 16384, 3200, 0, 0}, "r5.large": {2, 16384, 3100, 0, 0}, "r6i.large": {2, 16384, 3500, 0, 0},
	"t3.micro": {2, 1024, 2500, 0, 0}, "t3.small": {2, 2048, 2500, 0, 0}, "t3.medium": {2, 4096, 2500, 0, 0}, "t3.large": {2, 8192, 2500, 0, 0},
}

var typeNames = slices.Sorted(maps.Keys(sizes))

// SizeOf returns the zero Size for a type that is not sold.
func SizeOf(instanceType string) Size { return sizes[instanceType] }

func (s *Server) describeTypes(f form) (markup, *apiError) {
	names := f.strings("InstanceType")
	if i := slices.IndexFunc(names, func(name string) bool { return sizes[name].VCPUs == 0 }); i >= 0 {
		return "", fail("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", names[i])
	}
	if len(names) == 0 {
		names = typeNames
	}
	return listing[string]{
		set:     "instanceTypeSet",
		items:   names,
		filters: map[string]func(string) []string{"instance-type": func(name string) []string { return []string{name} }},
		render: func(name string) markup {
			size := sizes[name]
			gpu := element("item", field("name", "T4"), field("manufacturer", "NVIDIA"), field("count", size.GPUs))
			disk := element("item", field("sizeInGB", size.StoreGB), field("count", 1), field("type", "ssd"))
			store := element("instanceStorageInfo", field("totalSizeInGB", size.StoreGB), element("disks", disk))
			return join(field("instanceType", name), element("vCpuInfo", field("defaultVCpus", size.VCPUs)),
				element("memoryInfo", field("sizeInMiB", size.MemoryMB)),
				element("processorInfo", field("sustainedClockSpeedInGhz", strconv.FormatFloat(float64(size.MHz)/1000, 'f', -1, 64))),
				when(size.StoreGB > 0, store),
				when(size.GPUs > 0, element("gpuInfo", element("gpus", gpu))))
		},
	}.reply(s, f)
}
