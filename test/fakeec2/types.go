package fakeec2

import (
	"slices"
	"strconv"

	"github.com/samber/lo"
)

// maxTypePage is the largest page of DescribeInstanceTypes, and the one that it gives unasked.
const maxTypePage = 100

func (s *Server) describeTypes(f form) (markup, *apiError) {
	names := f.strings("InstanceType")
	if i := slices.IndexFunc(names, func(name string) bool { return sizes[name].VCPUs == 0 }); i >= 0 {
		return "", fail("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", names[i])
	}
	if size := f.number("MaxResults"); size > maxTypePage {
		return "", fail("InvalidMaxResults", "Value (%d) for parameter maxResults is invalid.", size)
	} else if size == 0 {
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
	disk := element("item", field("sizeInGB", size.StoreGB), field("count", 1), field("type", "ssd"))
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
		when(
			size.StoreGB > 0,
			element("instanceStorageInfo", field("totalSizeInGB", size.StoreGB), element("disks", disk)),
		),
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
