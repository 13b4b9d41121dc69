package sim

import (
	"slices"
	"strings"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

// mishap is something that befalls the pool during the storm.
type mishap struct {
	strike func(*world, *dice)
	// skewsMetric is true if the mishap leaves members that the Nomad APM's metric never sees. A target-value strategy
	// then oscillates, whatever the plugin does.
	skewsMetric bool
	// ownPoolOnly is true if the mishap needs a tag, a key or a call that group mode lacks. It is also true if the
	// mishap leaves members that an Auto Scaling group never replaces.
	ownPoolOnly bool
}

var mishaps = []mishap{
	briefTrouble(ec2Down, listingFails),
	briefTrouble(nomadDown, allocsUnread),
	briefTrouble(templateUnread, subnetsHang, eventsHang, listingSlow),
	briefTrouble(allocsHang),
	briefTrouble(slowStarts),
	toNode(func(w *world, n *node, d *dice) { briefTrouble(nodeUnread(n)).strike(w, d) }),
	{strike: func(w *world, d *dice) {
		j := oneOf(d, w.jobs...)
		if j != nil {
			briefTrouble(jobUnread(j)).strike(w, d)
		}
	}},
	ownPool(briefTrouble(otherCluster)),
	briefTrouble(namespaceHides),
	briefTrouble(throttled, throttled, overQuota),
	briefTrouble(terminateDenied),
	briefTrouble(soldOut("a", "m5.large"), soldOut("b", "m5.large"), soldOut("a", "spot"), soldOut("c", "spot"),
		subnetFull("subnet-0a1"), subnetFull("subnet-0b1")),
	{ownPoolOnly: true, strike: func(w *world, d *dice) {
		t := oneOf(d, nothingJoins, nothingJoinsIn(oneOf(d, allZones...)))
		w.startTrouble(t, d.between(3*time.Minute, 30*time.Minute))
	}},
	{strike: (*world).loseZone},
	{strike: (*world).partition},
	ownPool(toMember((*world).impair)),
	{strike: (*world).crashOne},
	{ownPoolOnly: true, strike: (*world).editSubnets},
	{ownPoolOnly: true, strike: func(w *world, _ *dice) {
		w.version++
		w.tell("the template's default version is now %d", w.version)
	}},
	toMember((*world).reclaim),
	ownPool(toMember((*world).scheduleEvent)),
	ownPool(toMember((*world).stopForAWhile)),
	toMember(func(w *world, i *instance, d *dice) { w.cutOff(i, d.between(10*time.Second, 15*time.Minute)) }),
	ownPool(toMember((*world).retire)),
	toMember((*world).terminateByHand),
	ownPool(toMember(func(w *world, i *instance, _ *dice) {
		w.tell("an operator protects %s from termination", i.ID)
		i.terminationProtected = true
		i.protectedSince = w.now
	})),
	toNode(func(w *world, n *node, _ *dice) {
		n.protected = !n.protected
		w.tell("an operator sets the protection of %s to %t", n.instance.ID, n.protected)
		w.changed(n, nil)
	}),
	{strike: (*world).collectGarbage},
	ownPool(mishap{strike: (*world).replaceServers}),
	ownPool(skewing(toMember((*world).release))),
	ownPool(skewing(mishap{strike: (*world).adopt})),
	skewing(toNode((*world).operate)),
	skewing(toNode((*world).operate)),
}

// briefTrouble returns a mishap that starts one of the troubles, for up to eight minutes.
func briefTrouble(troubles ...trouble) mishap {
	return mishap{strike: func(w *world, d *dice) {
		w.startTrouble(oneOf(d, troubles...), d.between(10*time.Second, 8*time.Minute))
	}}
}

// toMember returns a mishap that strikes a random member.
func toMember(strike func(*world, *instance, *dice)) mishap {
	return mishap{strike: func(w *world, d *dice) {
		i := oneOf(d, w.members()...)
		if i != nil {
			strike(w, i, d)
		}
	}}
}

func toNode(strike func(*world, *node, *dice)) mishap {
	return toMember(func(w *world, i *instance, d *dice) {
		if i.node != nil {
			strike(w, i.node, d)
		}
	})
}

func ownPool(m mishap) mishap {
	m.ownPoolOnly = true
	return m
}

func skewing(m mishap) mishap {
	m.skewsMetric = true
	return m
}

func (w *world) crashOne(d *dice) {
	live := filter(w.processes, func(p *process) bool { return !p.dead })
	p := oneOf(d, live...)
	if p != nil {
		p.kill("between writes")
	}
}

func (w *world) editSubnets(d *dice) {
	dropped := oneOf(d, "a", "c", "none")
	subnets := filter(allSubnets, func(subnet string) bool { return zoneOf(subnet) != dropped })
	w.tell("the policy now lists %v", subnets)
	w.editPolicy("aws_subnet_ids", strings.Join(subnets, ","))
	w.lastSetback = w.now
}

// reclaim takes a spot instance back. The notice is best effort.
func (w *world) reclaim(i *instance, d *dice) {
	if i.Market == cloud.Spot && i.notice == nil {
		w.takeBack(i, d.chance(0.9))
	}
}

func (w *world) takeBack(i *instance, withNotice bool) {
	if i.taken {
		return // EC2 takes an instance once.
	}
	i.taken = true
	w.lastSetback = w.now
	if withNotice {
		i.noticed = w.now
		i.reclaimed = true
		i.notice = &cloud.Notice{
			Instance: i.ID,
			Imminent: true,
			At:       w.now.Add(2 * time.Minute),
			Code:     "instance-terminated-no-capacity",
		}
	}
	w.tell("EC2 reclaims %s in 2m (with notice: %t)", i.ID, i.notice != nil)
	w.after(2*time.Minute, func() {
		w.judgeReclaim(i)
		w.shutDown(i)
	})
}

func (w *world) scheduleEvent(i *instance, d *dice) {
	if i.notice == nil && i.State == cloud.Running {
		lead := d.between(5*time.Minute, 40*time.Minute)
		i.noticed = w.now
		i.notice = &cloud.Notice{Instance: i.ID, At: w.now.Add(lead), Code: "instance-stop"}
		w.tell("EC2 will stop %s in %s", i.ID, lead.Round(time.Second))
		w.after(lead, func() { w.halt(i) })
	}
}

func (w *world) stopForAWhile(i *instance, d *dice) {
	w.halt(i)
	w.after(d.between(time.Minute, 20*time.Minute), func() {
		if i.State == cloud.Stopped && !w.calm {
			w.noteOperatorChange(i, "starts")
			w.start(i)
		}
	})
}

func (w *world) noteOperatorChange(i *instance, verb string) {
	w.tell("an operator %s %s", verb, i.ID)
	i.changedByOperator = w.now
}

func (w *world) terminateByHand(i *instance, _ *dice) {
	w.noteOperatorChange(i, "terminates")
	w.shutDown(i)
}

func (w *world) release(i *instance, _ *dice) {
	w.noteOperatorChange(i, "releases")
	w.setTags(i, slices.DeleteFunc(slices.Clone(i.Tags), func(t cloud.Tag) bool { return t.Key == cloud.TagPool }))
}

func (w *world) adopt(d *dice) {
	untagged := filter(w.instances, func(i *instance) bool { return !i.has(cloud.TagPool) && !i.State.Gone() })
	i := oneOf(d, untagged...)
	if i != nil {
		w.noteOperatorChange(i, "adopts")
		w.setTags(i, i.Tags.With(cloud.Tag{Key: cloud.TagPool, Value: poolName}))
	}
}

// retire sets the retire tag, or gives it another value.
func (w *world) retire(i *instance, d *dice) {
	value := oneOf(d, "", "", "again", "force")
	old, tagged := i.Tags.Lookup(cloud.TagRetire)
	if tagged && (old == value || old == "force") {
		return
	}
	w.noteOperatorChange(i, "retires ("+value+")")
	i.retired = w.now
	w.setTags(i, i.Tags.With(cloud.Tag{Key: cloud.TagRetire, Value: value}))
}

// stopAgents keeps every copy of the plugin down for longer than any drain's deadline.
func (w *world) stopAgents(d *dice) {
	w.agentsBack = w.now.Add(d.between(45*time.Minute, 90*time.Minute))
	w.tell("the agents stop for %s", w.agentsBack.Sub(w.now).Round(time.Second))
	w.seen["long outage of the agents"]++
	for _, p := range w.processes {
		p.kill("for long")
	}
}

// interfere may have an operator change a node within moments of the plugin.
func (w *world) interfere(n *node, d *dice, within time.Duration) {
	if n != nil && d.chance(w.interfering) {
		w.after(d.between(0, within), func() { w.operate(n, d) })
	}
}

// operate has an operator cancel a node's drain, start one, or change the node's eligibility.
func (w *world) operate(n *node, d *dice) {
	id := n.instance.ID
	changesBefore := len(n.history)
	switch {
	case w.calm || n.instance.node != n:
	case n.draining():
		eligible := d.chance(0.5)
		w.tell("an operator cancels the drain of %s (eligible: %t)", id, eligible)
		n.noteCancel(w.now, eligible)
		w.endDrain(n, nomad.DrainCanceled, nil, nil)
		n.eligible = eligible
	case d.chance(0.3):
		w.tell("an operator drains %s", id)
		n.held = true
		n.removing = false
		n.cancelled = time.Time{}
		w.startDrain(n, d.between(time.Minute, 10*time.Minute), false, nil, nil)
	default:
		w.tell("an operator sets the eligibility of %s to %t", id, !n.eligible)
		n.held = n.eligible
		n.removing = false
		w.setEligible(n, !n.eligible, nil)
	}
	if len(n.history) != changesBefore {
		n.cordoned = false // The operator's change has replaced the plugin's cordon.
	}
}
