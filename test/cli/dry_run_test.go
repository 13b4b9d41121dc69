package cli_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// tagKeysFor returns the keys of the tags that a call asks to have on one type of resource.
func tagKeysFor(call fakeec2.Call, resourceType string) (keys []string) {
	tagKey := regexp.MustCompile(`^(TagSpecification\.\d+)\.Tag\.\d+\.Key$`)
	for name := range call.Params {
		parts := tagKey.FindStringSubmatch(name)
		if parts != nil && call.Params.Get(parts[1]+".ResourceType") == resourceType {
			keys = append(keys, call.Params.Get(name))
		}
	}
	return keys
}

func TestCheckTriesTheTagsAndTheImageOfARealLaunch(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.EC2.EnforcePolicies([]byte(`{"Statement": [{"Effect": "Allow", "Action": ["*"], "Resource": ["*"]}]}`))
	data := fakeec2.DefaultTemplateData()
	image := data.Image
	w.EC2.Publish("/images/client", image)
	data.Image = fakeec2.SSMPrefix + "/images/client"
	w.EC2.AddTemplate("floating", data)
	sh := newShell(t, w)

	sh.run(0, "check", sh.policy(w.Policy("aws_launch_template", "floating", "min_count", "1")))

	imageParams := map[string]string{
		"CreateFleet":  "LaunchTemplateConfigs.1.Overrides.1.ImageId",
		"RunInstances": "ImageId",
	}
	onDisks := []string{
		cloud.TagPool, cloud.TagLaunch, cloud.TagName, cloud.TagReplaces, cloud.TagCause, cloud.TagBacklog,
	}
	for action, imageParam := range imageParams {
		calls := w.EC2.Calls(action)
		require.NotEmpty(t, calls, action)
		assert.Equal(t, image, calls[0].Params.Get(imageParam), action)
		assert.ElementsMatch(t, onDisks, tagKeysFor(calls[0], "volume"), action)
		assert.ElementsMatch(t, append(onDisks, cloud.TagOrdinal), tagKeysFor(calls[0], "instance"), action)
	}
}
