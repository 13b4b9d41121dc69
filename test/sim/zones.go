package sim

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

const partitioned trouble = "no client reaches the servers"

func shiftedAway(zone string) trouble { return trouble("a zonal shift moves traffic from " + zone) }

// zoneLoss is a zone that was cut off while its nodes, and those of another, were up.
type zoneLoss struct {
	zone  string
	began time.Time
	// lost are the zone's members. It is nil unless all of the pool's members were steady when the zone failed.
	lost []*instance
	// otherZones are the members in the other zones.
	otherZones []*instance
}

// loseZone cuts a zone off. EC2 may go on launching there.
func (w *world) loseZone(d *dice) {
	zone := oneOf(d, allZones...)
	span := d.between(time.Minute, 15*time.Minute)
	w.startTrouble(oneOf(d, zoneDown(zone), nothingJoinsIn(zone)), span)
	if d.chance(0.5) {
		w.startTrouble(listingFails, span/3)
	}
	w.zoneLoss = zoneLoss{
		zone:       zone,
		began:      w.now,
		lost:       filter(w.members(), func(i *instance) bool { return i.Zone == zone }),
		otherZones: filter(w.members(), func(i *instance) bool { return i.Zone != zone }),
	}
	if !w.allSteady() {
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
	w.startTrouble(nothingJoins, span)
	if w.allSteady() {
		w.startTrouble(partitioned, span+time.Minute)
		w.seen["partition"]++
	}
	for _, i := range w.instances {
		w.cutOff(i, span+d.between(0, time.Minute))
	}
}

func (w *world) shiftZone(d *dice) {
	w.startTrouble(shiftedAway(oneOf(d, allZones...)), d.between(time.Minute, 15*time.Minute))
}

// steadySince reports whether an instance has been a ready node since then, and nobody is removing it.
func (i *instance) steadySince(at time.Time) bool {
	up := i.node != nil && i.node.status == nomad.NodeReady && i.node.statusSince.Before(at)
	return up && i.reachable() && i.ours() && i.State == cloud.Running && !i.leaving()
}

// impair has an instance fail a status check for a while. Its node may stay up.
func (w *world) impair(i *instance, d *dice) {
	span := d.between(30*time.Second, 15*time.Minute)
	w.tell("%s fails a status check for %s", i.ID, span.Round(time.Second))
	i.impaired = timeSpan{w.now, w.now.Add(span)}
	if d.chance(0.5) {
		w.cutOff(i, span)
	}
}

func (e ec2API) Impairments(ctx context.Context, instances []cloud.Instance) (notices []cloud.Notice, err error) {
	err = e.read(ctx, call{"read status checks", "", ec2Down}, func(*dice) error {
		for _, i := range e.instances {
			asked := slices.ContainsFunc(instances, func(asked cloud.Instance) bool { return asked.ID == i.ID })
			if asked && e.now.Before(i.impaired.until) && !e.calm && i.State == cloud.Running {
				notice := cloud.Notice{Instance: i.ID, Impaired: true, At: i.impaired.from, Code: "system"}
				notices = append(notices, notice)
			}
		}
		return nil
	})
	return notices, err
}

// allSteady reports whether every member has been steady for five minutes.
func (w *world) allSteady() bool {
	return lo.EveryBy(w.members(), func(i *instance) bool { return i.steadySince(w.now.Add(-5 * time.Minute)) })
}
