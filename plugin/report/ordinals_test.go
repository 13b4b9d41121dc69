package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/scene"
)

// statefulPool has a member that is up, and two that wait for their volumes. It also has a blank volume to spare, and
// a volume that a scale-in left.
const statefulPool = `
member a0
volume vol-1 ordinal=1 zone=b
volume vol-1-spare ordinal=1 zone=b blank
node c2 ordinal=2 unjoined age=1m
volume vol-2 ordinal=2 zone=c
volume vol-3 ordinal=3 zone=a size=100
db 3
decide`

func TestAStatefulPoolShowsItsOrdinalsAndItsUnusedVolumes(t *testing.T) {
	decided := scene.Stage(t, statefulPool).Decide()
	status := NewStatus(decided, scene.Now)
	status.Price("USD", map[string]float64{"gp3": 0.08})
	shown := []Entry{
		{File: "db.hcl", Policy: "db", Status: status},
		{File: "db.hcl", Policy: "db", Plan: NewPlan(decided)},
	}

	matchFile(t, "stateful.txt", Text(shown, Style{}))
	document, err := JSON(shown)
	require.NoError(t, err)
	assertFieldsAreDocumented(t, document)
}

func TestOnlyAStatefulPoolsLaunchNamesADataVolume(t *testing.T) {
	text := func(pool string) string {
		return Text([]Entry{{Plan: NewPlan(scene.Stage(t, pool+"\ndecide count=2").Decide())}}, Style{})
	}

	stateful := text("volume vol-0 ordinal=0 zone=a")
	assert.Contains(t, stateful, "as ordinal 0, with vol-0")
	assert.Contains(t, stateful, "as ordinal 1, with a blank data volume")

	plain := text("node a0 ordinal=0")
	assert.Contains(t, plain, "+ 1 new")
	assert.NotContains(t, plain, "volume")
}
