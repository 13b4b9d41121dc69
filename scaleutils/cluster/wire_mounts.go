package cluster

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/go-viper/mapstructure/v2"

	"aws-ec2/scaleutils/nomad"
)

// wireDriverConfig is what the Docker and Podman drivers mount into a task.
type wireDriverConfig struct {
	// Volumes have the form SOURCE:TARGET[:OPTIONS]. With a VolumeDriver, a source that is not a path names a volume.
	Volumes      []string
	VolumeDriver string `mapstructure:"volume_driver"`
	// Mounts is the older spelling of Mount.
	Mount, Mounts []wireMount
}

type wireMount struct {
	Type, Source  string
	ReadOnly      bool
	VolumeOptions []struct {
		DriverConfig []struct{ Name string } `mapstructure:"driver_config"`
	} `mapstructure:"volume_options"`
}

// UnmarshalJSON ignores the values that it cannot decode. The servers do not check a driver's config, and
// another driver may use these keys for something else.
func (c *wireDriverConfig) UnmarshalJSON(text []byte) error {
	var config map[string]any
	if err := json.Unmarshal(text, &config); err != nil {
		return err
	}
	_ = mapstructure.WeakDecode(config, c)
	return nil
}

// writesOnHost returns the folders of the host and the local volumes in which the task can leave data.
func (c wireDriverConfig) writesOnHost() (sources []string) {
	for _, volume := range c.Volumes {
		source, rest, _ := strings.Cut(volume, ":")
		_, options, _ := strings.Cut(rest, ":")
		readOnly := slices.Contains(strings.Split(options, ","), "ro")
		localVolume := c.VolumeDriver == "local" && !strings.Contains(source, "/")
		if rest != "" && !readOnly && (localVolume || holdsData(source)) {
			sources = append(sources, source)
		}
	}
	for _, mount := range slices.Concat(c.Mount, c.Mounts) {
		if !mount.ReadOnly && (mount.Type == "bind" && holdsData(mount.Source) || mount.isLocalVolume()) {
			sources = append(sources, mount.Source)
		}
	}
	return sources
}

// isLocalVolume reports whether Docker keeps the mount's contents on the host, under a name.
func (m wireMount) isLocalVolume() bool {
	for _, options := range m.VolumeOptions {
		for _, driver := range options.DriverConfig {
			if driver.Name != "" && driver.Name != "local" {
				return false
			}
		}
	}
	return (m.Type == "" || m.Type == "volume") && m.Source != ""
}

// holdsData reports whether the source of a bind mount is a folder of the host that can hold data.
// A relative source is in the task's own folder. What is under /etc comes with the image.
func holdsData(source string) bool {
	fromNode := strings.HasPrefix(source, "${meta.") || strings.HasPrefix(source, "${attr.")
	onHost := path.IsAbs(source) || fromNode
	fromImage := strings.HasPrefix(path.Clean(source)+"/", "/etc/")
	return onHost && !fromImage && nomad.HostVolume{Path: source}.CanHoldData()
}
