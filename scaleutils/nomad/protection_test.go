package nomad

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestProtectionsSurviveBeingStored(t *testing.T) {
	job := JobID{Namespace: "prod", Name: "render/dispatch-17:a"}
	all := Protections{
		{Kind: ByNodeMeta},
		{Kind: ByDynamicVolume, Volume: "a b:c"},
		{Kind: ByStaticVolume, Volume: "data[0]", Job: job},
		{Kind: ByJobMeta, Job: job},
	}
	assert.Equal(t, all, ParseProtections(all.Text()))
	assert.Empty(t, ParseProtections(""))
}

func TestWhatEarlierReleasesStoredIsRead(t *testing.T) {
	assert.Equal(t, Protections{{Kind: ByNodeMeta}}, ParseProtections("node-meta"))
	assert.Equal(t, Protections{{Kind: ByDynamicVolume}}, ParseProtections("host-volume"))
	job := JobID{Namespace: "default", Name: "a/b"}
	assert.Equal(t, Protections{{Kind: ByJobMeta, Job: job}}, ParseProtections("default/a/b"))
}

func TestProtectionsThatDoNotFitInATagLoseOnlyTheirNames(t *testing.T) {
	var all Protections
	for i := range 20 {
		job := JobID{Namespace: "default", Name: fmt.Sprint("a-job-with-a-long-name-", i)}
		all = append(all, Protection{Kind: ByStaticVolume, Volume: "data", Job: job})
		all = append(all, Protection{Kind: ByJobMeta, Job: job})
	}
	text := all.Text()
	assert.LessOrEqual(t, len(text), 256)

	stored := ParseProtections(text)
	assert.Contains(t, stored, all[0])
	assert.Contains(t, stored, Protection{Kind: ByStaticVolume, Volume: "data"})
	assert.Contains(t, stored, Protection{Kind: ByJobMeta})
	assert.Equal(t, text, append(stored, all...).Text(), "the record must not change each time that it is read")
}

func TestSocketsAndSystemFoldersHoldNoData(t *testing.T) {
	for _, path := range []string{
		"/var/run/docker.sock", "/run", "/run/", "/dev/shm", "/sys/fs/cgroup", "/proc", "/opt/podman.sock",
		"/var/lib/../run/x",
	} {
		assert.False(t, HostVolume{Path: path}.CanHoldData(), path)
	}
	for _, path := range []string{"/srv/data", "/running", "/var/log", "/device", "/run/../srv", "/srv/socks", ""} {
		assert.True(t, HostVolume{Path: path}.CanHoldData(), path)
	}
}
