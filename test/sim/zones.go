package sim

import (
	"context"
	"slices"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

const partitioned trouble = "no client reaches the servers"

func shiftedAway(zone string) trouble { return trouble("a zonal shift moves traffic from " + zone) }

// zoneLoss is a zone that was cut off while its nodes, and those of another, were up.
type zoneLoss struct {
	zone            string
	began           time.Time
	lost, witnesses []*instance
}

// loseZone cuts a zone off. EC2 may go on launching there.
func (w *world) loseZone(d *dice) {
	zone, span := oneOf(d, allZones...), d.between(time.Minute, 15*time.Minute)
	w.afflict(oneOf(d, zoneDown(zone), nothingJoinsIn(zone)), span)
	if d.chance(0.5) {
		w.afflict(listingFails, span/3)
	}
	w.zoneLoss = zoneLoss{
		zone: zone, began: w.now,
		lost:      filter(w.members(), func(i *instance) bool { return i.Zone == zone }),
		witnesses: filter(w.members(), func(i *instance) bool { return i.Zone != zone }),
	}
	if slices.ContainsFunc(w.members(), func(i *instance) bool { return !i.steadySince(w.now.Add(-5 * time.Minute)) }) {
		w.zoneLoss.lost = nil
	}
	for _, i := range w.instances {
		if i.Zone == zone {
			w.cutOff(i, span)
		}
	}
}

// partition cuts every client off from the servers. They come back over a minute or so.
func (w *world) partition(d *dice) {
	span := d.between(time.Minute, 8*time.Minute)
	w.afflict(nothingJoins, span)
	if !slices.ContainsFunc(
		w.members(),
		func(i *instance) bool { return !i.steadySince(w.now.Add(-5 * time.Minute)) },
	) {
		w.afflict(partitioned, span+time.Minute)
		w.seen["partition"]++
	}
	for _, i := range w.instances {
		w.cutOff(i, span+d.between(0, time.Minute))
	}
}

func (w *world) shiftZone(d *dice) {
	w.afflict(shiftedAway(oneOf(d, allZones...)), d.between(time.Minute, 15*time.Minute))
}

// steadySince reports whether an instance has been a ready node since then, and nobody is removing it.
func (i *instance) steadySince(at time.Time) bool {
	up := i.node != nil && i.node.status == nomad.NodeReady && i.node.statusSince.Before(at)
	return up && i.reachable() && i.ours() && i.State == cloud.Running && !i.leaving()
}

// plainlyFailed reports whether a zone is down in a way that leaves no doubt, and has been for long enough to be seen.
func (w *world) plainlyFailed(zone string) bool {
	loss := w.zoneLoss
	isDown := func(i *instance) bool {
		return i.cutOff && i.ours() && i.State == cloud.Running && i.node != nil && !i.leaving()
	}
	return loss.zone == zone && len(loss.lost) >= 2 && len(loss.witnesses) > 0 &&
		w.since(loss.began) > 30*time.Second+longestAction &&
		!slices.ContainsFunc(loss.lost, func(i *instance) bool { return !isDown(i) }) &&
		!slices.ContainsFunc(loss.witnesses, func(i *instance) bool { return !i.steadySince(loss.began) })
}

// judgeFailedZone is for each launch, drain and termination.
func (p *process) judgeFailedZone(verb string, i *instance) {
	if p.plainlyFailed(i.Zone) && !p.doomed(i) && !i.neighbours() && !p.suffers(otherCluster) {
		p.breaks(outlastsZone, i.ID, "%s %s %s, whose zone has failed", p, verb, i.ID)
	}
}

func (p *process) judgeStandIn(old *instance) {
	p.seen["successor for a failed zone"]++
	shifted := p.troubledWithin(longestAction, shiftedAway(old.Zone))
	if p.suffers(partitioned) && !shifted && p.zoneLoss.began.Before(p.troubles[partitioned].from) {
		p.breaks(outlastsZone, old.ID, "%s takes a partition of every client for the failure of zone %s", p, old.Zone)
	}
}

// impair has an instance fail a status check for a while. Its node may stay up.
func (w *world) impair(i *instance, d *dice) {
	span := d.between(30*time.Second, 15*time.Minute)
	w.tell("%s fails a status check for %s", i.ID, span.Round(time.Second))
	i.impaired = spell{w.now, w.now.Add(span)}
	if d.chance(0.5) {
		w.cutOff(i, span)
	}
}

func (e ec2API) Impairments(ctx context.Context, instances []cloud.Instance) (notices []cloud.Notice, err error) {
	err = e.read(ctx, call{"read status checks", "", ec2Down}, func(*dice) error {
		for _, i := range e.instances {
			asked := slices.ContainsFunc(instances, func(asked cloud.Instance) bool { return asked.ID == i.ID })
			if asked && e.now.Before(i.impaired.until) && !e.calm && i.State == cloud.Running {
				notices = append(
					notices,
					cloud.Notice{Instance: i.ID, Impaired: true, At: i.impaired.from, Code: "system"},
				)
			}
		}
		return nil
	})
	return notices, err
}
