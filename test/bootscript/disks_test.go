package bootscript

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	mib      = 1 << 20
	diskSize = 136 * mib
)

// filler gives a disk its contents.
type filler func(t *testing.T, disk string)

func bytesAt(offset int64, data string) filler {
	return func(t *testing.T, disk string) {
		file, err := os.OpenFile(disk, os.O_WRONLY, 0)
		require.NoError(t, err)
		_, err = file.WriteAt([]byte(data), offset)
		require.NoError(t, err)
		require.NoError(t, file.Close())
	}
}

func cutTo(size int64) filler {
	return func(t *testing.T, disk string) { require.NoError(t, os.Truncate(disk, size)) }
}

func madeBy(tool string, args ...string) filler {
	return func(t *testing.T, disk string) {
		out, err := exec.Command(realTool(t, tool), append(args, disk)...).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
}

func inTurn(fillers ...filler) filler {
	return func(t *testing.T, disk string) {
		for _, fill := range fillers {
			fill(t, disk)
		}
	}
}

var pseudorandom = sync.OnceValue(func() []byte {
	data := make([]byte, diskSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
})

// noise is what a new encrypted volume can hold.
func noise(t *testing.T, disk string) {
	require.NoError(t, os.WriteFile(disk, pseudorandom(), 0o600))
}

// unreadable replaces the disk with a folder, which opens and then fails every read.
func unreadable(t *testing.T, disk string) {
	require.NoError(t, os.Remove(disk))
	require.NoError(t, os.Mkdir(disk, 0o700))
}

var (
	zeros     = inTurn()
	ext4      = madeBy("mkfs.ext4", "-q")
	wipedExt4 = inTurn(ext4, madeBy("wipefs", "--all"))
	swap      = madeBy("mkswap")
	xfs       = bytesAt(0, "XFSB")
	luks      = bytesAt(0, "LUKS\xba\xbe\x00\x01")
	// partitioned has one Linux partition, of 2048 sectors from sector 2048.
	partitioned = inTurn(
		bytesAt(446, "\x00\x00\x00\x00\x83\x00\x00\x00\x00\x08\x00\x00\x00\x08\x00\x00"),
		bytesAt(510, "\x55\xaa"),
	)
)

var signature = regexp.MustCompile(`(?m)^(PT)?TYPE=.*`)

func TestTheStandInForBlkidAnswersAsTheRealOne(t *testing.T) {
	t.Parallel()
	disks := map[string]filler{
		"zeros": zeros, "noise": bytesAt(0, string(pseudorandom()[:mib])),
		"unreadable": unreadable, "ext4": ext4, "wiped ext4": wipedExt4,
		"swap": swap, "LUKS": luks, "partitioned": partitioned, "ext4 and partitioned": inTurn(ext4, partitioned),
	}
	for name, fill := range disks {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			disk := m.plugIn("nvme1n1")
			fill(t, disk)
			probe := func() []any {
				cmd := m.command("-c", `blkid --probe --output export "$0"`, disk)
				out, _ := cmd.CombinedOutput() // The status is compared.
				return []any{cmd.ProcessState.ExitCode(), len(out) == 0, signature.FindAllString(string(out), -1)}
			}

			ofStandIn := probe()
			m.useReal("blkid")

			assert.Equal(t, probe(), ofStandIn)
		})
	}
}

func TestTheRealToolsFormatADiskOfNoiseOnce(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.useReal("blkid", "mkfs.ext4")
	disk := m.attach(volumeID, "nvme1n1")
	noise(t, disk)
	uuid := func() string {
		out, err := m.command("-c", `blkid --probe --output value --match-tag UUID "$0"`, disk).Output()
		require.NoError(t, err)
		return string(out)
	}

	m.start("mount").succeeds()
	first := uuid()
	m.reboot()
	m.start("mount").succeeds()

	assert.NotEmpty(t, first)
	assert.Equal(t, first, uuid())
	assert.Equal(t, []string{mountExt4, growExt4}, m.calls())
}
