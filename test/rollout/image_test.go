package rollout_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/test/fakeec2"
)

func TestAnImageThatIsPublishedRollsOutWholeBeforeTheNext(t *testing.T) {
	const parameter = "/nomad/client-image"
	p := newPool(t)
	p.Allow("iam-policy-optional.json")
	floating := fakeec2.DefaultTemplateData()
	floating.Image = fakeec2.SSMPrefix + parameter
	p.EC2.SetDefaultVersion(fakeec2.TemplateName, p.EC2.AddVersion(fakeec2.TemplateName, floating))
	p.EC2.Publish(parameter, "ami-1")
	for _, zone := range p.EC2.Zones()[:2] {
		p.AddOld(fakeec2.Instance{Zone: zone, Template: fakeec2.TemplateName})
	}
	p.Set("replace_drifted", "true")
	p.StopsAt(0)

	// Without the right to the parameter, nothing seems to have changed.
	p.Allow()
	p.EC2.Publish(parameter, "ami-2")
	p.SteadilyLogs("reason=image-unread")
	p.StopsAt(0)

	p.HoldSuccessors()
	p.Allow("iam-policy-optional.json")
	canary := p.Launches(1)
	p.EC2.Publish(parameter, "ami-3")
	reads := len(p.EC2.Calls("DescribeLaunchTemplates"))
	p.Steadily("the parameter to be read again", func() bool {
		return len(p.EC2.Calls("DescribeLaunchTemplates")) > reads+1
	})
	p.HoldBack(nil)
	p.Join(canary...)
	p.Steadily("both rollouts to end", func() bool { return len(p.Successors()) == 4 && len(p.EC2.Live()) == 2 })

	var images []string
	for _, successor := range p.Successors() {
		images = append(images, successor.Image)
	}
	assert.Equal(t, []string{"ami-2", "ami-2", "ami-3", "ami-3"}, images)
	p.StopsAt(4)
}
