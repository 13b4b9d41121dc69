package sim

import (
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
)

// clearlyFailed reports whether a zone is down in a way that leaves no doubt, and has been for long enough to be seen.
func (w *world) clearlyFailed(zone string) bool {
	loss := w.zoneLoss
	isDown := func(i *instance) bool {
		return i.cutOff && i.ours() && i.State == cloud.Running && i.node != nil && !i.leaving()
	}
	if loss.zone != zone || len(loss.lost) < 2 || len(loss.otherZones) == 0 {
		return false
	}
	othersSteady := lo.EveryBy(loss.otherZones, func(i *instance) bool { return i.steadySince(loss.began) })
	return w.since(loss.began) > 30*time.Second+longestAction && lo.EveryBy(loss.lost, isDown) && othersSteady
}

// judgeFailedZone checks that no launch, drain or termination goes to a zone that has failed.
func (p *process) judgeFailedZone(verb string, i *instance) {
	if p.clearlyFailed(i.Zone) && !p.underNotice(i) && !i.neighbours() && !p.suffers(otherCluster) {
		p.breaks(outlastsZone, i.ID, "%s %s %s, whose zone has failed", p, verb, i.ID)
	}
}

// judgeZoneSuccessor checks that a successor for a failed zone is not the answer to a partition of every client.
func (p *process) judgeZoneSuccessor(old *instance) {
	p.seen["successor for a failed zone"]++
	shifted := p.troubledWithin(longestAction, shiftedAway(old.Zone))
	if p.suffers(partitioned) && !shifted && p.zoneLoss.began.Before(p.troubles[partitioned].from) {
		p.breaks(outlastsZone, old.ID, "%s takes a partition of every client for the failure of zone %s", p, old.Zone)
	}
}
