package sim

import (
	"cmp"
	"fmt"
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
		troubles: map[trouble]spell{},
		seen:     map[string]int{},
	}
	w.version, w.launches, w.odds = 1, map[string]*tokenUse{}, s.storming
	w.creations, w.dataOf = map[string]*creation{}, map[int]*disk{}
	w.defects, w.suspect = map[int64]defect{}, map[int64]bool{}
	for range 3 {
		w.addServer()
	}
	w.editPolicy("dry-run", "")
	return w
}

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
			if j := oneOf(w.dice("service"), w.services()...); j != nil {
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
	if w.groupChanged(); w.closedLoop() || w.grouped {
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
		i := w.existing(
			d,
			cloud.Instance{
				Source: cloud.Source{Template: "lt-staging", Version: 1},
				Tags:   cloud.Tags{{Key: cloud.TagPool, Value: poolName}},
			},
		)
		i.elsewhere, i.booted = true, false
	}
}

func (w *world) existing(d *dice, from cloud.Instance) *instance {
	from.Subnet, from.Type, from.Market = cmp.Or(
		from.Subnet,
		oneOf(d, allSubnets...),
	), "m5.large", cmp.Or(
		lo.FirstOrEmpty(w.spec.Markets),
		cloud.OnDemand,
	)
	from.Zone, from.State = zoneOf(from.Subnet), cloud.Running
	from.Launched = w.now.Add(-d.between(30*time.Minute, 2*time.Hour)).Truncate(time.Second)
	i := w.create(from)
	i.booted, i.history = true, []revision{{i.Instance, i.Launched}}
	return i
}

func (w *world) submit(d *dice, kind nomad.JobType) *job {
	j := &job{
		id: nomad.JobID{
			Namespace: oneOf(d, "default", "default", hiddenNamespace),
			Name:      fmt.Sprint(kind, len(w.jobs)),
		},
		kind:        kind,
		count:       1 + d.below(5),
		maxParallel: oneOf(d, 1, 1, 3),
		size:        nomad.Resources{CPU: oneOf(d, 300, 700, 1200, 1800), MemoryMB: oneOf(d, 500, 1500, 3000)},
		stopTime: oneOf(
			d,
			5*time.Second,
			5*time.Second,
			5*time.Second,
			30*time.Second,
			30*time.Second,
			2*time.Minute,
		),
		runTime: d.between(
			time.Minute,
			10*time.Minute,
		),
		healthyAfter: oneOf(d, 10*time.Second, 10*time.Second, 10*time.Second, 2*time.Minute),
	}
	if kind == nomad.Batch && d.chance(0.3) {
		j.endless, j.runTime = true, 40*time.Second
	}
	if d.chance(0.04) {
		j.maxParallel = 0
	}
	if d.chance(0.02) {
		j.stopTime = 9 * time.Minute
	}
	if kind.PerNode() {
		j.size = nomad.Resources{CPU: 100, MemoryMB: 100}
	}
	if kind == nomad.Service {
		j.distinctHosts, j.protected, j.migratesDisk, j.disconnects = d.chance(
			0.15,
		), d.chance(
			lo.Ternary(w.volumes, 0.2, 0.05),
		), d.chance(
			0.15,
		), d.chance(
			0.15,
		)
		if d.chance(0.15) {
			j.zone = oneOf(d, allZones...)
		}
	}
	if w.stateful && !kind.PerNode() {
		// Work that fills the nodes would stop most rollouts before they begin.
		j.count, j.size.CPU = 1+j.count/2, j.size.CPU/2
	}
	j.mount = w.chooseMount(j)
	w.tell("job %s is submitted: %d of %v", j.id, j.count, j.size)
	w.jobs = append(w.jobs, j)
	w.evaluate()
	return j
}

func (w *world) services() []*job {
	return filter(w.jobs, func(j *job) bool { return j.kind == nomad.Service && !j.purged })
}

// changeDemand changes the count asked for, or the work.
func (w *world) changeDemand(d *dice) {
	if w.stateful {
		w.changeStatelessWork(d)
		return
	}
	if w.ownMetric && d.chance(0.5) {
		w.submitBurst(d)
		return
	}
	if !w.closedLoop() && !w.ownMetric && d.chance(0.6) {
		w.asked = oneOf(d, d.below(10), max(0, w.asked-1-d.below(2)), w.asked+1)
		w.tell("the strategy asks for %d", w.asked)
		return
	}
	services := w.services()
	switch j := oneOf(d, services...); {
	case d.chance(0.25):
		w.submit(d, oneOf(d, nomad.Batch, nomad.Batch, nomad.Batch, nomad.SysBatch))
	case j == nil || len(services) < 3 && d.chance(0.3):
		w.submit(d, nomad.Service)
	default:
		w.resize(j, oneOf(d, d.below(8), d.below(8), d.below(14)))
	}
}

// resize changes a job's count. A count of 0 stops it.
func (w *world) resize(j *job, count int) {
	j.count, j.view, j.resized = count, nil, w.now
	j.purged = j.count == 0
	w.tell("job %s now wants %d", j.id, j.count)
	w.evaluate()
}

// calmDown ends every fault. What operators have done stays done.
func (w *world) calmDown() {
	w.tell("the storm is over")
	w.calm, w.odds, w.lastWrite = true, odds{}, w.now
	// Age alone would have the pool replace instances for ever.
	w.editPolicy("node_max_age", "")
	for _, j := range w.jobs {
		// Each new node would run it, so the load on a closed loop would not be steady.
		j.purged = j.purged || j.kind == nomad.SysBatch && w.closedLoop()
	}
	for _, i := range w.instances {
		w.reconnect(i)
	}
	if w.stateful {
		w.tidyUp(w.dice("tidy up"))
	}
}
