package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

const (
	ec2Down         trouble = "EC2 is down"
	listingFails    trouble = "EC2 cannot list instances"
	throttled       trouble = "EC2 throttles launches"
	overQuota       trouble = "the account is at its quota"
	terminateDenied trouble = "the role may not terminate"
	nothingJoins    trouble = "no new instance joins"
)

func zoneDown(zone string) trouble     { return trouble("zone " + zone + " is down") }
func nothingJoinsIn(z string) trouble  { return nothingJoins + trouble(" in zone "+z) }
func subnetFull(subnet string) trouble { return trouble(subnet + " is full") }
func soldOut(zone, kind string) trouble {
	return trouble("zone " + zone + " has no " + kind + " capacity")
}

type ec2 struct {
	instances []*instance
	version   int64
	// launches holds the first use of each token in the account. EC2 never forgets one.
	launches map[string]*tokenUse
	// hindered is when a launch was last refused, or an instance last warned of.
	hindered time.Time
}

type tokenUse struct {
	request cloud.Launch
	answer  cloud.Outcome
}

type instance struct {
	cloud.Instance
	// history is what lagging listings are drawn from.
	history []revision
	// launcher is nil for an instance that the plugin did not launch.
	launcher *process
	// queuedAtLaunch are the jobs that were short of a place then, or just before.
	queuedAtLaunch []*job
	// elsewhere is true for a client of another Nomad cluster.
	elsewhere bool
	// ofGroup is true for a member of the policy's Auto Scaling group.
	ofGroup bool
	// orphan is true if its mark names no server that the cluster lists.
	orphan bool
	// targets are by the ARN of their group.
	targets map[string]target
	// driverless is true if its client never finds the driver that all but system jobs use.
	driverless bool
	// locked is termination protection, and refused is when that last failed a termination.
	locked            bool
	lockedAt, refused time.Time
	// retired is when an operator last gave it a new retire tag.
	retired time.Time
	// releaseOrdered is when an operator ordered its release, and released is true once the plugin has done that.
	releaseOrdered time.Time
	released       bool
	// dynamicVolume is "" unless Nomad has made one on it.
	dynamicVolume string
	stored        []*stored
	// disk is nil unless a data volume has been attached to it. awaitsDisk is true while its boot script waits for one.
	disk       *disk
	awaitsDisk bool
	// offers is the host volume as which its client offers that disk, or "".
	offers string
	// placed are all allocations that it ever had, on any of its nodes.
	placed []*alloc
	notice *cloud.Notice
	// handled is when an operator last changed its tags or its state.
	handled time.Time
	// taken is true once EC2 has begun to take a spot instance back, and reclaimed if it gave notice of that.
	taken, reclaimed bool
	// noticed is when it got that notice.
	noticed time.Time
	// warned is when it stopped with a notice up.
	warned time.Time
	// expelled is when its group began to wait for the hook.
	expelled time.Time
	// standby is "" unless its group has set it aside.
	standby string
	// impaired is when it fails a status check.
	impaired spell
	// ended is true once the plugin has terminated it.
	ended bool

	// node is nil while Nomad has none for it, and lastNode is the last that it had.
	node, lastNode *node
	// booted is true while its client runs, and cutOff while that reaches no server.
	booted, cutOff, joined bool
}

type revision struct {
	cloud.Instance
	at time.Time
}

func (i *instance) tagged() bool    { return i.Tags.Get(cloud.TagPool) == poolName }
func (i *instance) reachable() bool { return i.booted && !i.cutOff }

// ours reports whether the instance is a live member of the pool.
func (i *instance) ours() bool {
	return i.tagged() && i.Group == "" && !i.State.Gone() && !i.elsewhere && !i.released && !i.unprovable()
}

// unprovable reports whether nothing shows the instance to be this cluster's.
func (i *instance) unprovable() bool {
	if i.has(cloud.TagCluster) {
		return i.orphan && (i.node == nil || i.node.status != nomad.NodeReady)
	}
	return i.node == nil && !i.ofGroup
}

