package report

import (
	"time"

	"aws-ec2/cloud"
	"aws-ec2/words"
)

// Pause is an operator's pause of a pool. Until is nil if it lasts until resume.
type Pause struct {
	Since time.Time  `json:"since"`
	Until *time.Time `json:"until"`
}

// pauseOf returns the pause that the orders give, or nil if the pool is not paused.
func pauseOf(orders cloud.Orders, paused bool) *Pause {
	if !paused {
		return nil
	}
	return &Pause{Since: orders.Paused, Until: optionalTime(orders.Until)}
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
