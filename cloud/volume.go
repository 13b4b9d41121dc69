package cloud

import (
	"time"
)

// VolumeState is where a data volume is in its life.
type VolumeState string

// The states in which a volume is listed.
const (
	VolumeCreating  VolumeState = "creating"
	VolumeAvailable VolumeState = "available"
	VolumeInUse     VolumeState = "in-use"
	VolumeFailed    VolumeState = "error"
)

// Volume is the disk of one ordinal of a stateful pool. It outlives its instances.
type Volume struct {
	ID, Zone string
	State    VolumeState
	Type     string
	SizeGiB  int
	Created  time.Time
	// Attachment is zero unless an instance has it, or is getting it or giving it up.
	Attachment Attachment
	Tags       Tags
}

// Attachment ties a volume to an instance.
type Attachment struct {
	Instance string
	// Complete is false while the volume is being attached or detached.
	Complete bool
	Since    time.Time
	// EndsWithInstance is true if EC2 would delete the volume with the instance.
	EndsWithInstance bool
}

// NeverAttached is the value of TagAttachedTo on a volume that the plugin has just made.
const NeverAttached = "never"

// Used reports whether the volume may hold data. One that an operator has brought in does.
func (v Volume) Used() bool {
	return v.Tags.Get(TagAttachedTo) != NeverAttached || v.Attachment.Instance != ""
}

// VolumeSettings are what a policy says of its data volumes. Only a stateful pool's have a size.
type VolumeSettings struct {
	SizeGiB int
	Type    string
	// IOPS and Throughput are 0, and KMSKey is "", if the provider is to choose.
	IOPS, Throughput int
	KMSKey           string
	Device           string
}

// NewVolume is a request for a blank, encrypted volume.
type NewVolume struct {
	VolumeSettings
	// Token makes a request that is sent again create nothing more.
	Token string
	Zone  string
	Tags  Tags
}