func (i *instance) has(key string) bool {
	_, ok := i.Tags.Lookup(key)
	return ok
}

func (i *instance) size() nomad.Resources { return sizeOf(i.Type) }

func sizeOf(instanceType string) nomad.Resources {
	switch instanceType {
	case "c5.large":
		return nomad.Resources{CPU: 4000, MemoryMB: 4000}
	case "m5.xlarge":
		return nomad.Resources{CPU: 8000, MemoryMB: 16000}
	}
	return nomad.Resources{CPU: 4000, MemoryMB: 8000}
}

func vCPUsOf(instanceType string) int { return sizeOf(instanceType).CPU / 2000 }

// listedAt returns what a listing that is true of the given time shows.
func (i *instance) listedAt(at time.Time) (revision, bool) {
	for _, r := range slices.Backward(i.history) {
		if !r.at.After(at) {
			return r, r.State != cloud.Terminated || at.Sub(r.at) < time.Hour
		}
	}
	return revision{}, false
}

func (w *world) instance(id string) *instance {
	if at := slices.IndexFunc(w.instances, func(i *instance) bool { return i.ID == id }); at >= 0 {
		return w.instances[at]
	}
	return nil
}

func (w *world) members() []*instance { return filter(w.instances, (*instance).ours) }

func (w *world) publish(i *instance) {
	i.history = append(i.history, revision{i.Instance, w.now})
	w.checkMark(i)
	w.groupChanged()
}

func (w *world) setState(i *instance, state cloud.State) {
	i.State = state
	w.publish(i)
}

func (w *world) setTags(i *instance, tags cloud.Tags) {
	i.Tags = tags
	w.publish(i)
}

func (w *world) create(from cloud.Instance) *instance {
	serial := len(w.instances) + w.firstSerial
	from.ID = fmt.Sprintf("i-%x%03d%s", newDice(w.seed, uint64(serial)).below(16), serial, from.Zone)
	i := &instance{Instance: from, ofGroup: w.grouped, targets: map[string]target{}}
	w.instances = append(w.instances, i)
	return i
}

// start boots an instance. Some die at once, and some join late or never.
func (w *world) start(i *instance) {
	d := w.dice("start", i.ID)
	i.Launched = w.now.Truncate(time.Second)
	w.setState(i, cloud.Pending)
	dies, boot := d.chance(w.death), d.between(20*time.Second, 100*time.Second)
	i.driverless = i.driverless || !i.joined && w.suffers(noDriver)
	joins := !w.suffers(nothingJoins) && !w.suffers(nothingJoinsIn(i.Zone))
	if d.chance(w.dud) {
		joins, boot = joins && d.chance(0.4), d.between(3*time.Minute, 12*time.Minute)
	}
	w.after(d.between(3*time.Second, 15*time.Second), func() {
		switch {
		case i.State != cloud.Pending:
		case dies:
			i.Death = oneOf(
				d,
				&cloud.Error{
					Class:   cloud.Capacity,
					Code:    "Server.InsufficientInstanceCapacity",
					Message: "so says EC2",
				},
				&cloud.Error{Class: cloud.Configuration, Code: "Client.InternalError", Message: "so says EC2"},
			)
			w.hindered = w.now
			w.tell("%s dies as it starts", i.ID)
			w.shutDown(i)
		default:
			i.Volumes = []string{"vol" + i.ID[1:]}
			w.setState(i, cloud.Running)
			w.attachTargets(i, true)
		}
	})
	w.after(boot, func() {
		if joins && i.State == cloud.Running {
			w.startClient(i)
		}
	})
}

func (w *world) shutDown(i *instance) {
	if i.State.Gone() {
		return
	}
	d := w.dice("shut down", i.ID)
	w.setState(i, cloud.ShuttingDown)
	lasts := d.between(5*time.Second, 40*time.Second)
	w.after(d.between(0, lasts), func() { w.switchOff(i) })
	w.after(lasts, func() {
		i.Subnet, i.Volumes = "", nil
		w.setState(i, cloud.Terminated)
		w.releaseDisk(i)
	})
}

