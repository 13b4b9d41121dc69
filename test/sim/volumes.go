package sim

import (
	"slices"
	"time"

	"aws-ec2/scaleutils/nomad"
)

// The static host volumes that every node offers, in a scenario that has volumes.
const (
	dataVolume   = "data"
	cacheVolume  = "cache"
	dockerSocket = "docker"
)

var staticVolumes = []nomad.HostVolume{
	{Name: cacheVolume, Path: "/srv/cache"},
	{Name: dataVolume, Path: "/srv/data"},
	{Name: dockerSocket, Path: "/var/run/docker.sock"},
}

var singleWriter = nomad.VolumeMode{Access: "single-node-writer", Attachment: "file-system"}

// mount is the host volume that a job asks for. Most jobs have none.
type mount struct {
	volume            string
	readOnly, dynamic bool
	// perAlloc gives each allocation the volume that has its index.
	perAlloc bool
}

// keepData gives the nodes host volumes, and has work write to them.
func (s *scenario) keepData(d *dice) {
	s.volumes = true
	if d.chance(0.5) {
		s.policy["node_disposable_volumes"] = oneOf(d, cacheVolume, cacheVolume, "*")
	}
	s.mishaps = append(s.mishaps,
		toNode((*world).createVolume),
		toNode((*world).deleteVolume),
		mishap{strike: (*world).collectGarbage},
		mishap{strike: (*world).stopWriter},
		toMember(func(w *world, i *instance, d *dice) { w.cutOff(i, d.between(5*time.Minute, 25*time.Minute)) }),
		ownPool(toMember((*world).retire)),
	)
}

// chooseMount has some jobs of every kind use a static volume.
func (w *world) chooseMount(j *job) mount {
	d := newDice(w.seed, 0, "mount", j.id.Name)
	if !w.volumes || !d.chance(0.6) {
		return mount{}
	}
	return mount{volume: oneOf(d, dataVolume, dataVolume, cacheVolume, dockerSocket), readOnly: d.chance(0.2)}
}

// createVolume makes a dynamic host volume, and sometimes a service that can run only there.
func (w *world) createVolume(n *node, d *dice) {
	if n.status != nomad.NodeReady || !n.instance.reachable() || n.removing || n.instance.dynamicVolume != "" {
		return
	}
	i := n.instance
	i.dynamicVolume = "volume-of-" + i.ID
	w.tell("an operator creates a dynamic host volume on %s", i.ID)
	i.stored = append(i.stored, &stored{volume: i.dynamicVolume, since: w.now})
	w.changed(n, nil)
	if d.chance(0.5) {
		j := w.submit(d, nomad.Service)
		j.count = 1
		j.zone = ""
		j.mount = mount{volume: i.dynamicVolume, dynamic: true}
	}
}

func (w *world) deleteVolume(n *node, _ *dice) {
	i := n.instance
	inUse := slices.ContainsFunc(w.jobs, func(j *job) bool { return j.mount.volume == i.dynamicVolume && !j.purged })
	if i.dynamicVolume == "" || inUse || n.status != nomad.NodeReady || !i.reachable() {
		return
	}
	w.tell("an operator deletes the dynamic host volume of %s", i.ID)
	i.stored = filter(i.stored, func(s *stored) bool { return s.volume != i.dynamicVolume })
	i.dynamicVolume = ""
	w.changed(n, nil)
}

// stopWriter stops a service that has a volume. Nomad keeps a stopped job until it is purged or collected.
func (w *world) stopWriter(d *dice) {
	j := oneOf(d, filter(w.services(), func(j *job) bool { return j.mount.volume != "" && !j.mount.perAlloc })...)
	if j == nil {
		return
	}
	j.setCount(0)
	j.purged = true
	j.resized = w.now
	j.gone = d.chance(0.4)
	w.tell("an operator stops job %s (purged: %t)", j.id, j.gone)
	w.evaluate()
}

func (i *instance) hostVolumes(static bool) []nomad.HostVolume {
	var volumes []nomad.HostVolume
	if static {
		volumes = slices.Clone(staticVolumes)
	}
	if i.offers != "" {
		volumes = append(volumes, nomad.HostVolume{Name: i.offers, Path: "/mnt/data"})
	}
	if i.dynamicVolume != "" {
		dynamic := nomad.HostVolume{Name: i.dynamicVolume, Path: "/opt/volumes/" + i.ID, ID: i.dynamicVolume}
		volumes = append(volumes, dynamic)
	}
	return volumes
}

func (m mount) requests() []nomad.VolumeRequest {
	if m.volume == "" {
		return nil
	}
	return []nomad.VolumeRequest{{Source: m.volume, PerAlloc: m.perAlloc, ReadOnly: m.readOnly, Mode: singleWriter}}
}

// dynamicVolumes returns the dynamic host volumes that jobs ask for, as scaleutils/cluster would.
func (w *world) dynamicVolumes() []*nomad.DynamicVolume {
	var volumes []*nomad.DynamicVolume
	for _, j := range filter(w.jobs, func(j *job) bool { return j.mount.dynamic }) {
		volumes = append(volumes, &nomad.DynamicVolume{
			Namespace: j.id.Namespace,
			ID:        j.mount.volume,
			Ready:     true,
			Modes:     []nomad.VolumeMode{singleWriter},
		})
	}
	return volumes
}

// writes returns the host volumes that a service mounts for writing.
func (a *alloc) writes() []string {
	m := a.job.mount
	switch {
	case a.JobType != nomad.Service || m.volume == "" || m.readOnly:
		return nil
	case m.perAlloc:
		return []string{hostVolumeOf(a.index)}
	default:
		return []string{m.volume}
	}
}
