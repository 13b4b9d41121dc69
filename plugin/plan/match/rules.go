package match

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// rule is a reason to leave out a type that a pattern fits.
type rule struct {
	// why completes "left out, since".
	why     func(Terms) string
	objects func(Terms, cloud.InstanceType) bool
	// ofPolicy is true if an instance that it objects to has drifted from the policy.
	ofPolicy bool
}

func always(why string) func(Terms) string { return func(Terms) string { return why } }

// rules are asked in order, and the first that objects gives the reason.
var rules = []rule{
	{
		why:      always("aws_excluded_instance_types names them"),
		objects:  func(t Terms, it cloud.InstanceType) bool { return covers(t.Spec.ExcludedTypes, it.Name) },
		ofPolicy: true,
	},
	{
		why: func(t Terms) string { return "the image is for " + t.Image.Architecture },
		objects: func(t Terms, it cloud.InstanceType) bool {
			return !slices.Contains(it.Architectures, t.Image.Architecture)
		},
	},
	{
		why: func(t Terms) string { return "the image boots only by " + strings.Join(t.Image.BootModes, " or ") },
		objects: func(t Terms, it cloud.InstanceType) bool {
			return !lo.Every(it.BootModes, t.Image.BootModes)
		},
	},
	{
		why:     always("they need ENA, which the image lacks"),
		objects: func(t Terms, it cloud.InstanceType) bool { return it.NeedsENA && !t.Image.HasENA },
	},
	{
		why: always(`they are metal, which a pattern must spell out, as "m7i.metal*" does`),
		objects: func(t Terms, it cloud.InstanceType) bool {
			return it.Metal && !t.spellsOut(it, strings.Contains, "metal")
		},
		ofPolicy: true,
	},
	{
		why:      always(`they have accelerators, so a pattern must spell out their family, as "g5*" does`),
		objects:  func(t Terms, it cloud.InstanceType) bool { return it.Accelerated && !t.namesFamily(it) },
		ofPolicy: true,
	},
	{
		why:      always(`they are burstable, so a pattern must spell out their family, as "t3*" does`),
		objects:  func(t Terms, it cloud.InstanceType) bool { return it.Burstable && !t.namesFamily(it) },
		ofPolicy: true,
	},
	{
		// AWS can come to call a family so at any time, which must not roll a pool.
		why:     always(`they are of a previous generation, so a pattern must spell out their family, as "m4*" does`),
		objects: func(t Terms, it cloud.InstanceType) bool { return it.PreviousGeneration && !t.namesFamily(it) },
	},
	{
		why:      always("their vCPUs are outside aws_instance_vcpus"),
		objects:  func(t Terms, it cloud.InstanceType) bool { return !t.Spec.VCPUs.Holds(float64(it.VCPUs)) },
		ofPolicy: true,
	},
	{
		why:      always("their memory is outside aws_instance_memory_gib"),
		objects:  func(t Terms, it cloud.InstanceType) bool { return !t.Spec.MemoryGiB.Holds(it.MemoryGiB()) },
		ofPolicy: true,
	},
	{
		why:     always("no zone of the pool sells them as aws_capacity_types asks"),
		objects: func(t Terms, it cloud.InstanceType) bool { return !slices.ContainsFunc(t.Zones, t.selling(it.Name)) },
	},
}

// selling returns a test of whether a zone sells a type in any market of the policy.
func (t Terms) selling(instanceType string) func(zone string) bool {
	return func(zone string) bool {
		return slices.ContainsFunc(t.Spec.Markets, func(market cloud.Market) bool {
			return t.Sells(cloud.Offer{Zone: zone, Type: instanceType, Market: market})
		})
	}
}

// objection returns the first rule that leaves a type out, or nil.
func (t Terms) objection(it cloud.InstanceType) *rule {
	for i := range rules {
		if rules[i].objects(t, it) {
			return &rules[i]
		}
	}
	return nil
}
