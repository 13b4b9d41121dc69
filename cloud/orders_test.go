package cloud_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"aws-ec2/cloud"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestOrdersSurviveTheirTag(t *testing.T) {
	orders := cloud.Orders{Cluster: "a b"}.Pause(noon.Add(time.Millisecond), time.Hour).Retried(noon.Add(time.Minute))
	assert.Equal(t, orders, cloud.Tags{orders.Tag()}.Orders())
	for _, text := range []string{"", "true", "paused=1", "given=soon", "%"} {
		assert.Zero(t, cloud.ParseOrders(text), text)
	}
}

func TestAnOrderFromASlowClockStillSupersedesTheLast(t *testing.T) {
	paused := cloud.Orders{}.Pause(noon, 0)
	resumed := paused.Resume(noon.Add(-time.Hour))
	assert.True(t, resumed.Supersedes(paused))
	assert.False(t, resumed.PausedAt(noon))
}

func TestASecondPauseKeepsTheStartAndSetsTheEnd(t *testing.T) {
	timed := cloud.Orders{}.Pause(noon, time.Hour)
	assert.False(t, timed.PausedAt(noon.Add(time.Hour)))

	endless := timed.Pause(noon.Add(time.Minute), 0)
	assert.Equal(t, noon, endless.Paused)
	assert.True(t, endless.PausedAt(noon.Add(time.Hour)))
}

func TestATemplateHoldsOrdersForEachPool(t *testing.T) {
	orders := cloud.Orders{}.Pause(noon, 0)
	long := strings.Repeat("x", 200)
	key := cloud.TemplateOrdersKey(long)
	template := cloud.Template{OwnTags: cloud.Tags{{Key: key, Value: orders.Tag().Value}}}
	assert.LessOrEqual(t, len(key), 128)
	assert.Equal(t, orders, template.OrdersFor(long))
	assert.Zero(t, template.OrdersFor(long+"y"))
}

func TestRetirementsSurviveTheirTag(t *testing.T) {
	all := cloud.Retirements{"i-1": {}, "i-2": {Force: true}, "i-3": {Force: true, Release: true}}
	assert.Equal(t, "i-1 i-2:force i-3:force:release", all.Tag().Value)
	assert.Equal(t, all, cloud.Tags{all.Tag()}.Retirements())
}
