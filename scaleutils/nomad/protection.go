package nomad

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// ProtectionKind is what sort of thing keeps a node.
type ProtectionKind int8

// The kinds, in the order in which Sorted lists them.
const (
	// ByNodeMeta is scale_in_protected in the node's meta.
	ByNodeMeta ProtectionKind = iota
	// ByDynamicVolume is a dynamic host volume, in use or not.
	ByDynamicVolume
	// ByStaticVolume is a static host volume that a service has mounted for writing. It also
	// stands for a folder of the host, or a local Docker volume, that a service's container can write to.
	ByStaticVolume
	// ByJobMeta is scale_in_protected in the meta of a job or a task group.
	ByJobMeta
)

// Protection is one thing that keeps a node. Volume or Job is empty if the kind has none,
// or if the stored text had no room to name it.
type Protection struct {
	Kind   ProtectionKind
	Volume string
	Job    JobID
}

// IsData reports whether something would be lost with the node for good.
func (p Protection) IsData() bool { return p.Kind == ByDynamicVolume || p.Kind == ByStaticVolume }

// unnamed counts the names that the protection lacks.
func (p Protection) unnamed() int { return lo.Count([]string{p.Volume, p.Job.Name}, "") }

// Protections are all the things that keep one node. Nomad forgets ended allocations within hours,
// and a node that is down within a day, so the plugin stores the protections as text.
type Protections []Protection

// ProtectedByMeta is the key of the node's meta that holds the protections of a member of an Auto Scaling
// group, which the plugin cannot tag. The prefix "unique." keeps the key out of the node's computed class.
const ProtectedByMeta = "unique.nomad_autoscaler.protected_by"

// The words of the stored text. Released plugins have written them, so they never change.
// Colons and spaces are safe separators: no namespace holds a colon, and no job's ID holds a space.
const (
	wordNodeMeta      = "node-meta"
	wordDynamicVolume = "host-volume"
	wordStaticVolume  = "static-volume"
	wordJobMeta       = "job-meta"

	// maxProtectionText is the longest value of an EC2 tag.
	maxProtectionText = 256
)

// Sorted returns the protections in a fixed order, and each of them once.
func (all Protections) Sorted() Protections {
	if len(all) == 0 {
		return nil
	}
	return slices.Compact(slices.SortedFunc(slices.Values(all), func(a, b Protection) int {
		return cmp.Or(
			cmp.Compare(a.Kind, b.Kind),
			// Text drops names from the end, so protections without a name come last.
			cmp.Compare(a.unnamed(), b.unnamed()),
			cmp.Compare(a.Volume, b.Volume),
			cmp.Compare(a.Job.Namespace, b.Job.Namespace),
			cmp.Compare(a.Job.Name, b.Job.Name),
		)
	}))
}

// Text returns the protections as they are stored. If they do not fit in a tag, the last ones lose
// the names of their jobs, and then the names of their volumes. No kind is left out, so the node stays protected.
func (all Protections) Text() string {
	all = all.Sorted()
	for _, forget := range []func(*Protection){forgetJob, forgetVolume} {
		for i := len(all) - 1; i >= 0 && len(all.entries()) > maxProtectionText; i-- {
			forget(&all[i])
		}
		all = all.Sorted()
	}
	return all.entries()
}

func forgetJob(p *Protection)    { p.Job = JobID{} }
func forgetVolume(p *Protection) { p.Volume = "" }

// entries joins the protections' entries, without repeats.
func (all Protections) entries() string {
	entries := lo.Map(all, func(p Protection, _ int) string { return p.entry() })
	return strings.Join(lo.Uniq(entries), " ")
}

// entry returns the stored form of one protection, such as "static-volume:data:default/db".
func (p Protection) entry() string {
	volume := url.QueryEscape(p.Volume)
	job := p.Job.Namespace + "/" + p.Job.Name
	switch {
	case p.Kind == ByNodeMeta:
		return wordNodeMeta
	case p.Kind == ByDynamicVolume && p.Volume == "":
		return wordDynamicVolume
	case p.Kind == ByDynamicVolume:
		return wordDynamicVolume + ":" + volume
	case p.Kind == ByStaticVolume && p.Volume == "":
		return wordStaticVolume
	case p.Kind == ByStaticVolume && p.Job == JobID{}:
		return wordStaticVolume + ":" + volume
	case p.Kind == ByStaticVolume:
		return wordStaticVolume + ":" + volume + ":" + job
	case p.Job == JobID{}:
		return wordJobMeta
	}
	return job
}

// ParseProtections reads stored text. An entry that it does not know still protects the node.
func ParseProtections(text string) Protections {
	var all Protections
	for entry := range strings.SplitSeq(text, " ") {
		if entry != "" {
			all = append(all, parseProtection(entry))
		}
	}
	return all
}

func parseProtection(entry string) Protection {
	word, rest, _ := strings.Cut(entry, ":")
	escaped, job, _ := strings.Cut(rest, ":")
	volume, _ := url.QueryUnescape(escaped)
	switch word {
	case wordNodeMeta:
		return Protection{Kind: ByNodeMeta}
	case wordDynamicVolume:
		return Protection{Kind: ByDynamicVolume, Volume: volume}
	case wordStaticVolume:
		return Protection{Kind: ByStaticVolume, Volume: volume, Job: parseJob(job)}
	}
	return Protection{Kind: ByJobMeta, Job: parseJob(entry)}
}

func parseJob(text string) JobID {
	namespace, name, found := strings.Cut(text, "/")
	if !found {
		return JobID{}
	}
	return JobID{Namespace: namespace, Name: name}
}

// Protectors are the allocations whose own job may keep their node.
type Protectors struct {
	// OnNode holds the allocations by node ID. They have Protected, Writes or DiskAwaited, and no resources.
	// Those with Writes include the ended allocations that Nomad still has.
	OnNode map[string][]*Alloc
	// Unread holds, by node ID, why the job of one of the node's allocations could not be read.
	Unread map[string]string
}

// JobStanding is what has become of a job.
type JobStanding int8

// The standings. The zero one is for a job that could not be read.
const (
	JobUnread JobStanding = iota
	// JobGone is for a job that was purged or collected.
	JobGone
	// JobUnprotected is for a job that has stopped, has finished, or does not set ProtectedMeta.
	JobUnprotected
	JobProtected
)
