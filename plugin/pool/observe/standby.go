package observe

import (
	"context"
	"errors"
	"time"

	"aws-ec2/plugin/plan/roster"
)

// rightsLife is how long the role's rights are taken to be unchanged. Each test of one that it lacks leaves a denial in CloudTrail.
const rightsLife = 15 * time.Minute

// readAttached reads the target groups of an Auto Scaling group, unless the role may not take members out of them.
func (s *Shared) readAttached(ctx context.Context, seen *roster.Observation, notBefore time.Time) {
	if seen.Group == nil {
		return
	}
	seen.TargetGroups = nil
	name, arns := seen.Group.Name, seen.Group.TargetGroups
	if len(arns) == 0 {
		return
	}

	brief, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	denied := s.standbyDenied.of(name).get(brief, s.tasks, time.Now().Add(-rightsLife), func(ctx context.Context) (bool, error) {
		c := s.clients()
		_, settingsErr := c.Balancers.TargetGroup(ctx, arns[0])
		_, healthErr := c.Balancers.Targets(ctx, arns[0])
		if isDenied(settingsErr) || isDenied(healthErr) {
			return true, nil
		}
		err := c.Groups.CanStandBy(ctx, name)
		if isDenied(err) {
			return true, nil
		}
		return false, errors.Join(settingsErr, healthErr, err)
	})
	if !denied.value {
		seen.TargetGroups = s.readTargetGroups(ctx, arns, notBefore)
	}
}
