package sim

import (
	"slices"
	"strconv"
	"time"

	"aws-ec2/cloud"
	"aws-ec2/scaleutils/nomad"
)

const (
	// The seeds from statefulSeeds up to limitedSeeds have a stateful pool. Those of twins lie far above all others.
	statefulSeeds = 1_000_000
	twinSeeds     = 1 << 32

	keyVolumeSize   = "aws_data_volume_size"
	firstVolumeSize = 100
	mostMembers     = 5
)

// ordinals is the truth about a stateful pool's data.
type ordinals struct {
	// dataOf has the volume that holds each ordinal's data. A volume that is deleted by mistake stays in the map.
	dataOf map[int]*disk
	// defects are by template version.
	defects map[int64]defect
	// suspect are the versions on which a member has failed, for whatever cause.
	suspect map[int64]bool
	// downSince has the ordinals that are down.
	downSince map[int]time.Time
}

// becomeStateful gives each ordinal a data volume, and takes out the keys that such a pool refuses.
func (s *scenario) becomeStateful(d *dice) {
	s.size = oneOf(d, 0, 1, 2, 3, 3, 3, 3, 5)
	s.storm = d.between(20*time.Minute, 50*time.Minute)
	s.policy[keyVolumeSize] = strconv.Itoa(firstVolumeSize)
	delete(s.policy, "zone_rebalance")
	delete(s.policy, "min_per_zone")
	delete(s.policy, "spare_nodes")
	if d.chance(0.7) {
		s.policy["replace_drifted"] = "true"
	}
	if d.chance(0.3) {
		s.storming.crash = 0.2
	}
	if d.chance(0.25) {
		s.secondCopyFor = oneOf(d, s.storm, s.storm+maxCalm)
	}
	s.storming.vanishing = oneOf(d, 0, 0, 0, 0.2, 0.5)
	s.storming.hanging = oneOf(d, 0, 0, 0, 0.1, 0.4)

	// Any more of the ordinary mishaps would leave a small pool no time for a rollout.
	s.mishaps = filter(s.mishaps, func(mishap) bool { return d.chance(0.6) })
	s.mishaps = append(s.mishaps, filter(statefulMishaps, func(mishap) bool { return d.chance(0.25) })...)
}

// populateOrdinals gives each of the pool's first instances an ordinal and a volume. It also submits the jobs that use
// the volumes.
func (w *world) populateOrdinals(d *dice) {
	broughtIn := d.chance(0.2)
	for ordinal, i := range w.instances[:w.size] {
		tags := ordinalTags(ordinal)
		if !broughtIn {
			tags = tags.With(
				cloud.Tag{Key: cloud.TagCluster, Value: w.servers.Mark()},
				cloud.Tag{Key: cloud.TagLaunch, Value: "earlier"},
				cloud.Tag{Key: cloud.TagAttachedTo, Value: i.ID},
				cloud.Tag{Key: cloud.TagServed, Value: i.Source.TagValue()},
			)
		}
		i.disk = w.addDisk(cloud.Volume{
			Zone:       i.Zone,
			State:      cloud.VolumeInUse,
			Type:       "gp3",
			SizeGiB:    firstVolumeSize,
			Tags:       tags,
			Attachment: cloud.Attachment{Instance: i.ID, Complete: true, Since: i.Launched},
		})
		i.disk.holder = i
		i.disk.history[0].at = i.Launched
		i.Tags = i.Tags.With(ordinalTags(ordinal)...).With(cloud.Tag{Key: cloud.TagVolume, Value: i.disk.ID})
		i.history[0].Instance = i.Instance
		w.offer(i, ordinal)
	}

	w.asked = max(w.size, oneOf(d, 1, 3))
	w.submitDataJob(d)
	if d.chance(0.2) {
		w.submitDataJob(d)
	}
	w.followMembers()
	for at := 2 * time.Minute; at < w.storm; at += d.between(3*time.Minute, 25*time.Minute) {
		w.after(at, func() {
			makeChange := oneOf(w.dice("which change"), changes...)
			makeChange(w, w.dice("change"))
		})
	}
}

