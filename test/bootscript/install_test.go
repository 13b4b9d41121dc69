package bootscript

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	units         = "/etc/systemd/system"
	userDataLimit = 16 << 10
)

// buildUserData returns the user data for a client script, or the complaint.
func buildUserData(t *testing.T, client string) (string, error) {
	path := filepath.Join(t.TempDir(), "client.sh")
	require.NoError(t, os.WriteFile(path, []byte(client), 0o600))
	out, err := exec.Command(examples+"/stateful/build-user-data.sh", path).CombinedOutput()
	return string(out), err
}

func TestTheUserDataInstallsEveryFileBeforeNomadStarts(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	userData, err := buildUserData(t, "#!/bin/bash\nsystemctl start nomad\n")
	require.NoError(t, err, userData)

	out, err := m.command("-c", userData).CombinedOutput()

	require.NoError(t, err, "%s", out)
	assert.True(t, strings.HasPrefix(userData, "#!/bin/bash\n"))
	assert.Equal(t, []string{"systemctl daemon-reload", "systemctl start nomad"}, m.calls())
	require.NoError(t, fs.WalkDir(os.DirFS(files), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			assert.Equal(t, contents(t, files+"/"+path), contents(t, m.root+"/"+path), path)
		}
		return err
	}))
}

func TestTheExampleLeavesRoomInTheUserData(t *testing.T) {
	t.Parallel()
	userData, err := buildUserData(t, contents(t, examples+"/user-data.sh"))

	require.NoError(t, err, userData)
	assert.Less(t, len(userData), userDataLimit-4<<10)
}

func TestUserDataThatWouldNotWorkIsRefused(t *testing.T) {
	t.Parallel()
	for complaint, client := range map[string]string{
		"is not a shell script": "#cloud-config\n",
		"and EC2 takes 16384":   "#!/bin/sh\n" + strings.Repeat("true\n", 2000),
	} {
		out, err := buildUserData(t, client)

		assert.Error(t, err)
		assert.Contains(t, out, complaint)
	}
}

func TestTheUnitsKeepNomadWaitingForTheMount(t *testing.T) {
	t.Parallel()
	for unit, lines := range map[string][]string{
		"nomad.service.d/data-volume.conf": {
			"Requires=nomad-data-volume.service",
			"After=nomad-data-volume.service",
			"Wants=nomad-data-volume-grow.timer",
			"ExecStartPre=/bin/mountpoint /srv/nomad-data",
		},
		"nomad-data-volume.service": {
			"Type=oneshot",
			"TimeoutStartSec=infinity",
			"ExecStart=/bin/bash " + script + " mount",
		},
		"nomad-data-volume-grow.service": {"ExecStart=/bin/bash " + script + " grow"},
	} {
		assert.Subset(t, strings.Split(contents(t, files+units+"/"+unit), "\n"), lines, unit)
	}
}
