package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/test/scene"
)

func TestAScaledInOrdinalIsShownUntilItsVolumeIsDetached(t *testing.T) {
	const pool = `
member a0
node b1 ordinal=1 state=shutting-down down=10s
volume vol-1 ordinal=1 zone=b on=b1
db 1
decide`
	status := NewStatus(scene.Stage(t, pool).Decide(), scene.Now)

	require.Len(t, status.Ordinals, 2)
	assert.Equal(t, Ordinal{
		Ordinal: 1,
		Volume:  "vol-1",
		SizeGiB: 10,
		Zone:    "b",
		State:   "down",
		Detail:  "it has no member, and its volume is still attached to b1",
	}, status.Ordinals[1])
	assert.Empty(t, status.Unused, "an attached volume is not offered for deletion")
}
