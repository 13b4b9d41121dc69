package plan

import (
	"slices"

	"aws-ec2/cloud"
)

// maxLaunch keeps one request well inside EC2's burst of 1,000 instances.
const maxLaunch = 500

// wish is where a new instance may go.
type wish struct {
	// zones are in order of preference.
	zones []string
	// urgent lets it ask again for what was refused a little while ago.
	urgent bool
	// bounded lets it go where instances do not join. It is for launches whose
	// number no metric can drive up.
	bounded bool
	// excused is an instance whose failure to join is not held against its zone.
	excused string
}

// place finds what to ask EC2 for, or says why there is nothing.
func (d *decider) place(w wish) (*cloud.Launch, Note) {
	if fault := d.launchFault(); fault.Set() {
		return nil, fault
	}
	for _, stalledToo := range []bool{false, true} {
		zones := slices.DeleteFunc(slices.Clone(w.zones), func(zone string) bool {
			return d.isStalled(zone, w.excused) != stalledToo || stalledToo && !w.bounded && d.isClosed(zone)
		})
		for _, zone := range zones {
			if offer := d.offers[zone].clear; offer != nil {
				return offer, Note{}
			}
		}
		for _, zone := range zones {
			if offer := d.offers[zone].retry; offer != nil && w.urgent {
				return offer, Note{}
			}
		}
	}
	return nil, d.nowhere(w)
}

func (d *decider) launchFault() Note {
	if dying, paused := d.dying(); paused {
		return dying
	}
	return d.cannotLaunch()
}

// isStalled reports whether a zone is tried last, as its instances do not join.
func (d *decider) isStalled(zone, excused string) bool {
	return slices.ContainsFunc(d.history.stalls[zone], func(i cloud.Instance) bool { return i.ID != excused })
}

// isClosed reports whether a stalled zone gets no scale-out at all, because no
// later instance has joined in any zone. The metric cannot see instances that do
// not join, and would go on asking for more.
func (d *decider) isClosed(zone string) bool {
	return slices.ContainsFunc(d.history.stalls[zone], func(i cloud.Instance) bool {
		return !i.State.Gone() && i.Launched.After(d.history.lastJoin)
	})
}

// nowhere says why none of the wish's zones can take an instance.
func (d *decider) nowhere(w wish) Note {
	var causes []string
	for _, r := range d.refusals() {
		if r.Scope.Zone == "" || slices.Contains(w.zones, r.Scope.Zone) {
			causes = append(causes, r.Text())
		}
	}
	for _, subnet := range d.snap.Subnets {
		if subnet.Unusable != "" && slices.Contains(w.zones, subnet.Zone) {
			causes = append(causes, subnet.ID+": "+subnet.Unusable)
		}
	}
	slices.Sort(causes)
	causes = slices.Compact(causes)
	if !w.bounded && slices.ContainsFunc(w.zones, d.isClosed) {
		unjoined := d.where(func(m *Member) bool { return m.State != Booting && !d.joined(m.Instance) })
		note := NotJoining.note("instances from %s do not join (%s), so scale-out waits until one does, the version changes, or they are terminated",
			versionOf(d.snap.Template), ids(unjoined))
		note.Detail = list(append([]string{note.Detail}, causes...), "; ")
		return note
	}
	if len(causes) == 0 {
		return LaunchRefused.note("EC2 is reclaiming spot capacity there")
	}
	return LaunchRefused.note("%s", list(causes, "; "))
}

// launch adds one instance to the plan. Those that can share a request do.
func (d *decider) launch(offer *cloud.Launch, why Note) {
	d.tally[offer.Zone]++
	for _, l := range d.plan.Launches {
		if l.Replaces == nil && l.Note == why && l.Count < maxLaunch && l.Subnet == offer.Subnet &&
			l.Market == offer.Market && slices.Equal(l.Types, offer.Types) {
			l.Count++
			return
		}
	}
	d.newLaunch(offer, why)
}

// launchSuccessor adds a launch that takes m's place in the count.
func (d *decider) launchSuccessor(m *Member, offer *cloud.Launch) *Launch {
	l := d.newLaunch(offer, m.Due)
	l.Replaces, l.Tags = m, l.Tags.With(cloud.Tag{Key: cloud.TagReplaces, Value: m.id()})
	d.tally[offer.Zone]++
	if m.succeeded = true; m.Action == Keep {
		d.decide(m, Replace, m.Due)
	}
	d.recount(m)
	return l
}

func (d *decider) newLaunch(offer *cloud.Launch, why Note) *Launch {
	l := &Launch{Launch: *offer, Note: why}
	l.Count, l.Tags = 1, d.spec.Tags.With(cloud.Tag{Key: cloud.TagPool, Value: d.spec.Pool})
	d.plan.Launches = append(d.plan.Launches, l)
	return l
}
