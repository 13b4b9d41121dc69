package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"aws-ec2/scaleutils/nomad"
)

type volumeID struct{ Namespace, ID string }

type volumeRevision struct {
	Namespace string
	revision
}

// readVolumes fills in the volumes that work uses. A cluster that uses none
// costs no request.
func (v *View) readVolumes(ctx context.Context, nodes []*nomad.Node, work *nomad.Work, leaving map[string]*ownGroup) (err error) {
	work.CSIVolumes, err = v.csiVolumes(ctx, csiVolumesOf(work, leaving))
	hasDynamic := func(n *nomad.Node) bool {
		return slices.ContainsFunc(n.HostVolumes, func(h nomad.HostVolume) bool { return h.ID != "" })
	}
	if err == nil && slices.ContainsFunc(nodes, hasDynamic) {
		work.DynamicVolumes, err = v.dynamicVolumes(ctx)
	}
	return err
}

// csiVolumesOf lists the CSI volumes that allocations hold or will ask for.
func csiVolumesOf(work *nomad.Work, leaving map[string]*ownGroup) []volumeID {
	var ids []volumeID
	add := func(job nomad.JobID, requests []nomad.VolumeRequest, index string) {
		for _, r := range requests {
			switch {
			case r.CSI && r.PerAlloc:
				ids = append(ids, volumeID{job.Namespace, r.Source + index})
			case r.CSI:
				ids = append(ids, volumeID{job.Namespace, r.Source})
			}
		}
	}
	for _, a := range work.Allocs {
		index := a.Name[max(0, strings.LastIndexByte(a.Name, '[')):]
		if group := work.JobAfterMove(a).Group(a.Group.Name); group != nil {
			add(a.Group.Job, group.Volumes, index)
		}
		if group := leaving[a.ID]; group != nil {
			add(a.Group.Job, group.volumes, index)
		}
	}
	for _, q := range work.Queued {
		group := work.Group(q.Group)
		for i := range group.Count {
			add(q.Group.Job, group.Volumes, fmt.Sprintf("[%d]", i))
		}
	}
	slices.SortFunc(ids, func(a, b volumeID) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.ID, b.ID)) })
	return slices.Compact(ids)
}

// csiVolumes reads each volume afresh, as only that shows its claims.
func (v *View) csiVolumes(ctx context.Context, ids []volumeID) ([]*nomad.CSIVolume, error) {
	volumes := make([]*nomad.CSIVolume, len(ids))
	reads := together(ctx)
	for i, id := range ids {
		reads.Go(func(ctx context.Context) error {
			wire, _, err := get[wireCSIVolume](ctx, v, "/v1/volume/csi/"+url.PathEscape(id.ID), api.QueryOptions{Namespace: id.Namespace})
			if notFound(err) {
				return nil
			}
			volumes[i] = wire.volume(id)
			return err
		})
	}
	err := reads.Wait()
	return slices.DeleteFunc(volumes, func(vol *nomad.CSIVolume) bool { return vol == nil }), err
}

// dynamicVolumes reads those that the token may see. Work that needs any other
// cannot be judged, and so keeps its node.
func (v *View) dynamicVolumes(ctx context.Context) ([]*nomad.DynamicVolume, error) {
	revisions, _, err := get[[]volumeRevision](ctx, v, "/v1/volumes", api.QueryOptions{
		Namespace: api.AllNamespacesNamespace,
		Params:    map[string]string{"type": "host"},
	})
	if err != nil && !forbidden(err) {
		return nil, err
	}
	return v.volumes.all(ctx, revisions, func(ctx context.Context, r volumeRevision) (*nomad.DynamicVolume, error) {
		wire, _, err := get[wireDynamicVolume](ctx, v, "/v1/volume/host/"+url.PathEscape(r.ID), api.QueryOptions{Namespace: r.Namespace})
		if notFound(err) {
			err = nil
		}
		return wire.volume(volumeID{r.Namespace, r.ID}), err
	})
}
