package bootscript

import (
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
)

const (
	formatExt4 = "mkfs.ext4 -q -L nomad-data /dev/nvme1n1"
	formatXFS  = "mkfs.xfs -q -L nomad-data /dev/nvme1n1"
	mountExt4  = "mount -t ext4 -o noatime /dev/nvme1n1 /srv/nomad-data"
	mountXFS   = "mount -t xfs -o noatime /dev/nvme1n1 /srv/nomad-data"
	growExt4   = "resize2fs /dev/nvme1n1"
	growXFS    = "xfs_growfs /srv/nomad-data"

	useXFS   = "DATA_VOLUME_FILESYSTEM=xfs"
	notBlank = "has no file system and is not blank"
)

func TestADiskIsMountedAndOfferedToNomad(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fill     filler
		settings []string
		calls    []string
	}{
		"zeros are formatted":      {zeros, nil, []string{formatExt4, mountExt4, growExt4}},
		"xfs is made if asked for": {zeros, []string{useXFS}, []string{formatXFS, mountXFS, growXFS}},
		"ext4 is kept":             {ext4, []string{useXFS}, []string{mountExt4, growExt4}},
		"xfs is kept":              {xfs, nil, []string{mountXFS, growXFS}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.settings = c.settings
			c.fill(t, m.attach(volumeID, "nvme1n1"))

			m.start("mount").succeeds()

			assert.Equal(t, c.calls, m.calls())
			assert.Contains(t, m.nomadConfig(), "host_volume \"data[2]\" {\n    path = \"/srv/nomad-data\"\n")
		})
	}
}

func TestADiskThatMayHoldDataIsLeftAlone(t *testing.T) {
	t.Parallel()
	emptyMiB := string(make([]byte, mib))
	for name, c := range map[string]struct {
		fill   filler
		reason string
	}{
		"swap":                            {swap, "has the signature 'swap'"},
		"LUKS":                            {luks, "has the signature 'crypto_LUKS'"},
		"a partition table":               {partitioned, "has the signature 'dos'"},
		"ext4 and a partition table":      {inTurn(ext4, partitioned), "has the signature 'ext4 dos'"},
		"ext4 without its signature":      {wipedExt4, notBlank},
		"ext4 without its first MiB":      {inTurn(ext4, bytesAt(0, emptyMiB)), notBlank},
		"one byte at the start":           {bytesAt(0, "x"), notBlank},
		"one byte at the end":             {bytesAt(diskSize-1, "x"), notBlank},
		"one byte in a superblock's copy": {bytesAt(128*mib, "x"), notBlank},
		"noise with one written sector":   {inTurn(noise, bytesAt(1024, emptyMiB[:512])), notBlank},
		"noise whose start was zeroed":    {inTurn(noise, bytesAt(0, emptyMiB)), notBlank},
		"a disk whose reads fail":         {unreadable, "cannot be read"},
		"a disk that ends early":          {cutTo(diskSize - 1), "cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t)
			m.tell("size", strconv.Itoa(diskSize))
			c.fill(t, m.attach(volumeID, "nvme1n1"))

			m.start("mount").waitsWith(c.reason)

			assert.Empty(t, m.calls())
		})
	}
}

func TestABlankDiskIsNotFormattedWhileAToolFails(t *testing.T) {
	t.Parallel()
	for tool, reason := range map[string]string{
		"blkid":    "blkid ended with 4: it broke",
		"blockdev": "cannot be read",
		"sync":     "cannot be written",
	} {
		t.Run(tool, func(t *testing.T) {
			m := newMachine(t)
			m.attach(volumeID, "nvme1n1")
			m.tell("fail-"+tool, "it broke")

			boot := m.start("mount").waitsWith(reason)
			assert.Empty(t, m.calls())

			m.forget("fail-" + tool)
			boot.resume().succeeds()
		})
	}
}

