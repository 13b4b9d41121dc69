package memory

import (
	"time"

	"github.com/samber/lo"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/roster"
)

// volumeWriteLife outlasts the longest pause after a write of a data volume.
const volumeWriteLife = time.Hour

// volumeWrites are the last writes of each kind for each instance's data volume.
type volumeWrites map[string]roster.VolumeWrites

func (w volumeWrites) written(e VolumeWritten, now time.Time) volumeWrites {
	after := lo.PickBy(w, func(_ string, last roster.VolumeWrites) bool {
		return within(last.Latest(), volumeWriteLife, now)
	})
	last := after[e.Step.Instance]
	answer := roster.VolumeWrite{At: now}
	if e.Err != nil {
		answer.Err = new(cloud.AsError(e.Err))
	}
	switch e.Op.(type) {
	case op.CreateVolume:
		last.Create = answer
	case op.TagNow:
		last.Mark = answer
	case op.Attach:
		last.Attach = answer
	case op.GrowVolume:
		last.Grow = answer
	}
	after[e.Step.Instance] = last
	return after
}
