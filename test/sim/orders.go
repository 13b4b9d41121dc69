package sim

import (
	"time"

	"aws-ec2/cloud"
)

// operator is what an operator has ordered with the commands.
type operator struct {
	// orders are the last that were written.
	orders cloud.Orders
	// pausedSince is when the pause got its present end.
	pausedSince time.Time
	// templateTags and groupTags are the plugin's tags on the template and on the group.
	templateTags, groupTags cloud.Tags
}

// takeOrders decides which commands an operator runs. It has a random stream of its own, so it changes nothing else in
// a seed.
func (s *scenario) takeOrders() {
	d := newDice(s.seed, 0, "orders")
	s.pauses = d.chance(0.25)
	// Like an operator's cordon, a release leaves a node that the agent's metric cannot see.
	s.releases = d.chance(0.2) && !s.stateful && !s.closedLoop()
}

// scheduleOrders spreads the commands over the storm. The last of them resumes the pool.
func (w *world) scheduleOrders() {
	d := w.dice("orders")
	for at := d.between(0, 5*time.Minute); w.pauses && at < w.storm-time.Minute; {
		w.after(at, func() { w.giveOrder(w.dice("order")) })
		at += d.between(2*time.Second, oneOf(d, time.Minute, 15*time.Minute))
	}
	for at := time.Minute; w.pauses && at < w.storm; at += time.Minute {
		w.after(at, w.judgeReturns)
	}
	if w.pauses {
		w.after(w.storm-time.Second, func() { w.resume(w.dice("order")) })
	}
	for at := d.between(0, 8*time.Minute); w.releases && at < w.storm; at += d.between(time.Second, 15*time.Minute) {
		w.after(at, func() { toMember((*world).orderOut).strike(w, w.dice("order out")) })
	}
}

func (w *world) giveOrder(d *dice) {
	switch {
	case d.chance(0.2):
		w.writeOrders(d, "retry", w.listedOrders(d).Retried(w.now))
	case w.orders.PausedAt(w.now) && d.chance(0.6):
		w.resume(d)
	default:
		length := oneOf(d, 0, d.between(10*time.Second, 20*time.Minute))
		w.writeOrders(d, "pause", w.listedOrders(d).Pause(w.now, length))
	}
}

func (w *world) resume(d *dice) { w.writeOrders(d, "resume", w.listedOrders(d).Resume(w.now)) }

// listedOrders returns the newest orders that a command can read. Its listing lags like any other.
func (w *world) listedOrders(d *dice) cloud.Orders {
	if w.grouped {
		return w.groupTags.Orders()
	}
	newest := cloud.Template{OwnTags: w.templateTags}.OrdersFor(poolName)
	asOf := w.now.Add(-d.between(0, w.lag))
	for _, i := range w.instances {
		listed, ok := i.listedAt(asOf)
		if ok && i.tagged() && listed.Tags.Orders().Supersedes(newest) {
			newest = listed.Tags.Orders()
		}
	}
	newest.Cluster = ""
	return newest
}

func (w *world) writeOrders(d *dice, command string, orders cloud.Orders) {
	w.tell("an operator runs %s: %s", command, orders.Tag().Value)
	w.seen["order to "+command]++
	if !w.orders.PausedAt(w.now) || !w.orders.Until.Equal(orders.Until) {
		w.pausedSince = w.now
	}
	w.orders = orders
	if w.grouped {
		w.tagGroup(orders.Tag())
		return
	}
	for _, i := range w.members() {
		w.setTags(i, i.Tags.With(orders.Tag()))
	}
	// An empty pool has only its template to carry the orders. Once the template has them, every command updates it.
	if len(w.members()) == 0 || len(w.templateTags) > 0 || d.chance(0.3) {
		orders.Cluster = w.servers.Mark()
		w.templateTags = cloud.Tags{{Key: cloud.TemplateOrdersKey(poolName), Value: orders.Tag().Value}}
	}
}

func (w *world) tagGroup(tag cloud.Tag) {
	w.groupTags = w.groupTags.With(tag)
	w.groupChanged()
}

// orderOut releases a member by order. In a group it may retire the member instead.
func (w *world) orderOut(i *instance, d *dice) {
	if i.orderedOut() {
		return
	}
	order := cloud.Retirement{Release: !w.grouped || d.chance(0.5)}
	w.noteOperatorChange(i, "orders out")
	w.tell("the order for %s is %+v", i.ID, order)
	i.retired = w.now
	if order.Release {
		i.releaseOrdered = w.now
	}
	// The judge finds the order in a member's tags, which the plugin is never shown in a group.
	w.setTags(i, i.Tags.With(order.Tags()...))
	if w.grouped {
		all := w.groupTags.Retirements()
		all[i.ID] = order
		w.tagGroup(all.Tag())
	}
}

// orderedOut reports whether an operator has retired the instance, or has ordered its release.
func (i *instance) orderedOut() bool {
	return i.has(cloud.TagRetire) || i.Tags.Get(cloud.TagRelease) != ""
}

func emptiesPoolTag(tags cloud.Tags) bool {
	pool, written := tags.Lookup(cloud.TagPool)
	return written && pool == ""
}
