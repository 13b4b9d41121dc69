package plan

import (
	"aws-ec2/scaleutils"
)

// warn lists what an operator should know, whatever the plan does.
func (d *decider) warn() {
	dying, _ := d.dying()
	notes := []Note{
		d.cannotLaunch(),
		dying,
		d.warnOfForeign(OtherCluster, "may belong to another cluster that uses the same aws_pool_name"),
		d.warnOfForeign(ScalingGroup, "an Auto Scaling group owns"),
		d.warnOfMetric(),
	}
	if d.snap.Work != nil {
		notes = append(notes, d.workUnseen())
	}
	if flaws := d.snap.Template.FlawsIn(d.spec.Markets...); len(flaws) > 0 && len(d.markets()) > 0 {
		notes = append(notes, CannotLaunch.note("only %s launches can work: %s", d.markets()[0], list(flaws, "; ")))
	}
	for _, subnet := range d.snap.Subnets {
		if subnet.Unusable != "" {
			notes = append(notes, CannotLaunch.note("%s gets no launch: %s", subnet.ID, subnet.Unusable))
		}
	}
	for _, zone := range d.listed {
		if stalls := d.history.stalls[zone]; len(stalls) > 0 {
			notes = append(notes, NotJoining.note("%s is tried last: %s, from %s, did not join", zone, stalls[0].ID, versionOf(d.snap.Template)))
		}
	}
	for _, note := range notes {
		if note.Set() {
			d.plan.Warnings = append(d.plan.Warnings, note)
		}
	}
}

func (d *decider) warnOfForeign(why Reason, what string) Note {
	var foreign []*Member
	for _, m := range d.plan.Members {
		if m.State == Foreign && m.Reason == why {
			foreign = append(foreign, m)
		}
	}
	if len(foreign) == 0 {
		return Note{}
	}
	return why.note("neither counting nor touching %s with the pool's tag that %s: %s", plural(len(foreign), "instance"), what, ids(foreign))
}

// warnOfMetric notices nodes of ours that the agent's Nomad metrics leave out.
func (d *decider) warnOfMetric() Note {
	filter := scaleutils.Filter{Class: d.spec.NodeClass, Datacenter: d.spec.Datacenter, Pool: d.spec.NodePool}
	unseen := d.where(func(m *Member) bool {
		if m.Node == nil {
			return false
		}
		key, _, _ := filter.Mismatch(m.Node)
		return key != ""
	})
	if len(unseen) == 0 {
		return Note{}
	}
	key, want, have := filter.Mismatch(unseen[0].Node)
	return MetricMismatch.note("%s is %q, but the node of %s has %q, so the agent's Nomad metrics miss %s of the pool; make the two agree",
		key, want, unseen[0].id(), have, plural(len(unseen), "node"))
}
