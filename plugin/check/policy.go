package check

import "slices"

// judgeFiles judges the policy and the agent's target block as they are written.
func judgeFiles(j *judge) {
	for _, flaw := range j.Faults {
		j.fault(topicPolicy, "%s", flaw)
	}
	for _, rival := range j.ConflictingPolicies {
		j.fault(topicPolicy, "the policy %s scales the same pool with other keys, which stops its upkeep; "+
			"make the two target blocks the same, or give each its own pool", rival)
	}
	judgeKeys(j, topicPolicy, j.SpecKeys)
	for _, c := range j.Checks {
		judgeStrategy(j, c)
	}
	for _, why := range slices.Concat(j.Warnings, j.WhyInactive()) {
		j.warn(topicPolicy, "%s", why)
	}
	j.pass(topicPolicy, "the keys of the pool %q are sound", j.Spec.Pool)

	judgeKeys(j, topicAgent, j.ConnectionKeys)
	if j.AgentPace.Interval < 0 && j.Pace.Interval == 0 {
		j.fault(topicAgent, "default_evaluation_interval = %q: a negative interval crashes the agent; "+
			`write a duration like "10s"`, j.AgentPace.Interval)
	}
}

func judgeKeys(j *judge, topic string, problems Problems) {
	for _, mistake := range problems.Errors {
		j.fault(topic, "%v", mistake)
	}
	for _, warning := range problems.Warnings {
		j.warn(topic, "%s", warning)
	}
}

// judgeFloors judges the plugin's floors against the agent's min and max.
// zones is the number of the pool's zones, or 0 if that is not known.
func judgeFloors(j *judge, zones int) {
	perZone := j.Spec.MinPerZone * max(zones, 1)
	floor := max(j.Spec.MinCount, perZone)
	if j.Spec.MinCount > j.Max {
		j.fault(topicFloors, "min_count = %d is above max = %d, and would override it; lower min_count or raise max",
			j.Spec.MinCount, j.Max)
	}
	if perZone > j.Max {
		j.fault(topicFloors, "min_per_zone = %d needs %d instances, which is above max = %d; "+
			"lower min_per_zone or raise max", j.Spec.MinPerZone, perZone, j.Max)
	}
	if j.Spec.OnDemandBase > j.Max {
		j.warn(topicFloors, "aws_on_demand_base = %d is above max = %d, so the pool never uses spot; lower it",
			j.Spec.OnDemandBase, j.Max)
	}
	if zones == 0 && j.Spec.MinPerZone > 0 {
		return
	}
	if j.Min > floor && j.Spec.ASG == "" {
		j.warn(topicFloors, "the agent does not always restore min = %[1]d after instances are lost; "+
			"set min_count = %[1]d in the target block", j.Min)
	}
	j.pass(topicFloors, "the pool stays between %d and %d instances", max(floor, j.Min), j.Max)
}
