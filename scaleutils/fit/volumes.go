package fit

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

// requireVolumes adds the task group's host volumes and CSI volumes.
func (r *ruleBuilder) requireVolumes(d *demand, id demandID) {
	for _, request := range d.group.Volumes {
		request.Source = request.SourceFor(id.allocIndex)
		switch {
		case request.CSI:
			r.requireCSIVolume(d, request)
		case request.Sticky:
			d.markUnmovable(NoMatch, fmt.Sprintf("is bound to its node by sticky volume %q", request.Source))
		default:
			r.requireHostVolume(d, request)
		}
	}
}

// mounts returns the CSI volumes, or else the host volumes, that the allocations on a host have asked for.
func (r *ruleBuilder) mounts(h *host, csi bool) (mounts []mount) {
	for _, a := range h.allocs {
		group := r.work.Group(a.Group)
		if group == nil {
			continue
		}
		for _, request := range group.Volumes {
			if request.CSI == csi {
				id := volumeID{a.Group.Job.Namespace, request.SourceFor(a.Index())}
				mounts = append(mounts, mount{id, request.ReadOnly})
			}
		}
	}
	return mounts
}

// mount is one allocation's use of a volume.
type mount struct {
	volumeID
	readOnly bool
}

func (h *host) volume(name string) (nomad.HostVolume, bool) {
	return lo.Find(h.HostVolumes, func(v nomad.HostVolume) bool { return v.Name == name })
}

func (r *ruleBuilder) requireHostVolume(d *demand, request nomad.VolumeRequest) {
	namespace := d.job.ID.Namespace
	name := "host volume " + strconv.Quote(request.Source)
	suits := rule{
		kind:  NoMatch,
		needs: name,
		key:   fmt.Sprintf("%q %#v", namespace, request),
		among: func() []*host { return r.catalog.byVolume()[request.Source] },
		admits: func(h *host) bool {
			v, has := h.volume(request.Source)
			dynamic := r.catalog.dynamicVolumes()[v.ID]
			if dynamic != nil {
				return dynamic.Ready &&
					dynamic.Namespace == namespace &&
					slices.Contains(dynamic.Modes, modeOf(request))
			}
			return has && (request.ReadOnly || !v.ReadOnly)
		},
	}
	if !request.ReadOnly {
		suits.needs = "writable " + name
	}
	d.rules = append(d.rules, suits)
	d.require(Unjudged, "a dynamic "+name+" that the token can read (host-volume-read)", func(h *host) bool {
		v, _ := h.volume(request.Source)
		return !v.Dynamic() || r.catalog.dynamicVolumes()[v.ID] != nil
	})
	if request.Mode.Access == "single-node-single-writer" {
		d.require(NoRoom, name+" free of other writers", func(h *host) bool {
			v, _ := h.volume(request.Source)
			writer := mount{volumeID: volumeID{namespace, request.Source}, readOnly: false}
			return !v.Dynamic() || !slices.Contains(r.mounts(h, false), writer)
		})
	}
}

// modeOf fills in the modes that a job leaves out, as Nomad does.
func modeOf(request nomad.VolumeRequest) nomad.VolumeMode {
	access := "single-node-writer"
	if request.ReadOnly {
		access = "single-node-reader-only"
	}
	return nomad.VolumeMode{
		Access:     cmp.Or(request.Mode.Access, access),
		Attachment: cmp.Or(request.Mode.Attachment, "file-system"),
	}
}

