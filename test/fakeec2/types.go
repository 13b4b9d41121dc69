package fakeec2

import (
	"strconv"

	"github.com/samber/lo"
)

// maxTypePage is the largest page of DescribeInstanceTypes, and the one that it gives unasked.
const maxTypePage = 100

func (s *Server) describeTypes(f form) (markup, *apiError) {
	names := f.strings("InstanceType")
	for _, name := range names {
		if sizes[name].VCPUs == 0 {
			return "", fail("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", name)
		}
	}
	size := f.number("MaxResults")
	if size > maxTypePage {
		return "", fail("InvalidMaxResults", "Value (%d) for parameter maxResults is invalid.", size)
	}
	if size == 0 {
		f = lo.Assign(f, form{"MaxResults": {strconv.Itoa(maxTypePage)}})
	}
	return listing[string]{
		set:   "instanceTypeSet",
		items: lo.CoalesceSliceOrEmpty(names, typeNames),
		filters: map[string]func(string) []string{
			"instance-type": func(name string) []string { return []string{name} },
		},
		render: renderType,
	}.reply(s, f)
}

func renderType(name string) markup {
	size := sizes[name]
	gpu := element("item", field("name", "T4"), field("manufacturer", "NVIDIA"), field("count", size.GPUs))
	drive := element("item", field("sizeInGB", size.StoreGB), field("count", 1), field("type", "ssd"))
	store := element("instanceStorageInfo", field("totalSizeInGB", size.StoreGB), element("disks", drive))
	return join(
		field("instanceType", name),
		field("currentGeneration", !size.Previous),
		field("bareMetal", size.Metal),
		field("burstablePerformanceSupported", size.Burstable),
		set("supportedUsageClasses", []string{OnDemand, Spot}, plain),
		set("supportedBootModes", size.bootModes(), plain),
		element("networkInfo", field("enaSupport", lo.Ternary(size.Previous, "unsupported", "required"))),
		element("vCpuInfo", field("defaultVCpus", size.VCPUs)),
		element("memoryInfo", field("sizeInMiB", size.MemoryMB)),
		element("processorInfo",
			set("supportedArchitectures", []string{size.Architecture}, plain),
			field("sustainedClockSpeedInGhz", strconv.FormatFloat(float64(size.MHz)/1000, 'f', -1, 64))),
		when(size.StoreGB > 0, store),
		when(size.GPUs > 0, element("gpuInfo", element("gpus", gpu))),
	)
}

func (s Size) bootModes() []string {
	switch {
	case s.Architecture == Arm:
		return []string{"uefi"}
	case s.Previous || s.Metal:
		return []string{"legacy-bios"}
	}
	return []string{"legacy-bios", "uefi"}
}
