package awsec2

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// templateID tells an ID from a name, which may also start with "lt-".
var templateID = regexp.MustCompile(`^lt-[0-9a-f]{17}$`)

// Template resolves a launch template at a version, which is a number,
// "$Default" or "$Latest".
func (c *Client) Template(ctx context.Context, idOrName, version string) (cloud.Template, error) {
	template, err := c.findTemplate(ctx, idOrName)
	if err != nil {
		return cloud.Template{}, err
	}
	switch version {
	case "$Default":
		version = strconv.FormatInt(template.DefaultVersion, 10)
	case "$Latest":
		version = strconv.FormatInt(template.LatestVersion, 10)
	}
	out, err := c.api.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: &template.Template, Versions: []string{version},
	})
	if err != nil {
		return cloud.Template{}, service.Wrap(err)
	}
	if len(out.LaunchTemplateVersions) == 0 {
		return cloud.Template{}, missing("DescribeLaunchTemplateVersions",
			"launch template %q has no version %s", idOrName, version)
	}
	found := out.LaunchTemplateVersions[0]
	data := lo.FromPtr(found.LaunchTemplateData)
	template.Version = aws.ToInt64(found.VersionNumber)
	template.Type = string(data.InstanceType)
	template.ChoosesType = data.InstanceRequirements != nil
	template.BootImage.ID = aws.ToString(data.ImageId)
	if strings.HasPrefix(template.BootImage.ID, ssmPrefix) {
		template.FloatingImage = true
		template.BootImage.ID, template.ImageFault = resolveImage(ctx, c.api, template.Source)
	}
	state := lo.FromPtr(data.MetadataOptions).InstanceMetadataTags
	if state != "" {
		template.MetadataTags = new(state == types.LaunchTemplateInstanceMetadataTagsStateEnabled)
	}
	for _, specification := range data.TagSpecifications {
		if specification.ResourceType == types.ResourceTypeInstance {
			template.TagKeys = lo.Map(specification.Tags, func(t types.Tag, _ int) string {
				return aws.ToString(t.Key)
			})
		}
	}
	template.LaunchFaults = flaws(&data)
	template.PoolFaults = traps(&data)
	template.Warnings = cautions(&data)
	return template, nil
}

// ssmPrefix begins an image that is the name of a parameter.
const ssmPrefix = "resolve:ssm:"

// resolveImage returns the image that a version's parameter holds now, or else why that is not known.
func resolveImage(ctx context.Context, api *api, source cloud.Source) (id, fault string) {
	out, err := api.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: &source.Template,
		Versions:         []string{strconv.FormatInt(source.Version, 10)},
		ResolveAlias:     aws.Bool(true),
	})
	if err != nil {
		return "", service.Wrap(err).Error()
	}
	id = aws.ToString(lo.FromPtr(lo.FirstOrEmpty(out.LaunchTemplateVersions).LaunchTemplateData).ImageId)
	if !strings.HasPrefix(id, "ami-") {
		return "", "EC2 did not resolve it"
	}
	return id, ""
}

func (c *Client) findTemplate(ctx context.Context, idOrName string) (cloud.Template, error) {
	input := &ec2.DescribeLaunchTemplatesInput{LaunchTemplateNames: []string{idOrName}}
	if templateID.MatchString(idOrName) {
		input = &ec2.DescribeLaunchTemplatesInput{LaunchTemplateIds: []string{idOrName}}
	}
	var found []types.LaunchTemplate
	pages := ec2.NewDescribeLaunchTemplatesPaginator(c.api, input)
	err := eachPage(ctx, pages, func(page *ec2.DescribeLaunchTemplatesOutput) {
		found = append(found, page.LaunchTemplates...)
	})
	if err != nil {
		return cloud.Template{}, err
	}
	if len(found) == 0 {
		return cloud.Template{}, missing("DescribeLaunchTemplates",
			"there is no launch template %q in %s", idOrName, c.Region())
	}
	return cloud.Template{
		Source:         cloud.Source{Template: aws.ToString(found[0].LaunchTemplateId)},
		Name:           aws.ToString(found[0].LaunchTemplateName),
		DefaultVersion: aws.ToInt64(found[0].DefaultVersionNumber),
		LatestVersion:  aws.ToInt64(found[0].LatestVersionNumber),
		OwnTags:        fromTags(found[0].Tags).Reserved(),
	}, nil
}