func (w *world) halt(i *instance) {
	if i.State == cloud.Running {
		w.tell("%s stops", i.ID)
		if i.notice != nil {
			i.notice, i.warned = nil, w.now
		}
		w.setState(i, cloud.Stopped)
		w.switchOff(i)
	}
}

func (w *world) switchOff(i *instance) {
	if w.drainOnShutdown && i.reachable() && i.node != nil {
		w.tell("the client of %s drains its own node", i.ID)
		w.startDrain(i.node, time.Minute, false, map[string]string{"message": "shutting down"}, nil)
		i.node.removing = i.node.removing && i.State.Gone()
	}
	i.booted, i.awaitsDisk = false, false
	w.missHeartbeats(i)
}

// fleet launches what it can of a request. It tries three types at most.
func (w *world) fleet(l cloud.Launch, by *process) cloud.Outcome {
	var out cloud.Outcome
	if l.LowestPrice || l.Market == cloud.Spot {
		price := func(t string) float64 { return w.priceOf(cloud.Offer{Zone: l.Zone, Type: t, Market: l.Market}) }
		l.Types = slices.SortedStableFunc(
			slices.Values(l.Types),
			func(a, b string) int { return cmp.Compare(price(a), price(b)) },
		)
	}
	for _, kind := range l.Types[:min(3, len(l.Types))] {
		offer := cloud.Offer{Zone: l.Zone, Subnet: l.Subnet, Type: kind, Market: l.Market}
		wanted := l.Count - len(out.Instances)
		granted, cause := w.supply(offer, wanted)
		for range granted {
			i := w.create(
				cloud.Instance{
					Zone:   zoneOf(l.Subnet),
					Subnet: l.Subnet,
					Type:   kind,
					Market: l.Market,
					Source: l.Source,
					Tags:   l.Tags,
				},
			)
			i.launcher = by
			i.queuedAtLaunch = filter(
				w.jobs,
				func(j *job) bool { return w.since(j.lastBlocked) < longestAction || j.blocked > 0 },
			)
			w.start(i)
			w.tell(
				"%v launches %s %s",
				lo.Ternary[any](by == nil, "the group", by),
				i.ID,
				l.Tags.Get(cloud.TagReplaces),
			)
			out.Instances = append(out.Instances, i.Instance)
		}
		if granted == wanted {
			break
		}
		w.hindered = w.now
		out.Refusals = append(out.Refusals, cloud.Refuse(offer, cause))
	}
	return out
}

// supply returns how many of the wanted instances are to be had, and why no more.
func (w *world) supply(o cloud.Offer, wanted int) (int, cloud.Error) {
	scraps := w.dice("supply", o.Subnet, o.Type).below(wanted)
	capacity := cloud.Error{Class: cloud.Capacity, Code: "InsufficientInstanceCapacity", Message: "so says EC2"}
	switch {
	case w.suffers(throttled):
		return scraps, cloud.Error{Class: cloud.Throttle, Code: "RequestLimitExceeded", Message: "so says EC2"}
	case w.suffers(overQuota):
		return 0, cloud.Error{Class: cloud.Quota, Code: "VcpuLimitExceeded", Message: "so says EC2"}
	case w.suffers(subnetFull(o.Subnet)):
		return 0, cloud.Error{
			Class:   cloud.SubnetFull,
			Code:    "InsufficientFreeAddressesInSubnet",
			Message: "so says EC2",
		}
	case w.suffers(zoneDown(o.Zone)):
		return 0, capacity
	case w.suffers(soldOut(o.Zone, o.Type)), w.suffers(soldOut(o.Zone, string(o.Market))):
		return scraps, capacity
	case w.dice("internal error", o.Subnet, o.Type).chance(w.failure):
		return scraps, cloud.Error{Class: cloud.Unknown, Code: "InternalError", Message: "so says EC2"}
	}
	return wanted, cloud.Error{}
}
