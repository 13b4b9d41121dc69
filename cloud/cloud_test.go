package cloud_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
)

func TestARefusalReachesAsFarAsItsCause(t *testing.T) {
	tried := cloud.Offer{Zone: "a", Subnet: "a1", Type: "m5", Market: cloud.Spot}
	others := []struct {
		differs string
		offer   cloud.Offer
	}{
		{"zone", cloud.Offer{Zone: "b", Subnet: "b1", Type: "m5", Market: cloud.Spot}},
		{"subnet", cloud.Offer{Zone: "a", Subnet: "a2", Type: "m5", Market: cloud.Spot}},
		{"type", cloud.Offer{Zone: "a", Subnet: "a1", Type: "c5", Market: cloud.Spot}},
		{"market", cloud.Offer{Zone: "a", Subnet: "a1", Type: "m5", Market: cloud.OnDemand}},
	}
	for class, want := range map[cloud.Class][]string{
		cloud.Capacity:      {"zone", "type", "market"},
		cloud.Unsupported:   {"zone", "type"},
		cloud.SubnetFull:    {"zone", "subnet"},
		cloud.Quota:         {"type", "market"},
		cloud.MarketAccess:  {"market"},
		cloud.Throttle:      nil,
		cloud.Access:        nil,
		cloud.Configuration: {"zone", "subnet", "market"},
	} {
		refusal := cloud.Refuse(tried, cloud.Error{Class: class})
		var escapes []string
		for _, other := range others {
			if !refusal.Covers(other.offer) {
				escapes = append(escapes, other.differs)
			}
		}
		assert.True(t, refusal.Covers(tried), class)
		assert.Equal(t, want, escapes, "the changes that escape a refusal of class %s", class)
	}
}

func TestAnErrorKeepsItsClassThroughWrapping(t *testing.T) {
	quota := cloud.Error{Class: cloud.Quota, Code: "VcpuLimitExceeded", Message: "too many"}
	wrapped := fmt.Errorf("launching: %w", &quota)

	assert.Equal(t, quota, cloud.AsError(wrapped))
	assert.EqualError(t, wrapped, "launching: VcpuLimitExceeded: too many")
}

func TestAForeignErrorHasAnUnknownOutcome(t *testing.T) {
	got := cloud.AsError(errors.New("connection reset"))

	assert.Equal(t, cloud.Unknown, got.Class)
	assert.EqualError(t, &got, "connection reset")
}

func TestOnlyAPlainNumberIsAnOrdinal(t *testing.T) {
	n, ok := cloud.Tags{{Key: cloud.TagOrdinal, Value: "12"}}.Ordinal()
	assert.True(t, ok)
	assert.Equal(t, 12, n)

	for _, value := range []string{"", "-1", "+1", "1.0", " 1", "one", "4294967296"} {
		_, ok := cloud.Tags{{Key: cloud.TagOrdinal, Value: value}}.Ordinal()
		assert.False(t, ok, "%q", value)
	}
}

func TestAnEmptyTagIsStillPresent(t *testing.T) {
	tags := cloud.Tags{{Key: cloud.TagRetire}}

	_, present := tags.Lookup(cloud.TagRetire)
	assert.True(t, present)
	_, present = tags.Lookup(cloud.TagNode)
	assert.False(t, present)
}

func TestSettingTagsLeavesTheOriginalAlone(t *testing.T) {
	original := cloud.Tags{{Key: "a", Value: "1"}, {Key: "b", Value: "2"}}

	changed := original.With(cloud.Tag{Key: "a", Value: "9"}, cloud.Tag{Key: "c"})

	assert.ElementsMatch(t, cloud.Tags{{Key: "a", Value: "9"}, {Key: "b", Value: "2"}, {Key: "c"}}, changed)
	assert.Equal(t, cloud.Tags{{Key: "a", Value: "1"}, {Key: "b", Value: "2"}}, original)
	assert.Equal(t, cloud.Tags{{Key: "a", Value: "9"}, {Key: "c"}}, original.Missing(changed))
	assert.Empty(t, changed.Missing(changed))
}

func TestTheRemovalTagKeepsItsFormat(t *testing.T) {
	const stored = "attempt=2&cordoned=true&ended=1893499260&index=77&reason=surplus&started=1893499200&undone=no-room"
	began := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	removal := cloud.Removal{
		Reason:   "surplus",
		Started:  began,
		Index:    77,
		Cordoned: true,
		Attempt:  2,
		Undone:   "no-room",
		Ended:    began.Add(time.Minute),
	}

	assert.Equal(t, stored, removal.Tag().Value)
	assert.Equal(t, removal, cloud.Tags{removal.Tag()}.Removal())
	assert.Zero(t, cloud.Tags{{Key: cloud.TagRemoval, Value: "yes"}}.Removal())
}
