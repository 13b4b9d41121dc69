package scene

import (
	"cmp"
	"strings"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
)

// catalog is a small region, whose zone c does not sell the class r. Its m5.large is the same size as in the
// variable types.
func catalog() cloud.Catalog {
	c := cloud.Catalog{Types: map[string]cloud.InstanceType{}, Sold: map[cloud.Offering]bool{}}
	add := func(t cloud.InstanceType) {
		t.MHz = 2500
		t.Markets = []cloud.Market{cloud.OnDemand, cloud.Spot}
		if t.Architectures == nil {
			t.Architectures = []string{"x86_64"}
		}
		c.Types[t.Name] = t
		for _, zone := range []string{"a", "b", "c"} {
			c.Sold[cloud.Offering{Zone: zone, Type: t.Name}] = zone != "c" || !strings.HasPrefix(t.Name, "r")
		}
	}
	for family, perVCPU := range map[string]int{"c5": 1100, "m5": 2200, "m6i": 2200, "r5": 4400} {
		for size, vcpus := range map[string]int{"large": 2, "xlarge": 4, "2xlarge": 8} {
			add(cloud.InstanceType{Name: family + "." + size, VCPUs: vcpus, MemoryMB: vcpus * perVCPU})
		}
	}
	add(cloud.InstanceType{Name: "m6g.large", VCPUs: 2, MemoryMB: 4400, Architectures: []string{"arm64"}})
	add(cloud.InstanceType{Name: "m5.metal", VCPUs: 96, MemoryMB: 211_200, Metal: true})
	add(cloud.InstanceType{Name: "m4.large", VCPUs: 2, MemoryMB: 4400, PreviousGeneration: true})
	add(cloud.InstanceType{Name: "t3.large", VCPUs: 2, MemoryMB: 4400, Burstable: true})
	add(cloud.InstanceType{Name: "g5.xlarge", VCPUs: 4, MemoryMB: 8800, Accelerated: true})
	return c
}

// region returns every type of the stand-in for EC2, sold in every zone, with its on-demand price.
func region() (cloud.Catalog, cloud.Prices) {
	c := cloud.Catalog{Types: map[string]cloud.InstanceType{}, Sold: map[cloud.Offering]bool{}}
	prices := cloud.Prices{Hourly: map[cloud.Offer]float64{}}
	for _, name := range fakeec2.TypeNames() {
		size := fakeec2.SizeOf(name)
		c.Types[name] = cloud.InstanceType{
			Name:               name,
			VCPUs:              size.VCPUs,
			MemoryMB:           size.MemoryMB,
			MHz:                size.MHz,
			Store:              cloud.Store{Disks: min(size.StoreGB, 1), TotalMB: 1000 * size.StoreGB},
			Metal:              size.Metal,
			PreviousGeneration: size.Previous,
			Architectures:      []string{size.Architecture},
			Markets:            []cloud.Market{cloud.OnDemand},
		}
		prices.Hourly[cloud.Offer{Type: name, Market: cloud.OnDemand}] = fakeec2.PriceOf(name)
		for _, zone := range []string{"a", "b", "c"} {
			c.Sold[cloud.Offering{Zone: zone, Type: name}] = true
		}
	}
	return c, prices
}

// setForTypes has the verbs about patterns, images and preemption.
func (s *Scene) setForTypes(verb string, args []string, opts options) {
	snap := &s.Snapshot
	switch verb {
	case "catalog": // catalog [ARCHITECTURE]
		snap.Catalog = catalog()
		snap.Template.BootImage.Architecture = cmp.Or(strings.Join(args, ""), "x86_64")
	case "region": // region: the stand-in's hundreds of types, with their prices
		snap.Catalog, snap.Prices = region()
		snap.Template.BootImage.Architecture = fakeec2.X86
	case "published": // published IMAGE|unreadable: the template looks its image up
		snap.Template.FloatingImage = true
		snap.Template.BootImage.ID = args[0]
		if opts.has("unreadable") {
			snap.Template.BootImage.ID = ""
			snap.Template.ImageFault = "access denied"
		}
	case "preempts":
		snap.Work.ServicesPreempt = true
		snap.Work.BatchPreempts = true
	}
}
