package sim

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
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
		j.count, j.zone, j.mount = 1, "", mount{volume: i.dynamicVolume, dynamic: true}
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
	j.count, j.purged, j.view, j.resized = 0, true, nil, w.now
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
		volumes = append(
			volumes,
			nomad.HostVolume{Name: i.dynamicVolume, Path: "/opt/volumes/" + i.ID, ID: i.dynamicVolume},
		)
	}
	return volumes
}

func (m mount) requests() []nomad.VolumeRequest {
	if m.volume == "" {
		return nil
	}
	return []nomad.VolumeRequest{{Source: m.volume, PerAlloc: m.perAlloc, ReadOnly: m.readOnly, Mode: singleWriter}}
}

// dynamicVolumes returns those that jobs ask for, as scaleutils/cluster would.
func (w *world) dynamicVolumes() []*nomad.DynamicVolume {
	var volumes []*nomad.DynamicVolume
	for _, j := range filter(w.jobs, func(j *job) bool { return j.mount.dynamic }) {
		volumes = append(
			volumes,
			&nomad.DynamicVolume{
				Namespace: j.id.Namespace,
				ID:        j.mount.volume,
				Ready:     true,
				Modes:     []nomad.VolumeMode{singleWriter},
			},
		)
	}
	return volumes
}

// writes returns the host volumes that a service mounts for writing.
func (a *alloc) writes() []string {
	switch m := a.job.mount; {
	case a.JobType != nomad.Service || m.volume == "" || m.readOnly:
		return nil
	case m.perAlloc:
		return []string{hostVolumeOf(a.index)}
	default:
		return []string{m.volume}
	}
}

func (w *world) hides(j *job) bool {
	return w.suffers(namespaceHides) && j.id.Namespace == hiddenNamespace
}

func (c nomadAPI) Protectors(ctx context.Context, _ time.Duration) (*nomad.Protectors, error) {
	return c.listProtectors(ctx, "list protectors")
}

// listProtectors takes the name of its call. A Status and a pass may read at one instant. Under one name
// they would get the same dice and wake together, in an order that no seed decides.
func (c nomadAPI) listProtectors(ctx context.Context, op string) (*nomad.Protectors, error) {
	if err := c.hangDuring(ctx, allocsHang); err != nil {
		return nil, err
	}
	found := &nomad.Protectors{OnNode: map[string][]*nomad.Alloc{}, Unread: map[string]string{}}
	err := c.read(ctx, call{op, "", nomadDown}, func(*dice) error {
		for _, n := range c.nodes {
			for _, a := range n.allocs {
				protects := a.job.protected && a.Status != nomad.AllocComplete && a.Status != nomad.AllocFailed
				switch {
				case !protects && a.writes() == nil, !c.listed(a), c.hides(a.job):
				case c.suffers(jobUnread(a.job)):
					found.Unread[n.id] = errNoAnswer.Error()
				default:
					row := a.Alloc
					row.Protected, row.Writes = a.job.protected, a.writes()
					found.OnNode[n.id] = append(found.OnNode[n.id], &row)
				}
			}
		}
		return c.failsDuring(allocsUnread)
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (c nomadAPI) JobStandings(
	ctx context.Context,
	ids []nomad.JobID,
	_ time.Duration,
) map[nomad.JobID]nomad.JobStanding {
	standings := map[nomad.JobID]nomad.JobStanding{}
	_ = c.read(ctx, call{"read jobs", "", nomadDown}, func(*dice) error {
		for _, j := range filter(c.jobs, func(j *job) bool { return slices.Contains(ids, j.id) }) {
			switch {
			case c.hides(j), c.suffers(jobUnread(j)):
			case j.gone:
				standings[j.id] = nomad.JobGone
			case j.protected && !j.purged:
				standings[j.id] = nomad.JobProtected
			default:
				standings[j.id] = nomad.JobUnprotected
			}
		}
		return nil
	})
	return standings
}

// SetMeta needs the client, whose new meta reaches the servers some seconds later.
func (c nomadAPI) SetMeta(ctx context.Context, id, key, text string) error {
	return c.writeNode(ctx, "set meta", id, func(n *node) error {
		if !n.instance.reachable() {
			return errNoAnswer
		}
		c.tell("%s records %q on %s", c.process, text, n.instance.ID)
		c.judgeOwnership("sets the meta of", n.instance)
		c.seen["record in a node's meta"]++
		if key == nomad.RemovalMeta && text == "" && n.instance.standby != "" {
			c.judgeRelease(n.instance)
		}
		if key == nomad.RemovalMeta {
			// The judge finds a removal's record in the tags, which the plugin is never shown in a group.
			c.setTags(n.instance, n.instance.Tags.With(cloud.Tag{Key: cloud.TagRemoval, Value: text}))
		}
		n.clientMeta = lo.Assign(n.clientMeta, map[string]string{key: text})
		c.after(c.dice("meta", id).between(time.Second, 10*time.Second), func() { n.meta, n.view = n.clientMeta, nil })
		return nil
	})
}
