package stateful_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/fakeec2"
	"aws-ec2/test/rig"
)

// counter is a member of the database. It goes on from the last number on its disk, and adds
// a line for each new one. It holds its pipe open for as long as it lives.
const counter = `
exec 3>"$PULSE/$NOMAD_ALLOC_INDEX"
count=$(tail -n 1 "$DISK/counter" | cut -d ' ' -f 2)
while :; do
	count=$((count + 1))
	echo "$NOMAD_ALLOC_INDEX $count $NOMAD_ALLOC_ID" >>"$DISK/counter"
	sleep 1 3>&-
done`

const mostMembers = 5

// life is a database on real clients, under the real agent.
type life struct {
	world
	t     *testing.T
	pulse *pulse
	// volumes is the first volume that each ordinal had.
	volumes map[int]string
	// written is what each member's disk held at the last look.
	written map[int][]string
}

func TestEachMemberKeepsItsDataThroughTheLifeOfAPool(t *testing.T) {
	t.Parallel()
	l := &life{t: t, pulse: takePulse(t, mostMembers), volumes: map[int]string{}, written: map[int][]string{}}
	// Nomad calls a node ready until it misses heartbeats. By then, a successor can already offer the same volume.
	l.world = newWorld(t, rig.WorldOptions{RealClients: true, DownAfter: 8 * time.Second})
	target := l.Policy(
		"aws_data_volume_size", "10",
		"aws_capacity_types", "spot",
		"replace_drifted", "true",
		"node_idle_time", "1s",
	)
	l.resize(3)
	policy := rig.PolicyFile(0, mostMembers, rig.DemandCheck(rig.PoolName), target)
	l.StartAgent(rig.AgentOptions{Policies: map[string]string{"db": policy}})
	l.settle("the start", 3, 0)
	assert.Equal(t, []int{1, 1, 1}, l.EC2.Tally())

	version := l.publish()
	for ordinal := range 3 {
		rig.Wait(t, "a member to get the new version", func() bool { return l.instanceOf(ordinal).Version == version })
	}
	l.settle("a rollout", 3, 2)

	l.EC2.Terminate(l.instanceOf(1).ID)
	l.settle("a killed instance", 3, 2)

	reclaimed := l.instanceOf(2).ID
	l.EC2.Reclaim(reclaimed, 2*time.Minute)
	rig.Wait(t, "the reclaimed instance to end", func() bool { return !l.IsLive(reclaimed) })
	l.settle("a spot notice", 3, 2)

	l.resize(2)
	l.settle("a shrink to two", 2, 2)
	l.resize(5)
	l.settle("growth to five", 5, 2)
	l.resize(3)
	l.settle("a shrink to three", 3, 3)
	l.resize(5)
	l.settle("growth back to five", 5, 3)

	assert.ElementsMatch(t, lo.Values(l.volumes), l.volumeIDs())
	for ordinal, want := range []int{2, 3, 4, 2, 2} {
		assert.Equal(t, want, l.writers(ordinal), "the allocations that wrote to the disk of member %d", ordinal)
	}
	assert.Len(t, l.EC2.Instances(), 13, "one for each of those, and no other")
	assert.Equal(t, []string{"db.main[1]"}, l.Harmed(), "only the killed member lost its node")
}

// resize sets the job's count, which the plugin's metric follows.
func (l *life) resize(members int) {
	l.t.Helper()
	job := database(members)
	task := job.TaskGroups[0].Tasks[0]
	task.Config = map[string]any{"command": "/bin/sh", "args": []string{"-c", counter}}
	task.Env = map[string]string{"DISK": "${meta." + rig.MetaDataPath + "}", "PULSE": l.pulse.dir}
	l.Submit(job)
}

// settle waits until that many members serve and keep counting. It checks each member's disk, and requires that the
// fewest members that were up since the last call is fewestUp.
func (l *life) settle(after string, members, fewestUp int) {
	l.t.Helper()
	rig.Wait(l.t, fmt.Sprintf("%d members to serve after %s", members, after), func() bool {
		return l.serves(members) && l.pulse.alive() == members
	})
	for ordinal := range members {
		l.checkDisk(ordinal)
	}
	require.Equal(l.t, fewestUp, l.pulse.takeFewest(), "the fewest members that were up during %s", after)
}

// checkDisk requires that a member has its first volume, and has counted on from all that it ever wrote there.
func (l *life) checkDisk(ordinal int) {
	t := l.t
	t.Helper()
	volume := l.volumeOf(ordinal)
	alloc := l.servingAlloc(ordinal)
	if l.volumes[ordinal] == "" {
		l.volumes[ordinal] = volume.ID
	}
	require.Equal(t, l.volumes[ordinal], volume.ID, "the volume of member %d", ordinal)
	require.NotEmpty(t, alloc, "the allocation of member %d", ordinal)

	var lines []string
	rig.Wait(t, "the member to write to its disk", func() bool {
		lines = l.readCounter(volume)
		return strings.HasSuffix(lo.LastOrEmpty(lines), alloc+"\n")
	})
	for i, line := range lines {
		require.Regexp(t, fmt.Sprintf("^%d %d ", ordinal, i+1), line, "the member's index, and its count")
	}
	require.Subset(t, lines, l.written[ordinal])
	l.written[ordinal] = lines
}

func (l *life) readCounter(volume fakeec2.Volume) []string {
	l.t.Helper()
	text, err := os.ReadFile(filepath.Join(l.VolumeDir(volume.ID), "counter"))
	if !os.IsNotExist(err) {
		require.NoError(l.t, err)
	}
	return slices.Collect(strings.Lines(string(text)))
}

// writers counts the allocations that have written to a member's disk.
func (l *life) writers(ordinal int) int {
	return len(lo.UniqBy(l.written[ordinal], func(line string) string { return strings.Fields(line)[2] }))
}
