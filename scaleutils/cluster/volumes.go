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
	ids := slices.SortedFunc(maps.Keys(users), func(a, b volumeID) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.ID, b.ID)) })
	// Each is read afresh, as only that shows its claims.
	for i, got := range f.csi.get(ctx, ids, source[volumeID, *nomad.CSIVolume]{f.fetches, never[volumeID, *nomad.CSIVolume], f.readCSIVolume}) {
		if got.err != nil {
			for _, job := range users[ids[i]] {
				r.work.Unread[job] = got.err.Error()
			}
		} else if got.value != nil {
			r.work.CSIVolumes = append(r.work.CSIVolumes, got.value)
		}
	}
	hasDynamic := func(n *nomad.Node) bool {
		return slices.ContainsFunc(n.HostVolumes, nomad.HostVolume.Dynamic)
	}
	if r.whole() {
		if f.csi.keep(ids); slices.ContainsFunc(r.nodes, hasDynamic) {
			r.work.DynamicVolumes = f.dynamicVolumes(ctx)
		}
	}
}

// csiUsers maps the CSI volumes that allocations hold, or will ask for, to the jobs that use
// them. A removal needs only those that its own allocations have yet to release.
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
		if group := r.work.JobAfterMove(a).Group(a.Group.Name); group != nil && r.whole() {
			add(a.Group.Job, group.Volumes, a.Index())
		}
		if group := own[a.ID]; group != nil && a.Finished() {
			add(a.Group.Job, group.volumes, a.Index())
		}
	}
	for _, q := range lo.Ternary(r.whole(), r.work.Queued, nil) {
		group := lo.FromPtr(r.work.Group(q.Group)) // Its job may be unread.
		for i := range group.Count {
			add(q.Group.Job, group.Volumes, fmt.Sprintf("[%d]", i))
		}
	}
	return users
}

func (c *connection) readCSIVolume(ctx context.Context, id volumeID) (*nomad.CSIVolume, error) {
	wire, _, err := get[wireCSIVolume](ctx, c, "/v1/volume/csi/"+url.PathEscape(id.ID), api.QueryOptions{Namespace: id.Namespace})
	if nomad.NotFound(err) {
		return nil, nil
	}
	return wire.volume(id), err
}

// dynamicVolumes returns those that can be read. Work that needs any other cannot be
// judged, and so keeps its node.
func (f *fetcher) dynamicVolumes(ctx context.Context) []*nomad.DynamicVolume {
	revisions, _, _ := get[[]volumeRevision](ctx, f.connection, "/v1/volumes", api.QueryOptions{
		Namespace: api.AllNamespacesNamespace,
		Params:    map[string]string{"type": "host"},
	})
	f.dynamic.keep(revisions)
	from := source[volumeRevision, *nomad.DynamicVolume]{f.fetches, always[volumeRevision, *nomad.DynamicVolume], f.readDynamicVolume}
	return lo.FilterMap(f.dynamic.get(ctx, revisions, from), func(got fetched[*nomad.DynamicVolume], _ int) (*nomad.DynamicVolume, bool) {
		return got.value, got.err == nil
	})
}

func (c *connection) readDynamicVolume(ctx context.Context, r volumeRevision) (*nomad.DynamicVolume, error) {
	wire, _, err := get[wireDynamicVolume](ctx, c, "/v1/volume/host/"+url.PathEscape(r.ID), api.QueryOptions{Namespace: r.Namespace})
	if nomad.NotFound(err) {
		err = nil
	}
	return wire.volume(volumeID{r.Namespace, r.ID}), err
}
