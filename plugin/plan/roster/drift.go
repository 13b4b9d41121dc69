package roster

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/spec"
)

// The keys of drift that have messages of their own. The image is no key of the policy.
const keyVersion, keyImage = "aws_launch_template_version", "image"

// Change is one difference between an instance and a key of the policy.
type Change struct{ Key, From, To string }

// drift lists how an instance differs from what the policy would launch. Any
// fallback that the policy allows is no difference.
func (r builder) drift(instance cloud.Instance) (changes []Change) {
	if r.Fault != "" || !r.Backend.LaunchesSuccessors || instance.State == cloud.Requested {
		return nil
	}
	differs := func(key, have string, allowed ...string) {
		if !slices.Contains(allowed, have) {
			changes = append(changes, Change{Key: key, From: cmp.Or(have, "none"), To: strings.Join(allowed, ",")})
		}
	}
	have, want := instance.Source, r.Template.Source
	switch {
	case have.Template == "" && instance.Tags.Get(cloud.TagLaunch) != "":
		// We launched it from a template, and EC2 has yet to say which.
	case have.Template != want.Template:
		differs("aws_launch_template", have.Template, want.Template)
	case have.Version != want.Version:
		differs(keyVersion, strconv.FormatInt(have.Version, 10), strconv.FormatInt(want.Version, 10))
	case !have.Same(want) && r.Template.ImageFault == "":
		differs(keyImage, have.Image, want.Image)
	}
	if r.Spec.ByPattern() && !MatchTerms(r.Roster, r.Template).Allows(instance.Type) {
		differs("aws_instance_types", instance.Type, strings.Join(r.Spec.Patterns(), ","))
	}
	types := r.Spec.TypesFrom(r.Template)
	if len(types) > 0 {
		differs("aws_instance_types", instance.Type, types...)
	}
	if instance.Market != cloud.OnDemand || r.Spec.OnDemandBase == 0 {
		markets := lo.Map(r.Spec.Markets, func(m cloud.Market, _ int) string { return string(m) })
		differs("aws_capacity_types", string(instance.Market), markets...)
	}
	if instance.Subnet != "" {
		differs("aws_subnet_ids", instance.Subnet, r.Spec.Subnets...)
	}
	return changes
}

// missingVolume is the drift of a member of a stateful pool that has joined without a data volume.
func missingVolume(s spec.Spec, m *Member) []Change {
	if !s.Stateful() || !m.JoinedWithoutVolume() {
		return nil
	}
	return []Change{{Key: "aws_data_volume_size", From: "no data volume", To: strconv.Itoa(s.DataVolume.SizeGiB)}}
}
