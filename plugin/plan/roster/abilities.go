package roster

import "aws-ec2/plugin/spec"

// Abilities are what a back end leaves to the plugin. The rules ask for these, and never for the kind of back end.
type Abilities struct {
	// ChoosesLaunches is true if the plugin picks the zone, the type and the market of each new instance.
	ChoosesLaunches bool
	// LaunchesSuccessors is true if the plugin, and not the back end, replaces an instance.
	LaunchesSuccessors bool
	// RemovesAnyMember is true if the plugin also removes members that are unwell, or that the policy does not select.
	RemovesAnyMember bool
	// Tags is true if the plugin reads and writes the instances' tags.
	Tags bool
	// RegistersTargets is true if the plugin writes to target groups. If not, a member leaves all of its target
	// groups at once, by going on standby.
	RegistersTargets bool
	// AsksEC2 is true if the role may ask EC2 about instances and types: for notices, dry runs and sizes.
	AsksEC2 bool
	// HeedsTerminationProtection is true if that attribute of an instance makes its termination fail.
	HeedsTerminationProtection bool
	// RepeatsTerminations is true if a second termination of one instance does no harm.
	RepeatsTerminations bool
	// ReusesInstances is true if an instance that was removed can be launched again, as from a warm pool.
	ReusesInstances bool
}

var (
	ownAbilities = Abilities{
		ChoosesLaunches:            true,
		LaunchesSuccessors:         true,
		RemovesAnyMember:           true,
		Tags:                       true,
		RegistersTargets:           true,
		AsksEC2:                    true,
		HeedsTerminationProtection: true,
		RepeatsTerminations:        true,
	}
	groupAbilities = Abilities{
		ReusesInstances: true,
	}
)

// AbilitiesOf returns the abilities of a policy's back end.
func AbilitiesOf(s spec.Spec) Abilities {
	if s.ASG != "" {
		return groupAbilities
	}
	return ownAbilities
}