func ordinalTags(ordinal int) cloud.Tags {
	return cloud.Tags{{Key: cloud.TagPool, Value: poolName}, {Key: cloud.TagOrdinal, Value: strconv.Itoa(ordinal)}}
}

func (w *world) submitDataJob(d *dice) *job {
	j := w.submit(d, nomad.Service)
	j.count = w.asked
	j.mount = mount{volume: dataVolume, perAlloc: true}
	j.size = nomad.Resources{CPU: oneOf(d, 300, 700), MemoryMB: 500}
	j.zone = ""
	j.protected = false
	j.migratesDisk = false
	w.tell("job %s has %d, each with a volume of its own", j.id, j.count)
	return j
}

// changes are what operators do to a stateful pool on a good day.
var changes = []func(*world, *dice){
	(*world).publishVersion,
	(*world).publishVersion,
	(*world).changeMembers,
	(*world).changeMembers,
	(*world).enlargeVolumes,
}

func (w *world) publishVersion(d *dice) {
	w.version++
	if !w.calm {
		w.defects[w.version] = oneOf(d, "", "", "", "", neverJoins, neverHealthy)
	}
	w.tell("the template's default version is now %d (defect: %q)", w.version, w.defects[w.version])
}

// changeMembers changes the count of the jobs and that of the pool, in either order. Sometimes one of the two is
// forgotten.
func (w *world) changeMembers(d *dice) {
	members := 1 + d.below(mostMembers)
	if d.chance(0.9) {
		w.after(d.between(0, 2*time.Minute), func() {
			w.asked = members
			w.tell("the strategy asks for %d", w.asked)
		})
	}
	for _, j := range filter(w.dataJobs(), func(*job) bool { return d.chance(0.85) }) {
		w.after(d.between(0, 2*time.Minute), func() { w.resize(j, members) })
	}
}

func (w *world) enlargeVolumes(d *dice) {
	size := strconv.Itoa(w.spec.DataVolume.SizeGiB + oneOf(d, 50, 50, 50, -10))
	w.tell("the policy now has volumes of %s GiB", size)
	w.editPolicy(keyVolumeSize, size)
}

// changeStatelessWork submits or resizes the work that shares the members' nodes.
func (w *world) changeStatelessWork(d *dice) {
	stateless := filter(w.services(), func(j *job) bool { return !j.mount.perAlloc })
	j := oneOf(d, stateless...)
	switch {
	case d.chance(0.7):
	case d.chance(0.3):
		w.submit(d, oneOf(d, nomad.Batch, nomad.Batch, nomad.SysBatch))
	case j != nil:
		w.resize(j, d.below(4))
	}
}

// tidyUp is what operators may do once the storm is over: publish a sound version, and have Nomad judge unhealthy work
// again.
func (w *world) tidyUp(d *dice) {
	if d.chance(0.5) {
		w.publishVersion(d)
	}
	w.after(3*time.Hour, func() {
		// With no version to go back to, the pool can only go on trying.
		if w.defects[w.version] != "" && !w.hasFallback() {
			w.publishVersion(d)
		}
	})
	if d.chance(0.3) {
		return
	}
	w.after(d.between(0, 20*time.Minute), func() {
		w.lastWrite = w.now
		for _, j := range w.dataJobs() {
			if j.deployment != nil {
				j.faulty = nil
				j.deployment.status = deploymentRunning
				w.noteDeployment(j)
			}
			for _, a := range slices.Clone(j.allocs) {
				if a.Wanted() && a.Health == nomad.Unhealthy {
					w.tell("an operator stops %s on %s", a.Name, a.node.instance.ID)
					w.stop(a)
				}
			}
		}
	})
}
