package fit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/hashicorp/nomad/api"
	"github.com/ryanuber/go-glob"

	"aws-ec2/scaleutils/nomad"
	"aws-ec2/words"
)

// demand is what the allocations of one group ask of a node.
type demand struct {
	job   *nomad.Job
	group *nomad.Group
	// asks leaves out the speed of the cores, which depends on the node.
	asks    nomad.Resources
	cores   int
	devices []deviceRequest

	// rules are those that a host which fails them will fail for good, as hosts
	// only fill up. Demands with the same rules share an index.
	rules []rule
	index *index
	// separation are the rules that keep the job's allocations away from each other.
	separation []rule
	limits     []*tally
	// distinctHosts is true if the job or the group has that constraint.
	distinctHosts bool
	// unmovable is set when no node at all can be counted on.
	unmovable *Obstacle
}

// demandID names a demand. The index is "" unless it selects a volume.
type demandID struct {
	group nomad.GroupID
	job   *nomad.Job
	index string
}

// rule is one test of a host.
type rule struct {
	kind Kind
	// needs completes the sentence "the job needs ...".
	needs string
	// crowded, for a rule of separation, says why the job can go to none of some nodes.
	crowded func(nodes string) string
	// key is equal for rules that admit the same hosts. The default is needs.
	key    string
	admits func(*host) bool
	// reads are the properties that it tests. The default is Setup.
	reads []string
	// usesAllocs is true for a NoMatch rule that looks at the host's allocations.
	usesAllocs bool
	// among, if set, lists the only targets that can pass.
	among func() []*host
}

// demandOf returns nil if the allocation's job or group is gone.
func (r *Room) demandOf(a *nomad.Alloc) *demand { return r.demandOfJob(r.work.JobAfterMove(a), a) }

func (r *Room) demandOfJob(job *nomad.Job, a *nomad.Alloc) *demand {
	group := job.Group(a.Group.Name)
	if group == nil {
		return nil
	}
	id := demandID{group: a.Group, job: job}
	if slices.ContainsFunc(group.Volumes, func(v nomad.VolumeRequest) bool { return v.PerAlloc }) {
		id.index = a.Index()
	}
	if r.demands[id] == nil {
		r.demands[id] = r.newDemand(id, group)
	}
	return r.demands[id]
}

func (r *Room) newDemand(id demandID, group *nomad.Group) *demand {
	d := &demand{job: id.job, group: group}
	var peak nomad.Peak
	for _, task := range group.Tasks {
		peak.Add(task.Phase, task.CPU, task.MemoryMB, false)
		if d.cores += task.Cores; task.NUMA {
			d.pin(Unjudged, "needs cores on one NUMA node, which is not checked")
		}
	}
	d.asks = peak.Total(group.DiskMB)

	r.requirePlace(d)
	d.requireSoftware()
	r.requireConstraints(d, d.job.Constraints, nomad.GroupID{Job: id.group.Job})
	r.requireConstraints(d, group.Constraints, id.group)
	r.requireDevices(d)
	r.requireVolumes(d, id)
	d.requirePorts()
	d.requireSlots()

	// What a node is comes before how full it is, so that the last rule to turn
	// any node down names the real obstacle.
	order := []Kind{NoMatch, Unjudged, NoRoom}
	slices.SortStableFunc(d.rules, func(a, b rule) int { return slices.Index(order, a.kind) - slices.Index(order, b.kind) })
	d.index = indexFor(r, d.rules)
	return d
}

func (d *demand) require(kind Kind, needs string, admits func(*host) bool) {
	d.requireOf(Setup, kind, needs, admits)
}

func (d *demand) requireOf(property string, kind Kind, needs string, admits func(*host) bool) {
	d.rules = append(d.rules, rule{kind: kind, needs: needs, admits: admits, reads: []string{property}})
}

// pin records that the work cannot be counted on to move at all.
func (d *demand) pin(kind Kind, why string) {
	if d.unmovable == nil {
		d.unmovable = d.obstacle(kind, why)
	}
}

// obstacle starts a sentence with the job's name, and the group's if it has several.
func (d *demand) obstacle(kind Kind, predicate string) *Obstacle {
	name := d.job.ID.String()
	if len(d.job.Groups) > 1 {
		name += "." + d.group.Name
	}
	if strings.ContainsFunc(name, func(c rune) bool { return !unicode.IsPrint(c) }) {
		name = strconv.Quote(name)
	}
	return &Obstacle{Kind: kind, Detail: name + " " + predicate}
}

func (r *rules) requirePlace(d *demand) {
	if pool := d.job.NodePool; pool != api.NodePoolAll {
		d.rules = append(d.rules, rule{
			kind:   NoMatch,
			needs:  "node pool " + strconv.Quote(pool),
			reads:  []string{NodePool},
			admits: func(h *host) bool { return h.Pool == pool },
			among:  func() []*host { return r.catalog.withValue(NodePool, pool) },
		})
	}
	d.requireOf(Datacenter, NoMatch, fmt.Sprintf("a datacenter in %q", d.job.Datacenters), func(h *host) bool {
		return slices.ContainsFunc(d.job.Datacenters, func(pattern string) bool { return glob.Glob(pattern, h.Datacenter) })
	})
}

func (d *demand) requireSoftware() {
	var drivers, providers []string
	for _, task := range d.group.Tasks {
		drivers = append(drivers, task.Driver)
		providers = append(providers, task.SecretProviders...)
	}
	slices.Sort(drivers)
	for _, driver := range slices.Compact(drivers) {
		d.requireOf(Drivers, NoMatch, "a healthy driver "+strconv.Quote(driver), func(h *host) bool { return h.blank() || slices.Contains(h.Drivers, driver) })
	}
	for _, provider := range providers {
		attribute := "plugins.secrets." + provider + ".version"
		d.require(NoMatch, "secret provider "+strconv.Quote(provider), func(h *host) bool {
			_, has := h.LookUpAttribute(attribute)
			return has
		})
	}
}

// requireSlots adds what a node hands out by the piece.
func (d *demand) requireSlots() {
	if d.cores > 0 {
		d.requireOf(Cores, NoRoom, words.Plural(d.cores, "free core"), func(h *host) bool {
			return d.gap(h, h.free).CPU >= 0 && len(h.freeCores()) >= d.cores
		})
	}
	d.require(NoRoom, "a place under node_max_allocs", func(h *host) bool { return h.maxAllocs == 0 || len(h.allocs) < h.maxAllocs })
}

func (d *demand) coreSpeed(h *host) nomad.Resources {
	if d.cores == 0 {
		return nomad.Resources{} // A search calls this for every host, so it spares a look at the node.
	}
	return nomad.Resources{CPU: d.cores * h.CoreMHz}
}

// gap returns what is left of free on a host once the cores are reserved.
func (d *demand) gap(h *host, free nomad.Resources) nomad.Resources {
	return free.Minus(d.coreSpeed(h))
}

// rules turn what a task group asks for into tests of a host. No placement changes them.
type rules struct {
	work    *nomad.Work
	catalog catalog
}
