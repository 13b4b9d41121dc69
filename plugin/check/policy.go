package check

import "slices"

// files judges the policy and the agent's target block as they are written.
func (j *judge) files() {
	for _, flaw := range j.Flaws {
		j.fault(topicPolicy, "%s", flaw)
	}
	for _, rival := range j.Rivals {
		j.fault(topicPolicy, "the policy %s scales the same pool with other keys, which stops its upkeep; make the two target blocks the same, or give each its own pool", rival)
	}
	j.keys(topicPolicy, j.SpecKeys)
	for _, c := range j.Checks {
		j.strategy(c)
	}
	for _, why := range slices.Concat(j.Cautions, j.Dormancy()) {
		j.warn(topicPolicy, "%s", why)
	}
	j.pass(topicPolicy, "the keys of the pool %q are sound", j.Spec.Pool)

	j.keys(topicAgent, j.ConnectionKeys)
	if j.AgentPace.Interval < 0 && j.Pace.Interval == 0 {
		j.fault(topicAgent, "default_evaluation_interval = %q: a negative interval crashes the agent; "+
			`write a duration like "10s"`, j.AgentPace.Interval)
	}
}

func (j *judge) keys(topic string, v Problems) {
	for _, mistake := range v.Mistakes {
		j.fault(topic, "%v", mistake)
	}
	for _, warning := range v.Warnings {
		j.warn(topic, "%s", warning)
	}
}

// floors judges the plugin's floors against the agent's bounds. Zones is 0 if
// their number is not known.
func (j *judge) floors(zones int) {
	perZone := j.Spec.MinPerZone * max(zones, 1)
	floor := max(j.Spec.MinCount, perZone)
	if j.Spec.MinCount > j.Max {
		j.fault(topicFloors, "min_count = %d is above max = %d, and would outrank it; lower min_count or raise max", j.Spec.MinCount, j.Max)
	}
	if perZone > j.Max {
		j.fault(topicFloors, "min_per_zone = %d needs %d instances, which is above max = %d; lower min_per_zone or raise max",
			j.Spec.MinPerZone, perZone, j.Max)
	}
	if base := j.Spec.OnDemandBase; base > j.Max {
		j.warn(topicFloors, "aws_on_demand_base = %d is above max = %d, so the pool never uses spot; lower it", base, j.Max)
	}
	if zones == 0 && j.Spec.MinPerZone > 0 {
		return
	}
	if j.Min > floor && j.Spec.Group == "" {
		j.warn(topicFloors, "the agent does not always restore min = %[1]d after instances are lost; set min_count = %[1]d in the target block", j.Min)
	}
	j.pass(topicFloors, "the pool stays between %d and %d instances", max(floor, j.Min), j.Max)
}
