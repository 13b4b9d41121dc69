package nomad

// CSIVolume is a volume of a storage plugin.
type CSIVolume struct {
	Namespace, ID string
	Plugin        string
	Schedulable   bool
	// NoNodePlugin is true while its plugin is healthy on no node, which alone makes it unschedulable.
	NoNodePlugin bool
	// AccessMode is that of the present claims, such as "single-node-writer".
	AccessMode string
	// Topologies are where the volume can be reached; none means anywhere.
	Topologies []Topology
	// Readers and Writers are the allocations whose claims are not released.
	Readers, Writers []string
}

// DynamicVolume is a host volume that was created through Nomad's API.
type DynamicVolume struct {
	Namespace, ID string
	Ready         bool
	Modes         []VolumeMode
}

// VolumeMode is a way to use a volume.
type VolumeMode struct{ Access, Attachment string }
