package match

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// rule is a reason to leave out an instance type that a pattern fits.
type rule struct {
	// why completes the words "left out, since".
	why func(Terms) string
	// objects reports whether the rule leaves the type out.
	objects func(Terms, cloud.InstanceType) bool
	// meansDrift is true if a running instance of such a type has drifted from the policy.
	meansDrift bool
}

func always(why string) func(Terms) string { return func(Terms) string { return why } }

// rules are asked in order, and the first rule that objects gives the reason.
var rules = []rule{
	{
		why:        always("aws_excluded_instance_types names them"),
		objects:    func(t Terms, it cloud.InstanceType) bool { return anyFits(t.Spec.ExcludedTypes, it.Name) },
		meansDrift: true,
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
			return it.Metal && !t.spellsOutMetal(it)
		},
		meansDrift: true,
	},
	{
		why:        always(`they have accelerators, so a pattern must spell out their family, as "g5*" does`),
		objects:    func(t Terms, it cloud.InstanceType) bool { return it.Accelerated && !t.spellsOutFamily(it) },
		meansDrift: true,
	},
	{
		why:        always(`they are burstable, so a pattern must spell out their family, as "t3*" does`),
		objects:    func(t Terms, it cloud.InstanceType) bool { return it.Burstable && !t.spellsOutFamily(it) },
		meansDrift: true,
	},
	{
		// This is not drift. AWS can mark a family as previous generation at any time, and that must not roll a pool.
		why:     always(`they are of a previous generation, so a pattern must spell out their family, as "m4*" does`),
		objects: func(t Terms, it cloud.InstanceType) bool { return it.PreviousGeneration && !t.spellsOutFamily(it) },
	},
	{
		why:        always("their vCPUs are outside aws_instance_vcpus"),
		objects:    func(t Terms, it cloud.InstanceType) bool { return !t.Spec.VCPUs.Holds(float64(it.VCPUs)) },
		meansDrift: true,
	},
	{
		why:        always("their memory is outside aws_instance_memory_gib"),
		objects:    func(t Terms, it cloud.InstanceType) bool { return !t.Spec.MemoryGiB.Holds(it.MemoryGiB()) },
		meansDrift: true,
	},
	{
		why: always("no zone of the pool sells them as aws_capacity_types asks"),
		objects: func(t Terms, it cloud.InstanceType) bool {
			return !slices.ContainsFunc(t.Zones, func(zone string) bool { return t.sellsInZone(it.Name, zone) })
		},
	},
}

// firstObjection returns the first rule that leaves a type out, or nil.
func (t Terms) firstObjection(it cloud.InstanceType) *rule {
	for i := range rules {
		if rules[i].objects(t, it) {
			return &rules[i]
		}
	}
	return nil
}

// spellsOutMetal reports whether a pattern that fits the type has the word "metal" in it.
func (t Terms) spellsOutMetal(it cloud.InstanceType) bool {
	return slices.ContainsFunc(t.Spec.Patterns(), func(pattern string) bool {
		return strings.Contains(pattern, "metal") && fits(pattern, it.Name)
	})
}

// spellsOutFamily reports whether a pattern that fits the type begins with the type's series, as "g5*" does for
// g5g.xlarge. If the series has no generation number, the pattern must begin with the whole family.
func (t Terms) spellsOutFamily(it cloud.InstanceType) bool {
	prefix := cloud.SeriesOf(it.Name)
	if !strings.ContainsAny(prefix, "0123456789") {
		prefix = cloud.FamilyOf(it.Name)
	}
	return slices.ContainsFunc(t.Spec.Patterns(), func(pattern string) bool {
		return strings.HasPrefix(pattern, prefix) && fits(pattern, it.Name)
	})
}
