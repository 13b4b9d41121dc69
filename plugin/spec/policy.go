package spec

import "time"

// Policy is one scaling block.
type Policy struct {
	File, Name string
	Enabled    bool
	Min, Max   int
	// Target is the label of the target block, and Config is its content.
	Target string
	Config map[string]string
	Checks []Check
	Pace   Pace
	// Faults are why the agent would not run the policy, each with its fix.
	Faults []string
	// Warnings are settings that work, but may not do what the operator meant.
	Warnings []string
}

// Pace is how often the agent evaluates a policy, and how long it waits after a change.
// A duration that is not set is zero.
type Pace struct{ Interval, Cooldown, CooldownOnScaleUp time.Duration }

// Check is where one of a policy's checks gets its metric.
type Check struct {
	Name string
	// Source is the label of an apm block.
	Source string
	Query  string
	// Strategy is the label of its strategy block.
	Strategy string
	// Settings are the content of the strategy block.
	Settings map[string]string
	// Instant is true if the check has query_window = "instant".
	Instant bool
}

// Plugin is a target, apm or strategy block of the agent's config.
type Plugin struct {
	Driver string
	Args   []string
	Config map[string]string
}
