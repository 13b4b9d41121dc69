package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"aws-ec2/cloud"
)

// One drain deadline before a scheduled event, a node stops waiting for its
// successor, and is drained as if it were being reclaimed. That lead is bounded, as
// such a drain heeds no protection.
const minEventLead, maxEventLead = 15 * time.Minute, time.Hour

// markDue says of each member why it should be replaced, if it should.
func (d *decider) markDue() {
	notices := map[string]*cloud.Notice{}
	for i, n := range d.snap.Notices {
		if known := notices[n.Instance]; known == nil || n.At.Before(known.At) {
			notices[n.Instance] = &d.snap.Notices[i]
		}
	}
	for _, m := range d.members {
		m.notice, m.Drift = notices[m.id()], d.drift(m.Instance)
		m.Due = d.trigger(m)
	}
}

// trigger returns the most pressing reason to replace m.
func (d *decider) trigger(m *Member) Note {
	_, retired := m.Instance.Tags.Lookup(cloud.TagRetire)
	begun := m.goingFor()
	switch {
	case m.Instance.State == cloud.Requested, m.State == Held && !retired:
		return Note{}
	case d.doomed(m):
		return Interrupted.note("EC2 takes the instance at %s (%s)", clock(m.notice.At), m.notice.Code)
	case m.notice != nil:
		return ScheduledEvent.note("EC2 has scheduled %s for %s", m.notice.Code, clock(m.notice.At))
	case begun.replacement() && !begun.voluntary():
		return begun.note("its removal began at %s", clock(m.removal.Started))
	case m.State == Broken:
		return Repair.note("%s, and it has had no ready node since %s", m.Detail, clock(m.since))
	case retired:
		return Retired.note("it has the tag %s", cloud.TagRetire)
	case m.State != Serving && m.State != Leaving && m.Successor == nil && m.Old == nil:
		return Note{}
	case d.spec.ReplaceDrifted && len(m.Drift) > 0:
		return Drifted.note("%s is %s, and the policy says %s", m.Drift[0].Key, m.Drift[0].From, m.Drift[0].To)
	case d.spec.MaxAge > 0 && !d.within(m.Instance.Launched, d.spec.MaxAge):
		return MaxAge.note("it started at %s, and node_max_age is %s", clock(m.Instance.Launched), d.spec.MaxAge)
	case d.spec.Rebalance && m.Successor != nil && d.evens(m.zone(), m.Successor.zone()):
		return Rebalance.note("it makes way for %s in %s", m.Successor.id(), m.Successor.zone())
	}
	return Note{}
}

// doomed reports whether EC2 will take the instance before a drain could end.
func (d *decider) doomed(m *Member) bool {
	lead := min(max(d.spec.DrainDeadline, minEventLead), maxEventLead)
	return m.notice != nil && (m.notice.Imminent || m.notice.At.Before(d.snap.Now.Add(lead)))
}

// evens reports whether a move that the tally already holds made zones more even.
func (d *decider) evens(from, to string) bool {
	return from != to && d.isListed(from) && d.isListed(to) && d.tally[to] <= d.tally[from]
}

// drift lists how an instance differs from what the policy would launch. Any
// fallback that the policy allows is no difference.
func (d *decider) drift(instance cloud.Instance) []Change {
	if d.snap.Fault != "" || instance.State == cloud.Requested {
		return nil
	}
	var changes []Change
	differs := func(key, have string, allowed ...string) {
		if !slices.Contains(allowed, have) {
			changes = append(changes, Change{Key: key, From: cmp.Or(have, "none"), To: strings.Join(allowed, ",")})
		}
	}
	switch have, want := instance.Source, d.snap.Template.Source; {
	case have.Template == "" && instance.Tags.Get(cloud.TagLaunch) != "":
		// We launched it from a template, and EC2 has yet to say which.
	case have.Template != want.Template:
		differs("aws_launch_template", have.Template, want.Template)
	default:
		differs("aws_launch_template_version", strconv.FormatInt(have.Version, 10), strconv.FormatInt(want.Version, 10))
	}
	if types := d.types(); types[0] != "" {
		differs("aws_instance_types", instance.Type, types...)
	}
	markets := make([]string, len(d.spec.Markets))
	for i, market := range d.spec.Markets {
		markets[i] = string(market)
	}
	differs("aws_capacity_types", string(instance.Market), markets...)
	if instance.Subnet != "" {
		differs("aws_subnet_ids", instance.Subnet, d.spec.Subnets...)
	}
	return changes
}
