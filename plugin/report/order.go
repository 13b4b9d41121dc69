package report

import "github.com/samber/lo"

// Order is what became of an operator's command that writes.
type Order struct {
	Command string `json:"command"`
	Pool    string `json:"pool"`
	// Instance is the one to retire or release, or "".
	Instance string `json:"instance_id"`
	// StoredOn names the resources in AWS that hold the order.
	StoredOn []string `json:"stored_on"`
	// InForce is false if the command could not see the order take hold. Detail says what it saw.
	InForce  bool     `json:"in_force"`
	Detail   string   `json:"detail"`
	Warnings []string `json:"warnings"`
	// FollowCommand shows how far the order for one instance has got. It is "" for an order to the whole pool.
	FollowCommand string `json:"follow_command"`
}

func (o *Order) write(out *page) {
	for _, resource := range o.StoredOn {
		out.prose(plain, "", "Stored the order on "+resource+".")
	}
	for _, warning := range o.Warnings {
		out.prose(caution, "Warning: ", warning)
	}
	if o.Detail != "" {
		out.prose(lo.Ternary(o.InForce, strong, caution), "", o.Detail)
	}
	if o.FollowCommand != "" {
		out.line(plain, "Follow it with: "+o.FollowCommand)
	}
}
