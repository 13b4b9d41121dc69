package awsec2_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
)

func TestATemplateResolvesByNameOrIDAtAnyVersion(t *testing.T) {
	ec2, client := setUp(t)
	const name = "lt-workers"
	id := ec2.AddTemplate(name, fakeec2.TemplateData{Image: "ami-1", Type: "t3.small"})
	ec2.SetDefaultVersion(name, ec2.AddVersion(name, fakeec2.TemplateData{Image: "ami-2", ByAttributes: true}))
	ec2.AddVersion(name, fakeec2.TemplateData{Image: "resolve:ssm:/images/nomad"})
	ec2.Publish("/images/nomad", "ami-3")

	for version, want := range map[string]cloud.Template{
		"1":        {Source: cloud.Source{Version: 1}, Type: "t3.small", BootImage: cloud.Image{ID: "ami-1"}},
		"$Default": {Source: cloud.Source{Version: 2}, ChoosesType: true, BootImage: cloud.Image{ID: "ami-2"}},
		"$Latest":  {Source: cloud.Source{Version: 3}, FloatingImage: true, BootImage: cloud.Image{ID: "ami-3"}},
	} {
		want.Template = id
		want.Name = name
		want.DefaultVersion = 2
		want.LatestVersion = 3
		for _, idOrName := range []string{id, name} {
			got, err := client.Template(t.Context(), idOrName, version)
			require.NoError(t, err)
			assert.Equal(t, want.ChoosesType, len(got.Warnings) > 0)
			got.Warnings = nil
			assert.Equal(t, want, got)
		}
	}
}

func TestAMissingTemplateOrVersionIsNamed(t *testing.T) {
	_, client := setUp(t)
	for _, c := range []struct{ template, version, named string }{
		{"absent", "$Default", "absent"},
		{"lt-0123456789abcdef0", "1", "lt-0123456789abcdef0"},
		{fakeec2.TemplateName, "7", "version 7"},
	} {
		_, err := client.Template(t.Context(), c.template, c.version)
		requireClass(t, cloud.Configuration, err)
		assert.ErrorContains(t, err, c.named)
	}
}

func TestEachFlawOfATemplateIsFound(t *testing.T) {
	ec2, client := setUp(t)
	type data = fakeec2.TemplateData
	tags := func(resource, key string) map[string]map[string]string {
		return map[string]map[string]string{resource: {key: "x"}}
	}
	for _, c := range []struct {
		data   data
		named  string
		market cloud.Market
	}{
		{data{}, "ImageId", ""},
		{data{Image: "ami-1", Zone: zoneA}, "Placement", ""},
		{data{Image: "ami-1", Interfaces: []fakeec2.Interface{{Subnet: fakeec2.SubnetA}}}, "SubnetId", ""},
		{data{Image: "ami-1", Interfaces: []fakeec2.Interface{{ID: "eni-1"}}}, "NetworkInterfaceId", ""},
		{data{Image: "ami-1", Interfaces: []fakeec2.Interface{{PrivateIP: "10.0.0.9"}}}, "fixed address", ""},
		{
			data{Image: "ami-1", Interfaces: []fakeec2.Interface{{}}, SecurityGroups: []string{"sg-1"}},
			"security groups", "",
		},
		{data{Image: "ami-1", Spot: true}, "InstanceMarketOptions", ""},
		{data{Image: "ami-1", DisableAPITermination: true}, "DisableApiTermination", ""},
		{data{Image: "ami-1", Hibernation: true}, "Hibernation", cloud.Spot},
		{data{Image: "ami-1", Tags: tags("spot-instances-request", "team")}, "spot-instances-request", cloud.OnDemand},
		{data{Image: "ami-1", Tags: tags("instance", cloud.TagRetire)}, cloud.TagRetire, ""},
	} {
		ec2.AddVersion(fakeec2.TemplateName, c.data)
		got, err := client.Template(t.Context(), fakeec2.TemplateName, "$Latest")
		require.NoError(t, err)
		require.Len(t, got.LaunchFaults, 1, c.named)
		assert.Contains(t, got.LaunchFaults[0].Text, c.named)
		assert.Equal(t, c.market, got.LaunchFaults[0].Market, c.named)
	}

	ec2.AddVersion(fakeec2.TemplateName, data{
		Image:      "ami-1",
		Interfaces: []fakeec2.Interface{{SecurityGroups: []string{"sg-1"}}},
		Tags:       tags("instance", cloud.TagPool),
	})
	sound, err := client.Template(t.Context(), fakeec2.TemplateName, "$Latest")
	require.NoError(t, err)
	assert.Empty(t, sound.LaunchFaults)
}
