package cli_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

func TestPlanAndStatusShowTheTargetGroups(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.WorldOptions{})
	nodes := w.Populate(2, 1)
	arn := w.AddTargetGroup(fakeec2.TargetGroup{Delay: time.Minute}, nil)
	w.EC2.Register(arn, nodes[0].InstanceID, 0)
	w.EC2.Register(arn, nodes[1].InstanceID, 0)
	w.EC2.CheckTargets(arn, func(string) bool { return true })
	sh := newShell(t, w)
	policy := sh.policy(w.Policy("aws_target_group_arns", arn))

	status := sh.run(0, "status", policy).stdout
	assert.Regexp(t, nodes[0].InstanceID+".* web:healthy", status)
	assert.Regexp(t, nodes[2].InstanceID+".* web:unregistered", status)

	plan := sh.run(0, "plan", "-count", "2", policy).stdout
	assert.Regexp(t,
		`deregister +surplus\n.*\n +leaves target group web, and is drained after its delay of 1m0s\n`,
		plan,
	)
	assert.Regexp(t, nodes[2].InstanceID+`.* register +in-service\n.*\n +joins target group web\n`, plan)
	assert.Empty(t, w.EC2.Writes())
}
