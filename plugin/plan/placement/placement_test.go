package placement_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"aws-ec2/plugin/plan/placement"
	"aws-ec2/test/scene"
)

// place asks for zone a and then b, and gives the answer as one line.
func place(t *testing.T, story string, request placement.Request) string {
	request.Zones = []string{"a", "b"}
	launch, obstacle := placement.New(scene.Stage(t, story).Roster()).Place(request)
	if launch == nil {
		return fmt.Sprintf("%s, deliberate: %t", obstacle.Reason, obstacle.Deliberate)
	}
	return fmt.Sprintf("%s %s %s", launch.Subnet, launch.Market, launch.Types)
}

func TestFallsBackThroughTypesSubnetsMarketsAndZones(t *testing.T) {
	story := []string{"policy aws_subnet_ids=subnet-a1,subnet-a2,subnet-b " +
		"aws_instance_types=m5.large,m6i.large aws_capacity_types=spot,on-demand"}
	for _, step := range [][2]string{
		{"", "subnet-a1 spot [m5.large m6i.large]"},
		{"refused capacity zone=a market=spot", "subnet-a1 spot [m6i.large]"},
		{"refused subnet-full zone=a subnet=subnet-a1", "subnet-a2 spot [m6i.large]"},
		{"refused capacity zone=a market=spot type=m6i.large", "subnet-a2 on-demand [m5.large m6i.large]"},
		{"refused subnet-full zone=a subnet=subnet-a2", "subnet-b spot [m5.large m6i.large]"},
		{"refused access", "launch-refused, deliberate: false"},
	} {
		story = append(story, step[0])
		assert.Equal(t, step[1], place(t, strings.Join(story, "\n"), placement.Request{}), story)
	}
}

func TestOnlyAnUrgentRequestAsksAgainForWhatWasRefusedLately(t *testing.T) {
	refused := func(ago string) string { return "refused quota ago=" + ago }
	const launched, none = "subnet-a on-demand [m5.large]", "launch-refused, deliberate: false"

	assert.Equal(t, none, place(t, refused("10s"), placement.Request{RetriesRefused: true}))
	assert.Equal(t, launched, place(t, refused("1m"), placement.Request{RetriesRefused: true}))
	assert.Equal(t, none, place(t, refused("1m"), placement.Request{}))
	assert.Equal(t, launched, place(t, refused("4m"), placement.Request{}))
}

func TestZonesWhereInstancesDoNotJoinComeLastAndGetOnlyBoundedLaunches(t *testing.T) {
	const inA, inBoth = "node a1 unjoined age=5m", "node a1,b1 unjoined age=5m"

	assert.Equal(t, "subnet-b on-demand [m5.large]", place(t, inA, placement.Request{}))
	assert.Equal(t, "subnet-a on-demand [m5.large]", place(t, inA, placement.Request{Replaces: "a1"}))
	assert.Equal(t, "not-joining, deliberate: true", place(t, inBoth, placement.Request{}))
	assert.Equal(t, "subnet-a on-demand [m5.large]", place(t, inBoth, placement.Request{AllowsClosedZones: true}))
	assert.Equal(t, []string{"b", "c"}, placement.New(scene.Stage(t, inA).Roster()).HealthyZones())
}

func TestAFaultStopsEveryLaunch(t *testing.T) {
	assert.Equal(t, "cannot-launch, deliberate: false", place(t, "fault", placement.Request{}))
	assert.Equal(t, "cannot-launch, deliberate: false", place(t, "flaw", placement.Request{}))
	assert.Equal(t, "launches-dying, deliberate: true",
		place(t, "node a1 unjoined age=5s died=configuration", placement.Request{}))
}
