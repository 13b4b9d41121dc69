package report

import (
	"time"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/reason"
	"aws-ec2/words"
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

// Pause is an operator's pause of a pool. Until is nil if it lasts until resume.
type Pause struct {
	Since time.Time  `json:"since"`
	Until *time.Time `json:"until"`
}

// pauseOf returns nil unless the plan was made for a paused pool.
func pauseOf(p *plan.Plan) *Pause {
	if !p.Pause.Set() {
		return nil
	}
	return &Pause{Since: p.Orders.Paused, Until: optionalTime(p.Orders.Until)}
}

// pauseIn returns nil unless the orders pause their pool now.
func pauseIn(orders cloud.Orders, now time.Time) *Pause {
	if !orders.PausedAt(now) {
		return nil
	}
	return &Pause{Since: orders.Paused, Until: optionalTime(orders.Until)}
}

// Clash needs a person, and only the running plugin can see it.
var Clash = Note{
	Reason: string(reason.Policy),
	Detail: "two policies alternate on this pool, so its upkeep has stopped; remove one, or give it its own aws_pool_name",
}

func (p *Pause) text() string {
	end := "aws-ec2 resume"
	if p.Until != nil {
		end = words.Clock(*p.Until)
	}
	return "since " + words.Clock(p.Since) + ", until " + end
}

func (p *Pause) write(out *page) {
	if p != nil {
		out.prose(caution, "", "Paused "+p.text()+". It removes only what AWS is taking.")
	}
}

func optionalTime(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}
