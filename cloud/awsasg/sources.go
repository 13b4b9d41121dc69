package awsasg

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// sourceOf stands for what a group launches now. It cannot see "$Latest" move, as the role may not read the template.
func sourceOf(g types.AutoScalingGroup) cloud.Source {
	template := lo.FromPtr(lo.CoalesceOrEmpty(g.LaunchTemplate, mixedOf(g).LaunchTemplateSpecification))
	instanceTypes := lo.Map(mixedOf(g).Overrides, func(o types.LaunchTemplateOverrides, _ int) string {
		return aws.ToString(o.InstanceType)
	})
	settings := fmt.Sprint(
		aws.ToString(g.LaunchConfigurationName),
		aws.ToString(template.LaunchTemplateId),
		aws.ToString(template.Version),
		instanceTypes,
	)
	return sourceFrom(g, settings)
}

// sourceFrom uses the group's ARN as the template, and a checksum of the settings as the version.
func sourceFrom(g types.AutoScalingGroup, settings string) cloud.Source {
	return cloud.Source{
		Template: aws.ToString(g.AutoScalingGroupARN),
		Version:  int64(crc32.ChecksumIEEE([]byte(settings))),
	}
}

// sources tells the members that are like the group's next launch from those of earlier settings.
type sources struct {
	group types.AutoScalingGroup
	// versions are those that the group launches, by the ID of their template.
	versions map[string]string
}

func newSources(g types.AutoScalingGroup) sources {
	templates := []*types.LaunchTemplateSpecification{g.LaunchTemplate, mixedOf(g).LaunchTemplateSpecification}
	for _, override := range mixedOf(g).Overrides {
		templates = append(templates, override.LaunchTemplateSpecification)
	}
	s := sources{group: g, versions: map[string]string{}}
	for _, t := range lo.Compact(templates) {
		id := aws.ToString(t.LaunchTemplateId)
		version := cmp.Or(aws.ToString(t.Version), "$Default")
		if strings.HasPrefix(version, "$") {
			version = highestVersion(g.Instances, id)
		}
		s.versions[id] = version
	}
	return s
}

// highestVersion returns the highest version of a template that any member has.
// It is the best guess at where "$Latest" or "$Default" points.
func highestVersion(members []types.Instance, templateID string) string {
	highest := 0
	for _, i := range members {
		template := lo.FromPtr(i.LaunchTemplate)
		number, err := strconv.Atoi(aws.ToString(template.Version))
		if err == nil && aws.ToString(template.LaunchTemplateId) == templateID {
			highest = max(highest, number)
		}
	}
	return strconv.Itoa(highest)
}

// ofMember returns the group's own source for a member that is up to date, and another source for any other member.
func (s sources) ofMember(i types.Instance) cloud.Source {
	configuration := aws.ToString(i.LaunchConfigurationName)
	template := lo.FromPtr(i.LaunchTemplate)
	id := aws.ToString(template.LaunchTemplateId)
	version := aws.ToString(template.Version)
	byTemplate := id != "" && s.versions[id] == version
	byConfiguration := configuration != "" && configuration == aws.ToString(s.group.LaunchConfigurationName)
	if byTemplate || byConfiguration {
		return sourceOf(s.group)
	}
	return sourceFrom(s.group, fmt.Sprint("member ", configuration, id, version))
}
