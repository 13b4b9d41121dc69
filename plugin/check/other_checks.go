package check

import "aws-ec2/plugin/spec"

// OtherChecks names the policy's checks that do not ask its pool's own metric. No command can evaluate them.
func (s Subject) OtherChecks() []string {
	names := []string{}
	for _, c := range s.Checks {
		alone := s
		alone.Checks = []spec.Check{c}
		if !alone.UsesMetric() {
			names = append(names, c.Name)
		}
	}
	return names
}