func TestTheBootWaitsForEachThingInTurn(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.tags.Clear()

	boot := m.start("mount").waitsWith("must enable InstanceMetadataTags")
	m.tags.Store(cloud.TagOrdinal, "0")
	boot.resume().waitsWith("Waiting for the tag nomad-autoscaler:volume")
	m.tags.Store(cloud.TagVolume, otherID)
	boot.resume().waitsWith("Waiting for " + otherID + " to be attached")
	for range 3 {
		assert.Empty(t, boot.resume().said, "a reason is given once")
	}

	// An operator has restored a snapshot, and the disk comes before the tag does.
	m.attach(volumeID, "nvme1n1")
	boot.resume()
	assert.Empty(t, m.calls())
	m.tags.Store(cloud.TagVolume, volumeID)
	boot.resume().succeeds()

	assert.Contains(t, m.calls(), mountExt4)
	assert.Contains(t, m.nomadConfig(), `"data[0]"`)
}

func TestTheBootWaitsForTheMetadataService(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.attach(volumeID, "nvme1n1")
	m.metadataDown.Store(true)

	boot := m.start("mount").waitsWith("Waiting for the instance metadata service")
	assert.Empty(t, m.calls())

	m.metadataDown.Store(false)
	boot.resume().succeeds()
}

func TestATagOfAnotherFormIsRefused(t *testing.T) {
	t.Parallel()
	for _, tag := range []cloud.Tag{
		{Key: cloud.TagOrdinal, Value: ""},
		{Key: cloud.TagOrdinal, Value: "02"},
		{Key: cloud.TagOrdinal, Value: "2]\" {}\n3"},
		{Key: cloud.TagOrdinal, Value: "$(mount)"},
		{Key: cloud.TagVolume, Value: "vol-*"},
		{Key: cloud.TagVolume, Value: volumeID + "/../x"},
	} {
		m := newMachine(t)
		m.attach(volumeID, "nvme1n1")
		m.tags.Store(tag.Key, tag.Value)

		m.start("mount").waitsWith("The tag " + tag.Key + " is not a")

		assert.Empty(t, m.calls(), tag.Value)
	}
}

func TestAWrongSettingEndsTheScript(t *testing.T) {
	t.Parallel()
	for name, value := range map[string]string{"DATA_VOLUME_FILESYSTEM": "btrfs", "DATA_VOLUME_DEVICE": "/dev/xvda"} {
		m := newMachine(t)
		m.settings = []string{name + "=" + value}

		boot := m.start("mount")

		assert.Equal(t, 2, boot.status)
		assert.Contains(t, boot.said, name+" is '"+value+"'; write")
	}
}

func TestWithNVMeOnlyTheSerialCounts(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.link(m.plugIn("nvme0n1"), m.root+"/dev/sdf")

	// The link by device name has appeared, and there is no link by serial yet.
	boot := m.start("mount").waitsWith("to be attached")
	m.attach(otherID, "nvme0n1")
	m.plugIn("xvdf")
	boot.resume()
	assert.Empty(t, m.calls())

	m.attach(volumeID, "nvme1n1")
	boot.resume().succeeds()
	assert.Equal(t, []string{formatExt4, mountExt4, growExt4}, m.calls())
}

func TestWithoutNVMeTheDeviceNameCounts(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.settings = []string{"DATA_VOLUME_DEVICE=/dev/sdg"}
	m.plugIn("xvdf")

	boot := m.start("mount").waitsWith("to be attached")
	xfs(t, m.plugIn("xvdg"))
	boot.resume().succeeds()

	assert.Equal(t, []string{"mount -t xfs -o noatime /dev/xvdg /srv/nomad-data", growXFS}, m.calls())
}

// crashDuringFormat crashes the machine while it formats its disk, reboots it, and returns the disk's path.
func crashDuringFormat(t *testing.T, m *machine) string {
	disk := m.attach(volumeID, "nvme1n1")
	m.tell("crash", "")
	require.Equal(t, -1, m.start("mount").status)
	m.reboot()
	return disk
}

