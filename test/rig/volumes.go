package rig

import (
	"github.com/hashicorp/nomad/api"

	"aws-ec2/test/fakeec2"
)

// volumePlugin is the ID of the CSI plugin that played clients run.
const volumePlugin = "ebs"

// ServeVolumes gives a played client a healthy CSI plugin that reaches the volumes of its zone. It is for
// [WorldOptions.Node].
func ServeVolumes(instance fakeec2.Instance, node *NodeSpec) {
	earlier := node.Edit
	node.Edit = func(body Body) {
		if earlier != nil {
			earlier(body)
		}
		body.At("CSINodePlugins")[volumePlugin] = Body{
			"PluginID": volumePlugin,
			"Healthy":  true,
			"NodeInfo": Body{
				"ID":                 instance.ID,
				"MaxVolumes":         25,
				"AccessibleTopology": Body{"Segments": Body{"zone": instance.Zone}},
			},
		}
	}
}

// VolumePlugin returns the system job that would run the CSI plugin of [ServeVolumes].
func VolumePlugin() *api.Job {
	job := System("ebs-node", 50, 50)
	job.TaskGroups[0].Tasks[0].CSIPluginConfig = &api.TaskCSIPluginConfig{
		ID:       volumePlugin,
		Type:     api.CSIPluginTypeNode,
		MountDir: "/csi",
	}
	return job
}

// RegisterVolume registers a CSI volume for one writer in a zone.
func (n *Nomad) RegisterVolume(id, zone string) {
	n.t.Helper()
	volume := &api.CSIVolume{
		ID:         id,
		Name:       id,
		ExternalID: id,
		PluginID:   volumePlugin,
		RequestedCapabilities: []*api.CSIVolumeCapability{
			{AccessMode: "single-node-writer", AttachmentMode: "file-system"},
		},
		RequestedTopologies: &api.CSITopologyRequest{
			Required: []*api.CSITopology{{Segments: map[string]string{"zone": zone}}},
		},
	}
	request := api.CSIVolumeRegisterRequest{Volumes: []*api.CSIVolume{volume}}
	_, err := n.API.Raw().Write("/v1/volume/csi/volume", request, nil, nil)
	must(n.t, err, "register a volume")
}

// ZoneOf returns the zone of an allocation's node.
func (n *Nomad) ZoneOf(a *api.AllocationListStub) string {
	n.t.Helper()
	node, _, err := n.API.Nodes().Info(a.NodeID, nil)
	must(n.t, err, "read a node")
	return node.Attributes[AttrZone]
}
