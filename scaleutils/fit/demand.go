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

// demand is what the allocations of one task group ask of a node.
type demand struct {
	job   *nomad.Job
	group *nomad.TaskGroup
	// asks leaves out the MHz of reserved cores, which depend on the node.
	asks nomad.Resources
	// cores is how many cores the tasks reserve.
	cores   int
	devices []deviceRequest

	// rules are the tests that a host fails for good once it has failed them, because hosts only fill up.
	rules []rule
	// index is shared by all demands that have the same rules.
	index *index
	// separation are the rules that keep the job's allocations away from each other.
	separation []rule
	// tallies count the allocations for each distinct_property constraint.
	tallies []*tally
	// distinctHosts is true if the job or the group has that constraint.
	distinctHosts bool
	// unmovable is set when no node at all can be counted on.
	unmovable *Obstacle
}

// demandID is the key of a demand.
type demandID struct {
	group nomad.TaskGroupID
	job   *nomad.Job
	// allocIndex is an index such as "[3]" if the group has a per_alloc volume, and is "" otherwise.
	allocIndex string
}

// rule is one test of a host.
type rule struct {
	kind ObstacleKind
	// needs completes the sentence "the job needs ...".
	needs string
	// crowded is set for a rule of separation. It words the obstacle, given a phrase such as "every other node".
	crowded func(nodes string) string
	// key is equal for rules that admit the same hosts. If it is empty, needs is the key.
	key    string
	admits func(*host) bool
	// reads are the properties of a node that the rule tests. Nil stands for Setup.
	reads []string
	// usesAllocs is true for a NoMatch rule that looks at the host's allocations.
	usesAllocs bool
	// among, if set, lists the only targets that can pass.
	among func() []*host
}

// demandOf returns what an allocation would ask of its next node, or nil if its job or task group is gone.
func (r *Room) demandOf(a *nomad.Alloc) *demand { return r.demandOfJob(r.work.JobAfterMove(a), a) }

// demandOfJob is demandOf for a given version of the job.
func (r *Room) demandOfJob(job *nomad.Job, a *nomad.Alloc) *demand {
	group := job.Group(a.Group.Name)
	if group == nil {
		return nil
	}
	id := demandID{group: a.Group, job: job}
	if slices.ContainsFunc(group.Volumes, func(v nomad.VolumeRequest) bool { return v.PerAlloc }) {
		id.allocIndex = a.Index()
	}
	if r.demands[id] == nil {
		r.demands[id] = r.newDemand(id, group)
	}
	return r.demands[id]
}

func (r *Room) newDemand(id demandID, group *nomad.TaskGroup) *demand {
	d := &demand{job: id.job, group: group}
	var peak nomad.Peak
	for _, task := range group.Tasks {
		peak.Add(task.Phase, task.CPU, task.MemoryMB, false)
		d.cores += task.Cores
		if task.NUMA {
			d.markUnmovable(Unjudged, "needs cores on one NUMA node, which is not checked")
		}
	}
	d.asks = peak.Total(group.DiskMB)

	r.requirePlace(d)
	d.requireSoftware()
	r.requireConstraints(d, d.job.Constraints, nomad.TaskGroupID{Job: id.group.Job})
	r.requireConstraints(d, group.Constraints, id.group)
	r.requireDevices(d)
	r.requireVolumes(d, id)
	d.requirePorts()
	d.requireSlots()

	// Rules about what a node is come before rules about how full it is. The last rule that
	// turns any node down then names the real obstacle.
	order := []ObstacleKind{NoMatch, Unjudged, NoRoom}
	slices.SortStableFunc(d.rules, func(a, b rule) int {
		return slices.Index(order, a.kind) - slices.Index(order, b.kind)
	})
	d.index = indexFor(r, d.rules)
	return d
}

// require adds a rule that tests the node's Setup.
func (d *demand) require(kind ObstacleKind, needs string, admits func(*host) bool) {
	d.requireOf(Setup, kind, needs, admits)
}

