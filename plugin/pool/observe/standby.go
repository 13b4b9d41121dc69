package observe

import (
	"context"
	"errors"
	"time"

	"aws-ec2/plugin/plan/roster"
)

// rightsLife is how long the role's rights are taken to be unchanged.
// It is long, since each test of a right that the role lacks leaves a denial in CloudTrail.
const rightsLife = 15 * time.Minute

// readAttached reads the target groups that are attached to an Auto Scaling group. It leaves them out if the role may
// not take members out of them. Until the rights have first been tested, the role is taken to have them, since a drain
// would otherwise begin while its member still gets traffic.
func (s *Shared) readAttached(ctx context.Context, seen *roster.Observation, notBefore time.Time) {
	if seen.ASG == nil {
		return
	}
	seen.TargetGroups = nil
	name := seen.ASG.Name
	arns := seen.ASG.TargetGroups
	if len(arns) == 0 {
		return
	}

	brief, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	oldestTest := time.Now().Add(-rightsLife)
	denied := s.standbyDenied.of(name).get(brief, s.tasks, oldestTest, func(ctx context.Context) (bool, error) {
		return s.testStandbyRights(ctx, name, arns[0])
	})
	if !denied.value {
		seen.TargetGroups = s.readTargetGroups(ctx, arns, notBefore)
	}
}

// testStandbyRights reports whether the role is denied a read of the target group, or the use of standby.
func (s *Shared) testStandbyRights(ctx context.Context, group, targetGroupARN string) (denied bool, err error) {
	c := s.clients()
	_, settingsErr := c.Balancers.TargetGroup(ctx, targetGroupARN)
	_, healthErr := c.Balancers.Targets(ctx, targetGroupARN)
	if isDenied(settingsErr) || isDenied(healthErr) {
		return true, nil
	}
	standbyErr := c.Groups.CanStandBy(ctx, group)
	if isDenied(standbyErr) {
		return true, nil
	}
	return false, errors.Join(settingsErr, healthErr, standbyErr)
}