func (r *ruleBuilder) requireCSIVolume(d *demand, request nomad.VolumeRequest) {
	name := "CSI volume " + strconv.Quote(request.Source)
	v := r.catalog.csiVolumes()[volumeID{d.job.ID.Namespace, request.Source}]
	switch {
	case v == nil:
		d.markUnmovable(Unjudged, "needs "+name+", which was not found")
		return
	case !v.Schedulable && !v.NoNodePlugin:
		d.markUnmovable(NoMatch, "needs "+name+", which is not schedulable")
	case !request.ReadOnly && !r.mayWrite(d.job.ID, v):
		d.markUnmovable(NoMatch, fmt.Sprintf("needs to write to %s, which other work holds as %q", name, v.AccessMode))
	}
	plugin := "a healthy CSI plugin " + strconv.Quote(v.Plugin)
	d.requireOf(Drivers, NoMatch, plugin, func(h *host) bool {
		return h.plugin(v.Plugin).Healthy || r.willServe(h, v)
	})
	if len(v.Topologies) > 0 {
		topologies := strings.ReplaceAll(fmt.Sprintf("%q", v.Topologies), "map", "")
		d.rules = append(d.rules, rule{
			kind:   NoMatch,
			needs:  fmt.Sprintf("%s in reach of %s (%s)", plugin, name, topologies),
			key:    fmt.Sprintf("%q in %q", v.Plugin, v.Topologies),
			reads:  []string{Zone},
			admits: func(h *host) bool { return slices.ContainsFunc(v.Topologies, h.reaches(v.Plugin)) },
		})
	}
	d.require(NoRoom, plugin+" that is below its limit of volumes", func(h *host) bool {
		return r.canMount(h, v.Plugin)
	})
}

// willServe reports whether a new node is expected to run a volume's plugin, which it is if one of
// its allocations provides the plugin.
func (r *ruleBuilder) willServe(h *host, v *nomad.CSIVolume) bool {
	if h.shape == nil {
		return false
	}
	// A plugin that runs on no node may have a job that the pool cannot see, so the new node gets a try.
	if h.shape.AnyPlugin && v.NoNodePlugin {
		return true
	}
	return slices.ContainsFunc(h.allocs, func(a *nomad.Alloc) bool {
		group := r.work.Group(a.Group)
		return group != nil && slices.Contains(group.NodePlugins, v.Plugin)
	})
}

// mayWrite reports whether a writer of the job could claim the volume.
func (r *ruleBuilder) mayWrite(job nomad.JobID, v *nomad.CSIVolume) bool {
	switch v.AccessMode {
	case "single-node-reader-only", "multi-node-reader-only":
		return false
	case "single-node-writer", "multi-node-single-writer":
		return !slices.ContainsFunc(v.Writers, func(id string) bool {
			writer := r.catalog.allocs()[id]
			return writer != nil && writer.Group.Job != job
		})
	}
	return true
}

// plugin returns one of the host's CSI plugins. If the host lacks it, the result is zero, and so not healthy.
func (h *host) plugin(id string) nomad.CSIPlugin {
	plugin, _ := lo.Find(h.CSIPlugins, func(p nomad.CSIPlugin) bool { return p.ID == id })
	return plugin
}

// reaches returns a test of whether the host's plugin lies in a topology.
func (h *host) reaches(plugin string) func(nomad.Topology) bool {
	has := h.plugin(plugin).Topology
	if h.shape != nil && len(has) == 0 {
		return h.liesIn
	}
	return func(want nomad.Topology) bool {
		for segment, place := range want {
			if has[segment] != place {
				return false
			}
		}
		// Before Nomad 1.9.4, the node must not have any further segments.
		return len(want) == len(has) || h.RunsAtLeast("1.9.4")
	}
}

var zoneName = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]+)+-\d+(-[a-z]+-\d+)?[a-z]$`)

// liesIn reports whether a new node lies in a topology. The node's plugin has not reported a topology yet,
// so only the segments that name a zone are compared.
func (h *host) liesIn(topology nomad.Topology) bool {
	for segment, place := range topology {
		namesZone := zoneName.MatchString(place) || path.Base(segment) == "zone"
		if namesZone && place != h.Attribute(nomad.AttrZone) {
			return false
		}
	}
	return true
}

// canMount reports whether the host is below a CSI plugin's limit of volumes.
func (r *ruleBuilder) canMount(h *host, plugin string) bool {
	mounted := map[volumeID]bool{}
	for _, m := range r.mounts(h, true) {
		v := r.catalog.csiVolumes()[m.volumeID]
		if v != nil && v.Plugin == plugin {
			mounted[m.volumeID] = true
		}
	}
	most := h.plugin(plugin).MaxVolumes
	return most == 0 || int64(len(mounted)) < most
}