// requireOf adds a rule that tests one property of the node.
func (d *demand) requireOf(property string, kind ObstacleKind, needs string, admits func(*host) bool) {
	d.rules = append(d.rules, rule{kind: kind, needs: needs, admits: admits, reads: []string{property}})
}

// markUnmovable records that the work cannot be counted on to move at all. The first reason stands.
func (d *demand) markUnmovable(kind ObstacleKind, why string) {
	if d.unmovable == nil {
		d.unmovable = d.obstacle(kind, why)
	}
}

// obstacle returns a sentence whose subject is the job. It names the task group too if the job has several.
func (d *demand) obstacle(kind ObstacleKind, predicate string) *Obstacle {
	name := d.job.ID.String()
	if len(d.job.Groups) > 1 {
		name += "." + d.group.Name
	}
	if strings.ContainsFunc(name, func(c rune) bool { return !unicode.IsPrint(c) }) {
		name = strconv.Quote(name)
	}
	return &Obstacle{Kind: kind, Detail: name + " " + predicate}
}

// requirePlace adds the job's node pool and datacenters.
func (r *ruleBuilder) requirePlace(d *demand) {
	pool := d.job.NodePool
	if pool != api.NodePoolAll {
		d.rules = append(d.rules, rule{
			kind:   NoMatch,
			needs:  "node pool " + strconv.Quote(pool),
			reads:  []string{NodePool},
			admits: func(h *host) bool { return h.Pool == pool },
			among:  func() []*host { return r.catalog.withValue(NodePool, pool) },
		})
	}
	d.requireOf(Datacenter, NoMatch, fmt.Sprintf("a datacenter in %q", d.job.Datacenters), func(h *host) bool {
		return slices.ContainsFunc(d.job.Datacenters, func(pattern string) bool {
			return glob.Glob(pattern, h.Datacenter)
		})
	})
}

// requireSoftware adds the task drivers and the secret providers.
func (d *demand) requireSoftware() {
	var drivers, providers []string
	for _, task := range d.group.Tasks {
		drivers = append(drivers, task.Driver)
		providers = append(providers, task.SecretProviders...)
	}
	slices.Sort(drivers)
	for _, driver := range slices.Compact(drivers) {
		d.requireOf(Drivers, NoMatch, "a healthy driver "+strconv.Quote(driver), func(h *host) bool {
			return h.blank() || slices.Contains(h.Drivers, driver)
		})
	}
	for _, provider := range providers {
		attribute := "plugins.secrets." + provider + ".version"
		d.require(NoMatch, "secret provider "+strconv.Quote(provider), func(h *host) bool {
			_, has := h.LookUpAttribute(attribute)
			return has
		})
	}
}

// requireSlots adds the reserved cores, and a place under the node's limit of allocations.
func (d *demand) requireSlots() {
	if d.cores > 0 {
		d.requireOf(Cores, NoRoom, words.Plural(d.cores, "free core"), func(h *host) bool {
			return d.gap(h, h.free).CPU >= 0 && len(h.freeCores()) >= d.cores
		})
	}
	d.require(NoRoom, "a place under node_max_allocs", func(h *host) bool {
		return h.maxAllocs == 0 || len(h.allocs) < h.maxAllocs
	})
}

// coreSpeed returns the MHz that the reserved cores take on a host.
func (d *demand) coreSpeed(h *host) nomad.Resources {
	if d.cores == 0 {
		// A search calls this for every host, and reading the node would miss the CPU's cache.
		return nomad.Resources{}
	}
	return nomad.Resources{CPU: d.cores * h.CoreMHz}
}

// gap returns what is left of the free resources once the demand's cores are reserved on the host.
func (d *demand) gap(h *host, free nomad.Resources) nomad.Resources {
	return free.Minus(d.coreSpeed(h))
}

// ruleBuilder turns what a task group asks for into tests of a host. No placement changes its fields.
type ruleBuilder struct {
	work    *nomad.Work
	catalog catalog
}
