package plan

import (
	"slices"
	"time"

	"aws-ec2/cloud"
)

const (
	// refusalPause is how long what EC2 refused is not asked for at all.
	refusalPause = 30 * time.Second
	// RefusalLife is how long it is tried last.
	RefusalLife = 3 * time.Minute
)

// zoneOffers are the next things to ask for in a zone. Either may be nil.
type zoneOffers struct {
	// clear is the first choice that nothing has refused lately.
	clear *cloud.Launch
	// retry is the first choice that may be asked for again.
	retry *cloud.Launch
}

func (d *decider) listOffers() map[string]zoneOffers {
	lately := d.refusals()
	justNow := slices.DeleteFunc(slices.Clone(lately), func(r Refusal) bool {
		return r.At.Before(d.snap.Began) && !d.within(r.At, refusalPause)
	})
	// Where EC2 is taking spot capacity back, it has none to spare.
	for _, m := range d.members {
		if m.notice != nil && m.notice.Imminent {
			lately = append(lately, Refusal{Refusal: cloud.Refusal{Scope: cloud.Offer{Zone: m.zone(), Type: m.Instance.Type, Market: cloud.Spot}}})
		}
	}
	for _, i := range d.reclaimed() {
		lately = append(lately, Refusal{Refusal: cloud.Refusal{Scope: cloud.Offer{Zone: i.Zone, Type: i.Type, Market: cloud.Spot}}})
	}
	offers := make(map[string]zoneOffers, len(d.listed))
	for _, zone := range d.listed {
		offers[zone] = zoneOffers{clear: d.firstOffer(zone, lately), retry: d.firstOffer(zone, justNow)}
	}
	return offers
}

// reclaimed returns the instances that EC2 has just taken back.
func (d *decider) reclaimed() []cloud.Instance {
	var taken []cloud.Instance
	for _, notice := range d.snap.Notices {
		if i, ok := d.instance(notice.Instance); ok && notice.Imminent && i.State.Gone() && d.within(notice.At, RefusalLife) {
			taken = append(taken, i)
		}
	}
	return taken
}

// refusals returns those that still count. Throttling says nothing of what was
// asked for, so it counts only in the action that met it.
func (d *decider) refusals() []Refusal {
	all := slices.Clone(d.snap.Refusals)
	for _, i := range d.history.deaths {
		if i.Death.Class == cloud.Capacity {
			offer := cloud.Offer{Zone: i.Zone, Subnet: i.Subnet, Type: i.Type, Market: i.Market}
			all = append(all, Refusal{Refusal: cloud.Refuse(offer, *i.Death), At: i.Launched})
		}
	}
	return slices.DeleteFunc(all, func(r Refusal) bool {
		return r.At.Before(d.snap.Began) && (r.Cause.Class == cloud.Throttle || !d.within(r.At, RefusalLife))
	})
}

// firstOffer falls back through types, then subnets, then markets.
func (d *decider) firstOffer(zone string, refused []Refusal) *cloud.Launch {
	for _, market := range d.markets() {
		for _, subnet := range d.snap.Subnets {
			if subnet.Zone != zone || subnet.Unusable != "" {
				continue
			}
			types := slices.DeleteFunc(slices.Clone(d.types()), func(t string) bool {
				offer := cloud.Offer{Zone: zone, Subnet: subnet.ID, Type: t, Market: market}
				return slices.ContainsFunc(refused, func(r Refusal) bool { return r.Covers(offer) })
			})
			if len(types) > 0 {
				return &cloud.Launch{Source: d.snap.Template.Source, Zone: zone, Subnet: subnet.ID, Market: market, Types: types}
			}
		}
	}
	return nil
}

// types returns the instance types to ask for. It is never empty, but its one
// type is "" if neither the policy nor the template names any.
func (d *decider) types() []string {
	if len(d.spec.Types) > 0 {
		return d.spec.Types
	}
	return []string{d.snap.Template.Type}
}

// markets returns those of the policy in which the template can work.
func (d *decider) markets() []cloud.Market {
	return slices.DeleteFunc(slices.Clone(d.spec.Markets), func(market cloud.Market) bool { return len(d.snap.Template.FlawsIn(market)) > 0 })
}

// cannotLaunch says why the policy can launch nothing until someone mends it.
func (d *decider) cannotLaunch() Note {
	template := d.snap.Template
	switch {
	case d.snap.Fault != "":
		return CannotLaunch.note("%s", d.snap.Fault)
	case len(d.markets()) == 0:
		return CannotLaunch.note("aws_launch_template: %s cannot work: %s", versionOf(template), list(template.FlawsIn(d.spec.Markets...), "; "))
	case d.types()[0] == "" && !template.ChoosesType:
		return CannotLaunch.note("%s has no instance type; set one there, or set aws_instance_types", versionOf(template))
	}
	return Note{}
}
