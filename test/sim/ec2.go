package sim

import (
	"fmt"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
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
	// lastSetback is when something last gave the plugin cause to avoid a zone, such as a refusal or a reclaim.
	lastSetback time.Time
}

type tokenUse struct {
	request cloud.Launch
	answer  cloud.Outcome
}

func (w *world) instance(id string) *instance {
	i, _ := lo.Find(w.instances, func(i *instance) bool { return i.ID == id })
	return i
}

func (w *world) members() []*instance { return filter(w.instances, (*instance).ours) }

// publish makes a change of an instance visible to listings.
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
	dies := d.chance(w.death)
	boot := d.between(20*time.Second, 100*time.Second)
	i.driverless = i.driverless || !i.joined && w.suffers(noDriver)
	joins := !w.suffers(nothingJoins) && !w.suffers(nothingJoinsIn(i.Zone))
	if d.chance(w.joinFailure) {
		joins = joins && d.chance(0.4)
		boot = d.between(3*time.Minute, 12*time.Minute)
	}
	w.after(d.between(3*time.Second, 15*time.Second), func() {
		switch {
		case i.State != cloud.Pending:
		case dies:
			i.Death = oneOf(d,
				ec2Error(cloud.Capacity, "Server.InsufficientInstanceCapacity"),
				ec2Error(cloud.Configuration, "Client.InternalError"),
			)
			w.lastSetback = w.now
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
		i.Subnet = ""
		i.Volumes = nil
		w.setState(i, cloud.Terminated)
		w.releaseDisk(i)
	})
}

func (w *world) halt(i *instance) {
	if i.State == cloud.Running {
		w.tell("%s stops", i.ID)
		if i.notice != nil {
			i.notice = nil
			i.stoppedUnderNotice = w.now
		}
		w.setState(i, cloud.Stopped)
		w.switchOff(i)
	}
}

// switchOff stops an instance's Nomad client.
func (w *world) switchOff(i *instance) {
	if w.drainOnShutdown && i.reachable() && i.node != nil {
		w.tell("the client of %s drains its own node", i.ID)
		w.startDrain(i.node, time.Minute, false, map[string]string{"message": "shutting down"}, nil)
		i.node.removing = i.node.removing && i.State.Gone()
	}
	i.booted = false
	i.awaitsDisk = false
	w.missHeartbeats(i)
}
