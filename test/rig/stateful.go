package rig

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/nomad/api"
	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
)

// MetaDataPath is the node meta that says where a real client's data volume is. All clients share
// one machine, so they cannot mount their volumes at one path. The raw_exec driver mounts nothing.
const MetaDataPath = "unique.data_path"

// playedDataPath is where a played client says that its data volume is mounted.
const playedDataPath = "/srv/data"

// VolumeDir returns the folder that holds a data volume's contents. It outlives the volume's instances.
func (w *World) VolumeDir(volumeID string) string { return filepath.Join(w.volumesDir, volumeID) }

// attachedVolume returns the ID of the data volume that an instance can use, or "".
func attachedVolume(instance fakeec2.Instance) string {
	id, _ := lo.FindKeyBy(instance.Attachments, func(_ string, a fakeec2.Attachment) bool {
		return a.State == fakeec2.Attached
	})
	return id
}

// awaitsVolume reports whether the boot script would still be waiting for the instance's disk.
func (w *World) awaitsVolume(instance fakeec2.Instance) bool {
	return w.opts.Stateful && attachedVolume(instance) == ""
}

func (w *World) onAttach(instance fakeec2.Instance) {
	if w.opts.Stateful && instance.State == fakeec2.Running {
		w.onBoot(instance)
	}
}

// mountVolume has the node offer the instance's data volume under the ordinal in the instance's tag.
func (w *World) mountVolume(instance fakeec2.Instance, node *NodeSpec) error {
	volumeID := attachedVolume(instance)
	ordinal := instance.Tags[cloud.TagOrdinal]
	if volumeID == "" || ordinal == "" {
		return fmt.Errorf("the boot needs a data volume and an ordinal, and has %q and %q", volumeID, ordinal)
	}
	name := "data[" + ordinal + "]"
	if !w.opts.RealClients {
		node.HostVolumes = map[string]string{name: playedDataPath}
		return nil
	}
	path := w.VolumeDir(volumeID)
	node.HostVolumes = map[string]string{name: path}
	node.Meta = map[string]string{MetaDataPath: path}
	return os.MkdirAll(path, 0o700)
}

// PerAlloc has each allocation of a job ask for the data volume of its own index.
func PerAlloc(job *api.Job) *api.Job {
	job.TaskGroups[0].Volumes = map[string]*api.VolumeRequest{"data": {Type: "host", Source: "data", PerAlloc: true}}
	return job
}
