package fit

import (
	"cmp"
	"slices"
	"sync"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// catalog holds look-up tables over the input. Most clusters need few of them,
// so each is built when it is first used.
type catalog struct {
	// targets are the hosts that took work when the room was built.
	targets []*host
	// byValue lists the targets by a constraint's left side, then by its value.
	byValue map[string]map[string][]*host
	// matchers caches the parsed patterns of constraints.
	matchers map[matcherID]matcher

	// byVolume lists the targets by the names of their host volumes.
	byVolume func() map[string][]*host
	// allocsOf lists each job's wanted allocations.
	allocsOf func() map[nomad.JobID][]*nomad.Alloc
	// systemJobs are sorted by ID.
	systemJobs func() []*nomad.Job
	// allocs, csiVolumes and dynamicVolumes are keyed by ID.
	allocs         func() map[string]*nomad.Alloc
	csiVolumes     func() map[volumeID]*nomad.CSIVolume
	dynamicVolumes func() map[string]*nomad.DynamicVolume
}

type volumeID struct{ namespace, id string }

func newCatalog(work *nomad.Work, targets []*host) catalog {
	return catalog{
		targets:  targets,
		byValue:  map[string]map[string][]*host{},
		matchers: map[matcherID]matcher{},
		byVolume: sync.OnceValue(func() map[string][]*host {
			hosts := map[string][]*host{}
			for _, h := range targets {
				for _, v := range h.HostVolumes {
					hosts[v.Name] = append(hosts[v.Name], h)
				}
			}
			return hosts
		}),
		allocsOf: sync.OnceValue(func() map[nomad.JobID][]*nomad.Alloc {
			allocs := make(map[nomad.JobID][]*nomad.Alloc, len(work.Jobs))
			for _, a := range work.Allocs {
				if a.Wanted() {
					allocs[a.Group.Job] = append(allocs[a.Group.Job], a)
				}
			}
			return allocs
		}),
		systemJobs: sync.OnceValue(func() []*nomad.Job {
			jobs := lo.Filter(lo.Values(work.Jobs), func(j *nomad.Job, _ int) bool { return j.Type == nomad.System })
			slices.SortFunc(jobs, func(a, b *nomad.Job) int { return cmp.Compare(a.ID.String(), b.ID.String()) })
			return jobs
		}),
		allocs: lazyTable(work.Allocs, func(a *nomad.Alloc) string { return a.ID }),
		csiVolumes: lazyTable(work.CSIVolumes, func(v *nomad.CSIVolume) volumeID {
			return volumeID{v.Namespace, v.ID}
		}),
		dynamicVolumes: lazyTable(work.DynamicVolumes, func(v *nomad.DynamicVolume) string { return v.ID }),
	}
}

// lazyTable returns a func that maps the items by key on its first call.
func lazyTable[K comparable, V any](items []V, key func(V) K) func() map[K]V {
	return sync.OnceValue(func() map[K]V { return lo.KeyBy(items, key) })
}

// withValue returns the targets on which a property has the value.
func (c *catalog) withValue(property, value string) []*host {
	if c.byValue[property] == nil {
		hosts := map[string][]*host{}
		for _, h := range c.targets {
			actual := h.resolve(property)
			if actual.set {
				hosts[actual.text] = append(hosts[actual.text], h)
			}
		}
		c.byValue[property] = hosts
	}
	return c.byValue[property][value]
}
