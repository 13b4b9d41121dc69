package spec

import (
	"regexp"
	"slices"
)

const (
	// everyVolume stands for all host volumes.
	everyVolume = "*"
	maxVolumes  = 200
)

// VolumeNames are the names of host volumes, or "*".
type VolumeNames []string

var (
	// volumeName admits no pattern, since "cache*" would silently match nothing.
	volumeName = regexp.MustCompile(`^(\*|[^*?"'\pC]+)$`)
	// allocIndex is what per_alloc adds to the name of a volume.
	allocIndex = regexp.MustCompile(`\[\d+\]$`)
)

func volumeNames(value string) (VolumeNames, error) {
	return list(value, maxVolumes, volumeName, `"cache,efs", or "*" for every volume`)
}

// Covers reports whether the list names a volume. The name "data" also covers "data[0]".
func (names VolumeNames) Covers(volume string) bool {
	return slices.Contains(names, everyVolume) ||
		slices.Contains(names, volume) ||
		slices.Contains(names, WithoutIndex(volume))
}

// WithoutIndex returns the name by which a job with per_alloc asks for a volume.
func WithoutIndex(volume string) string { return allocIndex.ReplaceAllString(volume, "") }
