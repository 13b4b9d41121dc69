package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/scaleutils/nomad"
)

type volumeID struct{ Namespace, ID string }

type volumeRevision struct {
	Namespace string
	revision
}

// readVolumes fills in the volumes that work uses. A cluster that uses none
// costs no request.
func (f *fetcher) readVolumes(ctx context.Context, r *reading, own map[string]*ownGroup) {
	users := csiUsers(r, own)
	ids := slices.SortedFunc(maps.Keys(users), func(a, b volumeID) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.ID, b.ID))
	})
	// Each CSI volume is read afresh, because nothing else shows its claims.
	volumes := f.csi.get(ctx, ids, newSource(f.fetchSlots, never, f.readCSIVolume))
	for i, got := range volumes {
		if got.err != nil {
			for _, job := range users[ids[i]] {
				r.work.Unread[job] = got.err.Error()
			}
		} else if got.value != nil {
			r.work.CSIVolumes = append(r.work.CSIVolumes, got.value)
		}
	}
	if !r.whole() {
		return
	}
	f.csi.keep(ids)
	f.readDynamicVolumes(ctx, r)
}

// csiUsers maps the CSI volumes that allocations hold, or will ask for, to the jobs that use them.
// A reading of only some nodes needs only the volumes of their finished allocations, which may still hold claims.
func csiUsers(r *reading, own map[string]*ownGroup) map[volumeID][]nomad.JobID {
	users := map[volumeID][]nomad.JobID{}
	add := func(job nomad.JobID, requests []nomad.VolumeRequest, index string) {
		for _, request := range requests {
			if request.CSI {
				id := volumeID{job.Namespace, request.SourceFor(index)}
				users[id] = append(users[id], job)
			}
		}
	}
	for _, a := range r.work.Allocs {
		next := r.work.JobAfterMove(a).Group(a.Group.Name)
		if next != nil && r.whole() {
			add(a.Group.Job, next.Volumes, a.Index())
		}
		startedFrom := own[a.ID]
		if startedFrom != nil && a.Finished() {
			add(a.Group.Job, startedFrom.volumes, a.Index())
		}
	}
	if !r.whole() {
		return users
	}
	for _, q := range r.work.Queued {
		group := lo.FromPtr(r.work.Group(q.Group)) // Its job may be unread.
		for i := range group.Count {
			add(q.Group.Job, group.Volumes, fmt.Sprintf("[%d]", i))
		}
	}
	return users
}

func (c *connection) readCSIVolume(ctx context.Context, id volumeID) (*nomad.CSIVolume, error) {
	q := api.QueryOptions{Namespace: id.Namespace}
	wire, _, err := get[wireCSIVolume](ctx, c, "/v1/volume/csi/"+url.PathEscape(id.ID), q)
	if nomad.NotFound(err) {
		return nil, nil
	}
	return wire.volume(id), err
}

// readDynamicVolumes fills in the dynamic host volumes that the token may read. Work that needs a volume
// which is missing from them cannot be judged, and so keeps its node.
func (f *fetcher) readDynamicVolumes(ctx context.Context, r *reading) {
	names := dynamicVolumeNames(r.nodes)
	if len(names) == 0 {
		return
	}
	revisions, _, err := get[[]volumeRevision](ctx, f.connection, "/v1/volumes", api.QueryOptions{
		Namespace: api.AllNamespacesNamespace,
		Params:    map[string]string{"type": "host"},
	})
	if err != nil && !nomad.Forbidden(err) {
		for id, job := range r.work.Jobs {
			if asksForAny(job, names) {
				r.work.Unread[id] = err.Error()
			}
		}
		return
	}
	f.dynamic.keep(revisions)
	for _, got := range f.dynamic.get(ctx, revisions, newSource(f.fetchSlots, always, f.readDynamicVolume)) {
		if got.err == nil {
			r.work.DynamicVolumes = append(r.work.DynamicVolumes, got.value)
		}
	}
}

func dynamicVolumeNames(nodes []*nomad.Node) map[string]bool {
	names := map[string]bool{}
	for _, n := range nodes {
		for _, v := range n.HostVolumes {
			if v.Dynamic() {
				names[v.Name] = true
			}
		}
	}
	return names
}

// asksForAny reports whether a job asks for a host volume with one of the names, as it is or for each allocation.
func asksForAny(job *nomad.Job, names map[string]bool) bool {
	return slices.ContainsFunc(job.Groups, func(group *nomad.TaskGroup) bool {
		return slices.ContainsFunc(group.Volumes, func(request nomad.VolumeRequest) bool {
			return !request.CSI && (names[request.Source] || request.PerAlloc)
		})
	})
}

func (c *connection) readDynamicVolume(ctx context.Context, r volumeRevision) (*nomad.DynamicVolume, error) {
	q := api.QueryOptions{Namespace: r.Namespace}
	wire, _, err := get[wireDynamicVolume](ctx, c, "/v1/volume/host/"+url.PathEscape(r.ID), q)
	if nomad.NotFound(err) {
		err = nil // The volume was deleted after it was listed, and counts as not ready.
	}
	return wire.volume(volumeID{r.Namespace, r.ID}), err
}
