package check

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/placement"
	"aws-ec2/plugin/spec"
)

func judgeTemplate(j *judge, t cloud.Template, instances []cloud.Instance) {
	name := fmt.Sprintf("version %d of %s", t.Version, t.Name)
	launchFaults := templateFaults(placement.Menu{Spec: j.Spec, Template: t})
	for _, fault := range slices.Concat(launchFaults, t.PoolFaults) {
		j.fault(topicTemplate, "in %s, %s", name, fault)
	}
	for _, caution := range t.Warnings {
		j.warn(topicTemplate, "in %s, %s", name, caution)
	}

	unfitKeys := j.Spec.Tags.UnfitForMetadata()
	if len(unfitKeys) > 0 && t.MetadataTags == nil {
		j.warn(topicTemplate, "%s, and %s leaves that to the account's default; "+
			"rename %q in aws_tags, or turn InstanceMetadataTags off in the template",
			cloud.MetadataKeyRule, name, unfitKeys[0])
	}

	// If the pool has tried the latest version, an older default is a deliberate rollback.
	latest := cloud.Source{Template: t.Template, Version: t.LatestVersion}
	triedLatest := slices.ContainsFunc(instances, func(i cloud.Instance) bool { return i.Source == latest })
	if j.Spec.Version == "$Default" && t.DefaultVersion < t.LatestVersion && !triedLatest {
		j.warn(topicTemplate, "$Default is %s, but the latest is %d; "+
			"if that was not rolled back, it is launched once it is the default", name, t.LatestVersion)
	}

	switch {
	case t.ImageFault != "":
		j.warn(topicTemplate, "the image that %s looks up cannot be read (%s), so a new one never shows as drift; "+
			"allow ssm:GetParameters", name, t.ImageFault)
	case t.FloatingImage && !j.Spec.ReplaceDrifted && j.Spec.MaxAge == 0:
		j.warn(topicTemplate, "%s looks its image up in SSM, so running instances keep their old image; "+
			`write replace_drifted = "true" to roll each out`, name)
	}
	j.pass(topicTemplate, "%s (%s)", name, t.Template)
}

// templateFaults returns what makes launches from a template fail.
func templateFaults(menu placement.Menu) []string {
	faults := menu.Template.LaunchFaultsIn(menu.Spec.Markets...)
	unfitTags := menu.UnfitTags()
	if unfitTags != "" {
		faults = append(faults, unfitTags)
	}
	if menu.LacksType() {
		faults = append(faults, "no instance type is set; set one, or list some in aws_instance_types")
	}
	return faults
}

// TrialLaunches returns launches to try as dry runs. Between them they use each subnet and each market.
// Launches that are already known to fail are left out.
func TrialLaunches(s spec.Spec, e *Evidence) (launches []cloud.Launch) {
	if !e.Template.OK() || !e.Subnets.OK() {
		return nil
	}
	menu := menuOf(s, e)
	matchesNothing := s.ByPattern() && len(menu.Matches) == 0
	if len(templateFaults(menu)) > 0 || matchesNothing {
		return nil
	}
	if menu.Template.FloatingImage {
		// A real launch pins the image that the template's parameter holds.
		menu.Template.Image = menu.Template.BootImage.ID
	}
	subnets := e.Subnets.Value
	markets := s.Markets
	if s.OnDemandBase > 0 {
		markets = lo.Union(markets, []cloud.Market{cloud.OnDemand})
	}
	for i := range max(len(subnets), len(markets)) {
		subnet := subnets[i%len(subnets)]
		market := markets[i%len(markets)]
		types := menu.Types()
		if e.Offerings.OK() {
			types = soldIn(subnet.Zone, types, e.Offerings.Value)
		}
		types = slices.DeleteFunc(types, func(t string) bool {
			return !menu.Sells(cloud.Offer{Zone: subnet.Zone, Type: t, Market: market})
		})
		if len(types) > 0 && subnet.Unusable == "" {
			launches = append(launches, menu.TrimTypes(menu.Launch(subnet, market, types), menu.Sells))
		}
	}
	return launches
}

// TrialTags returns made-up values for the tags that the planner may add to a launch.
// An IAM policy can forbid or require a tag's key, so a dry run has to carry the keys of a real launch.
func TrialTags(s spec.Spec, template cloud.Template) cloud.Tags {
	const madeUp = "trial"
	tags := cloud.Tags{
		{Key: cloud.TagOrdinal, Value: "0"},
		{Key: cloud.TagReplaces, Value: madeUp},
		{Key: cloud.TagCause, Value: madeUp},
		{Key: lo.Ternary(s.Stateful(), cloud.TagVolume, cloud.TagBacklog), Value: madeUp},
	}
	_, policyNames := s.Tags.Lookup(cloud.TagName)
	if policyNames || slices.Contains(template.TagKeys, cloud.TagName) {
		return tags
	}
	return append(tags, cloud.Tag{Key: cloud.TagName, Value: s.Pool + "-0"})
}
