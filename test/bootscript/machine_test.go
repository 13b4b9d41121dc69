// Package bootscript runs the boot script of stateful pools. Its disks are plain files, and its metadata service is
// on loopback.
package bootscript

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
)

const (
	examples = "../../examples"
	files    = examples + "/stateful/files"
	script   = "/usr/local/sbin/nomad-data-volume.sh"

	volumeID = "vol-0123456789abcdef0"
	otherID  = "vol-0fedcba9876543210"
	token    = "token-of-the-test"
)

// The script's PATH has only these tools, so the script cannot reach a disk of the machine that runs the test.
var (
	standIns = strings.Fields(
		"blkid blockdev findmnt mkfs.ext4 mkfs.xfs mount resize2fs sleep sync systemctl xfs_growfs",
	)
	fileTools = strings.Fields("cat cmp curl dd grep gzip mkdir mv paste readlink rm sed wc")
)

// machine is one instance: its root disk, its tools and its tags.
type machine struct {
	t                *testing.T
	root, bin, state string
	metadata         *httptest.Server
	metadataDown     atomic.Bool
	tags             sync.Map
	// settings are what the unit puts in the script's environment.
	settings []string
}

// newMachine returns an instance of ordinal 2 that waits for volumeID.
func newMachine(t *testing.T) *machine {
	if runtime.GOOS != "linux" {
		t.Skip("the boot script needs the tools of Linux")
	}
	m := &machine{t: t, root: lo.Must(filepath.EvalSymlinks(t.TempDir())), bin: t.TempDir(), state: t.TempDir()}
	m.metadata = httptest.NewServer(http.HandlerFunc(m.serveMetadata))
	t.Cleanup(m.metadata.Close)
	m.tags.Store(cloud.TagOrdinal, "2")
	m.tags.Store(cloud.TagVolume, volumeID)
	for _, tool := range standIns {
		m.link(lo.Must(filepath.Abs("testdata/stand-in.sh")), filepath.Join(m.bin, tool))
	}
	m.useReal(fileTools...)
	return m
}

// serveMetadata speaks IMDSv2 alone.
func (m *machine) serveMetadata(w http.ResponseWriter, r *http.Request) {
	key, isTag := strings.CutPrefix(r.URL.Path, "/latest/meta-data/tags/instance/")
	value, found := m.tags.Load(key)
	asksForToken := r.Method == http.MethodPut && r.URL.Path == "/latest/api/token"
	switch {
	case m.metadataDown.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case asksForToken && r.Header.Get("X-aws-ec2-metadata-token-ttl-seconds") != "":
		_, _ = io.WriteString(w, token)
	case r.Header.Get("X-aws-ec2-metadata-token") != token:
		w.WriteHeader(http.StatusUnauthorized)
	case isTag && found:
		text, _ := value.(string)
		_, _ = io.WriteString(w, text)
	default:
		http.NotFound(w, r)
	}
}

func realTool(t *testing.T, name string) string {
	for _, candidate := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		path, err := exec.LookPath(candidate)
		if err == nil {
			return path
		}
	}
	require.Empty(t, os.Getenv("CI"), "CI must test the boot script: install %s", name)
	t.Skipf("a test of the boot script was left out: %s is not installed", name)
	return ""
}

func (m *machine) useReal(tools ...string) {
	for _, tool := range tools {
		m.link(realTool(m.t, tool), filepath.Join(m.bin, tool))
	}
}

