package memory_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/roster"
)

func TestOtherPoolsDoNotWaitForARemovalWhoseRecordWasRefused(t *testing.T) {
	record := op.RecordRemoval{Instance: "i-1", Removal: cloud.Removal{Reason: "surplus", Started: start}}
	leavingAfter := func(err error) bool {
		snap := &roster.Snapshot{Now: start}
		memory.Process{}.Record(memory.RemovalRecorded{RecordRemoval: record, Err: err}, start).Show(snap, "other")
		return snap.LeavingTargets["i-1"]
	}

	assert.True(t, leavingAfter(nil))
	assert.True(t, leavingAfter(&cloud.Error{Class: cloud.Unknown}), "a write with no answer may have been made")
	assert.False(t, leavingAfter(&cloud.Error{Class: cloud.Access, Code: cloud.CodeUnauthorized}))
}
