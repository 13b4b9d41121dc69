package cli_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestCheckAndPlanShowWhatMatchedAndWhyNot(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	w.Populate(1)
	sh := newShell(t, w)
	policyWith := func(pairs ...string) string { return sh.policy(w.Policy(append(pairs, "min_count", "1")...)) }

	checked := sh.run(0, "check", policyWith("aws_instance_types", "m7*", "aws_instance_vcpus", "2-4")).stdout
	assert.Contains(t, checked, "us-east-1a sells 6 matching types (m7i-flex.large, m7i.large, m7a.large,")
	assert.Contains(t, checked, "us-east-1c sells 4 matching types")
	assert.Contains(t, checked, "left out, since the image is for x86_64: 18 types (m7g, m7gd)")
	assert.Contains(t, checked, "the matches differ in size")

	assert.Contains(t, sh.run(2, "check", policyWith("aws_instance_types", "m7j.*")).stdout,
		`"m7j.*" matches no type; the nearest families that would do are m7i, m7a`)

	plan := sh.entries(0, "plan", "-count", "3", policyWith("aws_instance_types", "m*,c*,r*", "max_vcpus", "4"))[0].Plan
	assert.Greater(t, len(plan.Matches.Zones[0].Types), 300)
	assert.Equal(t, "pool-limit", plan.Shortfall.Reason)
	out := sh.run(0, "plan", "-count", "2", policyWith("aws_instance_types", "m*,c*,r*")).stdout
	assert.Contains(t, out, "other types in subnet-")
	out = sh.run(0, "status", policyWith("max_vcpus", "16")).stdout
	assert.Contains(t, out, "It takes 2 of max_vcpus, which is 16")

	w.EC2.PutImage(fakeec2.Image{ID: fakeec2.DefaultTemplateData().Image, Architecture: fakeec2.Arm})
	out = sh.run(0, "plan", policyWith("aws_instance_types", "m7*.large")).stdout
	assert.Contains(t, out, "us-east-1a sells 2 matching types (m7g.large, m7gd.large)")

	w.EC2.Deny("GetProducts")
	out = sh.run(2, "check", policyWith("max_hourly_cost", "5")).stdout
	assert.Contains(t, out, "max_hourly_cost is set and no type has a price")
	lift := w.EC2.Deny("DescribeInstanceTypes")
	out = sh.run(2, "check", policyWith("max_vcpus", "16")).stdout
	assert.Contains(t, out, "max_vcpus is set and no type's size can be read")
	lift()
	w.EC2.Deny("DescribeImages")
	assert.Contains(t, sh.run(2, "check", policyWith("aws_instance_types", "m7*")).stdout, "ec2:DescribeImages")
}