func (m *machine) link(target, name string) {
	require.NoError(m.t, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(m.t, os.RemoveAll(name))
	require.NoError(m.t, os.Symlink(target, name))
}

// plugIn gives the machine a disk of zeros under /dev, and returns its path.
func (m *machine) plugIn(name string) string {
	disk := filepath.Join(m.root, "dev", name)
	require.NoError(m.t, os.MkdirAll(filepath.Dir(disk), 0o755))
	require.NoError(m.t, os.WriteFile(disk, nil, 0o600))
	require.NoError(m.t, os.Truncate(disk, diskSize))
	return disk
}

// attach is plugIn for an NVMe disk, which has a link by its serial.
func (m *machine) attach(id, name string) string {
	serial := strings.Replace(id, "-", "", 1)
	m.link("../../"+name, m.root+"/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_"+serial)
	return m.plugIn(name)
}

// tell writes one of the files that steer the stand-ins.
func (m *machine) tell(name, text string) {
	require.NoError(m.t, os.WriteFile(filepath.Join(m.state, name), []byte(text), 0o600))
}

func (m *machine) forget(name string) {
	require.NoError(m.t, os.RemoveAll(filepath.Join(m.state, name)))
}

// reboot loses the mount, /run and the list of calls.
func (m *machine) reboot() {
	m.forget("mounted")
	m.forget("calls")
	require.NoError(m.t, os.RemoveAll(m.root+"/run"))
}

// calls returns the calls that changed something, with paths as the instance would see them.
func (m *machine) calls() []string {
	text := strings.ReplaceAll(contents(m.t, m.state+"/calls"), m.root, "")
	return lo.Compact(strings.Split(text, "\n"))
}

func (m *machine) nomadConfig() string {
	return strings.ReplaceAll(contents(m.t, m.root+"/etc/nomad.d/data-volume.hcl"), m.root, "")
}

// contents returns the file's text, or "" if there is no such file.
func contents(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if !os.IsNotExist(err) {
		require.NoError(t, err)
	}
	return string(text)
}

// command is the only way in which a test runs the script, so the metadata service is always the test's own.
func (m *machine) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(m.t.Context(), "/bin/bash", args...)
	cmd.Env = append([]string{
		"PATH=" + m.bin,
		"STAND_IN=" + m.state,
		"DATA_VOLUME_ROOT=" + m.root,
		"DESTDIR=" + m.root,
		"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + m.metadata.URL,
	}, m.settings...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// run is a running script. It stands still whenever it sleeps.
type run struct {
	m      *machine
	cmd    *exec.Cmd
	wake   io.Writer
	output *bufio.Scanner

	// said is what the script printed since it last slept.
	said    string
	waiting bool
	// status is its exit status once it has ended, which is -1 after a crash.
	status int
}

// start runs the script until it sleeps or ends.
func (m *machine) start(action string) *run {
	r := &run{m: m, cmd: m.command(files+script, action)}
	r.wake = lo.Must(r.cmd.StdinPipe())
	r.output = bufio.NewScanner(lo.Must(r.cmd.StdoutPipe()))
	r.cmd.Stderr = r.cmd.Stdout
	require.NoError(m.t, r.cmd.Start())
	m.t.Cleanup(func() { _ = r.cmd.Wait() }) // The test's context has killed it.
	return r.follow()
}

// resume lets the script try once more.
func (r *run) resume() *run {
	require.True(r.m.t, r.waiting, r.said)
	_, err := io.WriteString(r.wake, "\n")
	require.NoError(r.m.t, err)
	return r.follow()
}

func (r *run) follow() *run {
	r.said = ""
	for r.output.Scan() {
		if r.output.Text() == "(asleep)" {
			r.waiting = true
			return r
		}
		r.said += strings.ReplaceAll(r.output.Text(), r.m.root, "") + "\n"
	}
	_ = r.cmd.Wait() // The status says how it ended.
	r.waiting = false
	r.status = r.cmd.ProcessState.ExitCode()
	return r
}

func (r *run) succeeds() {
	r.m.t.Helper()
	require.False(r.m.t, r.waiting, r.said)
	require.Zero(r.m.t, r.status, r.said)
}

// waitsWith requires that the script has given this reason, and has offered Nomad nothing.
func (r *run) waitsWith(reason string) *run {
	r.m.t.Helper()
	require.True(r.m.t, r.waiting, r.said)
	require.Contains(r.m.t, r.said, reason)
	require.Empty(r.m.t, r.m.nomadConfig())
	return r
}