func TestAFormatThatWasCutOff(t *testing.T) {
	t.Parallel()
	t.Run("is finished by the same instance, and never repeated", func(t *testing.T) {
		m := newMachine(t)
		disk := crashDuringFormat(t, m)

		m.start("mount").succeeds()
		assert.Equal(t, []string{formatExt4, mountExt4, growExt4}, m.calls())

		bytesAt(1080, "\x00\x00")(t, disk)
		m.reboot()
		m.start("mount").waitsWith(notBlank)
		assert.Empty(t, m.calls())
	})
	t.Run("is no reason to format another volume", func(t *testing.T) {
		m := newMachine(t)
		crashDuringFormat(t, m)
		wipedExt4(t, m.attach(otherID, "nvme2n1"))
		m.tags.Store(cloud.TagVolume, otherID)

		m.start("mount").waitsWith(notBlank)

		assert.Empty(t, m.calls())
	})
	t.Run("is reported by a successor, which goes on once it is mended", func(t *testing.T) {
		successor := newMachine(t)
		disk := successor.attach(volumeID, "nvme1n1")
		require.NoError(t, os.Rename(crashDuringFormat(t, newMachine(t)), disk))

		boot := successor.start("mount").waitsWith("its first format was cut off; run: mkfs.ext4 /dev/nvme1n1")
		ext4(t, disk)
		boot.resume().succeeds()

		assert.Equal(t, []string{mountExt4, growExt4}, successor.calls())
	})
	t.Run("is reported if it left a signature", func(t *testing.T) {
		m := newMachine(t)
		m.settings = []string{useXFS}
		crashDuringFormat(t, m)
		m.tell("fail-mount", "Structure needs cleaning.")

		boot := m.start("mount").waitsWith("cannot be mounted: Structure needs cleaning.")

		assert.Contains(t, boot.said, "its first format was cut off")
		assert.Equal(t, []string{mountXFS}, m.calls())
	})
}

func TestAFailedFormatIsNotMounted(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	m.attach(volumeID, "nvme1n1")
	m.tell("fail-mkfs.ext4", "it broke")

	m.start("mount").waitsWith("cannot be formatted: it broke")

	assert.Equal(t, []string{formatExt4}, m.calls())
}

func TestARestartOfTheUnitKeepsOnlyTheRightMount(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	xfs(t, m.attach(volumeID, "nvme1n1"))
	m.start("mount").succeeds()

	m.start("mount").succeeds()
	m.attach(otherID, "nvme2n1")
	m.tags.Store(cloud.TagVolume, otherID)
	m.start("mount").waitsWith("/srv/nomad-data holds /dev/nvme1n1, and not " + otherID)

	assert.Equal(t, []string{mountXFS, growXFS}, m.calls())
}

func TestTheFileSystemFollowsTheVolume(t *testing.T) {
	t.Parallel()
	for grow, fill := range map[string]filler{growExt4: ext4, growXFS: xfs} {
		m := newMachine(t)
		disk := m.attach(volumeID, "nvme1n1")
		fill(t, disk)
		m.start("grow").succeeds()
		assert.Empty(t, m.calls(), "nothing is mounted yet")
		m.start("mount").succeeds()
		m.forget("calls")

		m.start("grow").succeeds()
		assert.Empty(t, m.calls(), "the size is the same")

		require.NoError(t, os.Truncate(disk, 2*diskSize))
		m.start("grow").succeeds()
		m.start("grow").succeeds()
		assert.Equal(t, []string{grow}, m.calls())
	}
}

func TestAFailureToGrowLetsNomadStartAndIsTriedAgain(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	ext4(t, m.attach(volumeID, "nvme1n1"))
	m.tell("fail-resize2fs", "it broke")

	m.start("mount").succeeds()
	assert.NotZero(t, m.start("grow").status)
	m.forget("fail-resize2fs")
	m.start("grow").succeeds()

	assert.NotEmpty(t, m.nomadConfig())
	assert.Equal(t, []string{mountExt4, growExt4, growExt4, growExt4}, m.calls())
}
