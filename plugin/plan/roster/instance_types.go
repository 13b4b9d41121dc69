package roster

import (
	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/match"
)

// MatchTerms returns the terms on which the pool's patterns are matched for a template version.
func MatchTerms(r *Roster, template cloud.Template) match.Terms {
	return match.NewTerms(r.Spec, template, r.Zones, r.Catalog)
}

// TypeNamed returns what EC2 says of an instance type, if that has been read.
func (o *Observation) TypeNamed(name string) (cloud.InstanceType, bool) {
	if t, listed := o.Catalog.Types[name]; listed {
		return t, true
	}
	t, described := o.InstanceTypes[name]
	return t, described
}
