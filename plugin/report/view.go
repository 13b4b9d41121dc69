package report

import (
	"time"

	"aws-ec2/plugin/plan/reason"
)

// The sources of an answer.
const (
	// FromPlugin is the running plugin, with the policy that the agent has loaded.
	FromPlugin = "plugin"
	// Direct is the command's own reading of AWS and Nomad, with the policy in the file.
	Direct = "direct"
)

// View says where an answer comes from.
type View struct {
	Source string `json:"source"`
	Region string `json:"region"`
	// DifferingKeys are those in which the file differs from the policy that the plugin runs.
	DifferingKeys []string `json:"differing_keys"`
	// Detail says why the running plugin gave no answer, or is "".
	Detail string `json:"detail"`
}

func (v *View) write(out *page) {
	switch {
	case v == nil:
	case v.Source == FromPlugin:
		out.prose(plain, "", "View: the running plugin, in "+v.Region+".")
	default:
		out.prose(plain, "", "View: AWS and Nomad, since "+v.Detail+". Idle times and refusals are not known.")
	}
}

// Clash is the note for two policies on one pool. It needs a person, and only the running plugin can see it.
var Clash = Note{
	Reason: string(reason.Policy),
	Detail: "two policies alternate on this pool, so its upkeep has stopped; " +
		"remove one, or give it its own aws_pool_name",
}

func optionalTime(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}
