package sim

import (
	"cmp"
	"sync"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

func emptyWorld(s scenario) *world {
	w := &world{
		scenario: s,
		mu:       &sync.Mutex{},
		began:    time.Now(),
		now:      time.Now(),
		asked:    s.size,
		troubles: map[trouble]timeSpan{},
		seen:     map[string]int{},
	}
	w.odds = s.storming
	w.version = 1
	w.launches = map[string]*tokenUse{}
	w.creations = map[string]*creation{}
	w.dataOf = map[int]*disk{}
	w.defects = map[int64]defect{}
	w.suspect = map[int64]bool{}
	for range 3 {
		w.addServer()
	}
	w.editPolicy("dry-run", "") // This changes no key. It parses the policy.
	return w
}

// newWorld returns a world with its first instances and jobs, and with the whole storm on its agenda.
func newWorld(s scenario) *world {
	w := emptyWorld(s)
	d := w.dice("world")
	w.populate(d)
	if s.stateful {
		w.populateOrdinals(d)
	}
	if d.chance(0.6) {
		w.submit(d, nomad.System)
	}
	for range d.below(4) {
		w.submit(d, nomad.Service)
	}
	for at := time.Minute; at < s.storm; at += d.between(10*time.Second, 5*time.Minute) {
		w.after(at, func() { w.changeDemand(w.dice("demand")) })
	}
	for at := 30 * time.Second; at < s.storm && s.deploys; at += d.between(20*time.Second, 6*time.Minute) {
		w.after(at, func() {
			j := oneOf(w.dice("service"), w.services()...)
			if j != nil {
				w.deploy(j, w.dice("deploy"))
			}
		})
	}
	for at := time.Minute; at < s.storm && len(s.mishaps) > 0; at += d.between(time.Second, 4*time.Minute) {
		w.after(at, func() { oneOf(w.dice("which"), s.mishaps...).strike(w, w.dice("mishap")) })
	}
	w.scheduleOrders()
	w.followStored()
	w.after(s.storm, w.calmDown)
	return w
}

// populate makes the pool, and instances that look like members and are not.
func (w *world) populate(d *dice) {
	tags := w.spec.Tags.With(cloud.Tag{Key: cloud.TagPool, Value: poolName})
	if !w.upgraded && !w.grouped {
		tags = tags.With(cloud.Tag{Key: cloud.TagCluster, Value: w.servers.Mark()})
	}
	ours := cloud.Source{Template: templateID, Version: 1}
	for range w.size {
		i := w.existing(d, cloud.Instance{Source: ours, Tags: tags})
		w.register(i, nomad.NodeReady)
		w.attachTargets(i, true)
	}
	w.desired = w.size
	w.groupChanged()
	if w.closedLoop() || w.grouped {
		return
	}
	for _, stranger := range []cloud.Instance{
		{Source: ours, Tags: tags, Group: "web-asg"},
		{Source: ours, Tags: cloud.Tags{{Key: cloud.TagPool, Value: "db"}}},
		{},
	} {
		if d.chance(0.25) {
			w.register(w.existing(d, stranger), nomad.NodeReady)
		}
	}
	if d.chance(0.25) {
		i := w.existing(d, cloud.Instance{
			Source: cloud.Source{Template: "lt-staging", Version: 1},
			Tags:   cloud.Tags{{Key: cloud.TagPool, Value: poolName}},
		})
		i.elsewhere = true
		i.booted = false
	}
}

// existing adds an instance that has been running since before the story began.
func (w *world) existing(d *dice, from cloud.Instance) *instance {
	from.Subnet = cmp.Or(from.Subnet, oneOf(d, allSubnets...))
	from.Type = "m5.large"
	from.Market = cmp.Or(lo.FirstOrEmpty(w.spec.Markets), cloud.OnDemand)
	from.Zone = zoneOf(from.Subnet)
	from.State = cloud.Running
	from.Launched = w.now.Add(-d.between(30*time.Minute, 2*time.Hour)).Truncate(time.Second)
	i := w.create(from)
	i.booted = true
	i.history = []revision{{i.Instance, i.Launched}}
	return i
}

// calmDown ends every fault. What operators have done stays done.
func (w *world) calmDown() {
	w.tell("the storm is over")
	w.calm = true
	w.odds = odds{}
	w.lastWrite = w.now
	// Age alone would have the pool replace instances for ever.
	w.editPolicy("node_max_age", "")
	for _, j := range w.jobs {
		// Each new node would run a sysbatch job, so the load on a closed loop would not be steady.
		j.purged = j.purged || j.kind == nomad.SysBatch && w.closedLoop()
	}
	for _, i := range w.instances {
		w.reconnect(i)
	}
	if w.stateful {
		w.tidyUp(w.dice("tidy up"))
	}
}
