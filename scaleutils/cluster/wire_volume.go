package cluster

import (
	"maps"
	"slices"

	"aws-ec2/scaleutils/nomad"
)

type wireTopology struct{ Segments nomad.Topology }

type wireCSIVolume struct {
	PluginID     string
	Schedulable  bool
	NodesHealthy int
	AccessMode   string
	Topologies   []*wireTopology
	// An allocation stays in these until its volume is detached.
	ReadAllocs, WriteAllocs map[string]struct{}
}

func (w *wireCSIVolume) volume(id volumeID) *nomad.CSIVolume {
	volume := &nomad.CSIVolume{
		Namespace:    id.Namespace,
		ID:           id.ID,
		Plugin:       w.PluginID,
		Schedulable:  w.Schedulable,
		NoNodePlugin: w.NodesHealthy == 0,
		AccessMode:   w.AccessMode,
		Readers:      sortedKeys(w.ReadAllocs),
		Writers:      sortedKeys(w.WriteAllocs),
	}
	for _, t := range w.Topologies {
		if t != nil {
			volume.Topologies = append(volume.Topologies, t.Segments)
		}
	}
	return volume
}

type wireVolumeMode struct{ AccessMode, AttachmentMode string }

func (w wireVolumeMode) mode() nomad.VolumeMode {
	return nomad.VolumeMode{Access: w.AccessMode, Attachment: w.AttachmentMode}
}

type wireDynamicVolume struct {
	State                 string
	RequestedCapabilities []wireVolumeMode
}

func (w *wireDynamicVolume) volume(id volumeID) *nomad.DynamicVolume {
	volume := &nomad.DynamicVolume{Namespace: id.Namespace, ID: id.ID, Ready: w.State == "ready"}
	for _, c := range w.RequestedCapabilities {
		volume.Modes = append(volume.Modes, c.mode())
	}
	return volume
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
