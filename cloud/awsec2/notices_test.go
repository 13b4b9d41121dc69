package awsec2_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
)

var nextWeek = time.Now().AddDate(0, 0, 7).Truncate(time.Second).UTC()

func TestSpotReclaimsAreFoundInOneCallAtAnySize(t *testing.T) {
	for _, size := range []int{5, 450} {
		ec2, client := setUp(t)
		ids := addMembers(ec2, size, fakeec2.Instance{Market: fakeec2.Spot})
		began := time.Now().Truncate(time.Second)
		ec2.Reclaim(ids[0], time.Hour)
		ec2.SetSpotStatus(ids[1], "marked-for-stop")
		ec2.SetSpotStatus(ids[2], "instance-stopped-by-user")
		ec2.Reclaim(ids[3], 0)
		ec2.Reclaim(ec2.AddInstance(fakeec2.Instance{Market: fakeec2.Spot}).ID, time.Hour)
		instances := members(t, client)
		ec2.ResetCalls()

		notices, err := client.Reclaims(t.Context(), instances)

		require.NoError(t, err)
		codes := map[string]string{}
		for _, notice := range notices {
			codes[notice.Instance] = notice.Code
			assert.True(t, notice.Imminent)
			assert.WithinRange(t, notice.At.Add(-2*time.Minute), began, time.Now())
		}
		assert.Equal(t, map[string]string{ids[0]: "instance-terminated-no-capacity", ids[1]: "marked-for-stop"}, codes)
		assert.Len(t, ec2.Calls(), 1)
	}
}

func TestOnlyAnEventThatWillTakeAMemberAwayIsANotice(t *testing.T) {
	ec2, client := setUp(t)
	id := addMember(ec2, fakeec2.Instance{})
	retirement := fakeec2.Event{Code: "instance-retirement", NotBefore: nextWeek}
	ec2.SetEvents(id, retirement, fakeec2.Event{Code: "system-reboot"},
		fakeec2.Event{Code: "instance-stop", Description: "[Completed] Degraded hardware"},
		fakeec2.Event{Code: "instance-stop", Description: "[Canceled] Degraded hardware"})
	ec2.SetEvents(ec2.AddInstance(fakeec2.Instance{}).ID, retirement)

	notices, err := client.ScheduledEvents(t.Context(), members(t, client))

	require.NoError(t, err)
	assert.Equal(t, []cloud.Notice{{Instance: id, At: nextWeek, Code: "instance-retirement"}}, notices)
}
