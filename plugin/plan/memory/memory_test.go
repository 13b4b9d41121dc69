package memory_test

import (
	"errors"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan"
	"aws-ec2/plugin/plan/memory"
	"aws-ec2/plugin/plan/op"
	"aws-ec2/plugin/plan/roster"
)

var (
	start  = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	launch = cloud.Launch{Zone: "a", Types: []string{"m5.large"}, Count: 2}.WithID("x")
)

func at(span time.Duration) time.Time { return start.Add(span) }

func launched(id string) cloud.Instance {
	return cloud.Instance{ID: id, State: cloud.Running, Tags: launch.Tags}
}

func listing(listedAt time.Duration, instances ...cloud.Instance) roster.Observation {
	return roster.Observation{ListedAt: at(listedAt), Instances: instances}
}

// observe records a listing at the time at which it was made.
func observe(m memory.Pool, seen roster.Observation) memory.Pool {
	return m.Record(memory.Observed{Observation: seen}, seen.ListedAt)
}

func states(snap *roster.Snapshot) []cloud.State {
	return lo.Map(snap.Instances, func(i cloud.Instance, _ int) cloud.State { return i.State })
}

func TestALaunchWithNoReplyIsCountedUntilItShowsOrCannot(t *testing.T) {
	m := memory.Pool{}.Record(memory.LaunchSent{Launch: launch}, start)
	assert.Equal(t, []cloud.State{cloud.Requested, cloud.Requested}, states(m.View(listing(0), start)))
	oneListed := m.View(listing(0, launched("i-1")), at(time.Minute))
	assert.Equal(t, []cloud.State{cloud.Running, cloud.Requested}, states(oneListed))

	late := m.View(listing(0), at(roster.ListingLag+time.Second))
	assert.Empty(t, late.Instances)
	require.Len(t, late.Unsettled, 1)
	assert.True(t, late.Unsettled[0].Lost(late.Now))
}

func TestAListingThatDropsANewInstanceAgainDoesNotShrinkThePool(t *testing.T) {
	m := memory.Pool{}.Record(memory.LaunchSent{Launch: launch}, start)
	m = observe(m, listing(time.Second, launched("i-1"), launched("i-2")))

	snap := m.View(listing(time.Minute, launched("i-2")), at(time.Minute))
	assert.Equal(t, []cloud.State{cloud.Running, cloud.Running}, states(snap))
	assert.Equal(t, map[string]bool{"i-1": true}, snap.Unlisted)
	assert.Empty(t, snap.Unsettled)
}

func TestAnInstanceThatDiedAndLostItsTagsIsTracedAndRemembered(t *testing.T) {
	m := observe(memory.Pool{}, listing(0, launched("i-1")))
	require.Equal(t, []string{"i-1"}, m.Untraced(nil, at(time.Minute)))

	dead := cloud.Instance{ID: "i-1", State: cloud.ShuttingDown, Death: &cloud.Error{Code: "Server.InternalError"}}
	m = m.Record(memory.LookedUp{Found: []cloud.Instance{dead}}, at(time.Minute))
	assert.Empty(t, m.Untraced(nil, at(time.Minute)))

	remembered := m.View(listing(0), at(10*time.Minute)).Instances
	require.Len(t, remembered, 1)
	want := cloud.Instance{ID: "i-1", State: cloud.Terminated, Death: dead.Death, Tags: launch.Tags}
	assert.Equal(t, want, remembered[0])
	assert.Empty(t, m.View(listing(0), at(2*time.Hour)).Instances)
}

func TestTerminationsAndTagsShowAtOnce(t *testing.T) {
	name := cloud.Tags{{Key: cloud.TagName, Value: "web-0"}}
	before := memory.Pool{}
	m := before.Record(memory.Terminated{Ops: []op.Terminate{{Instance: launched("i-1")}}}, start)
	m = m.Record(memory.Tagged{Instances: []op.Subject{{Instance: "i-2"}}, Tags: name}, start)
	failed := memory.Tagged{Instances: []op.Subject{{Instance: "i-1"}}, Tags: name, Err: errors.New("no answer")}
	m = m.Record(failed, start)
	seen := listing(0, launched("i-2"), launched("i-1"))

	shown := m.View(seen, start).Instances
	assert.Equal(t, cloud.ShuttingDown, shown[0].State)
	assert.Empty(t, shown[0].Tags.Get(cloud.TagName))
	assert.Equal(t, "web-0", shown[1].Tags.Get(cloud.TagName))
	assert.Equal(t, listing(0, launched("i-2"), launched("i-1")), seen, "View changed the observation")
	earlier := before.View(seen, start)
	assert.Equal(t, []cloud.State{cloud.Running, cloud.Running}, states(earlier), "Record changed an earlier state")
}

func TestCredentialsThatHaveExpiredAreNoDenial(t *testing.T) {
	failure := func(id, code string) cloud.Failure {
		return cloud.Failure{Instance: id, Cause: cloud.Error{Class: cloud.Access, Code: code}}
	}
	m := memory.Pool{}.Record(memory.Terminated{
		Ops:      []op.Terminate{{Instance: launched("i-1")}, {Instance: launched("i-2")}},
		Failures: []cloud.Failure{failure("i-1", "ExpiredToken"), failure("i-2", cloud.CodeUnauthorized)},
	}, start)

	snap := m.View(listing(0), start)
	require.Len(t, snap.Denials, 1)
	assert.Equal(t, "i-2", snap.Denials[0].Instance)
	assert.Equal(t, 1, snap.FailedTerminations)
}

func groupListing(listedAt time.Duration, desired int, lifecycle string) roster.Observation {
	member := cloud.Instance{ID: "i-1", State: cloud.Running, Standing: cloud.Standing{Lifecycle: lifecycle}}
	seen := listing(listedAt, member)
	seen.ASG = &roster.ASGReading{ASG: cloud.ASG{Desired: desired, Members: seen.Instances}}
	return seen
}

func TestAnOlderReadingChangesNothing(t *testing.T) {
	older := groupListing(0, 1, cloud.InService)
	newer := groupListing(time.Minute, 0, cloud.AwaitsHook)
	older.Template.Version = 1
	refusal := roster.LaunchAnswer{Launch: launch, Err: &cloud.Error{Class: cloud.Configuration}, At: at(time.Minute)}
	m := observe(observe(memory.Pool{}, older), newer).Record(memory.LaunchAnswered{Answer: refusal}, refusal.At)
	m = m.Record(memory.Planned{Plan: &plan.Plan{After: 3}, At: at(time.Minute)}, at(time.Minute))
	now := at(5 * time.Minute)
	want := m.View(newer, now)
	require.False(t, want.Instances[0].Standing.Since.After(newer.ListedAt))

	m.View(older, now)
	m = m.Record(memory.Observed{Observation: older}, now)
	m = m.Record(memory.Planned{Plan: &plan.Plan{After: 1}, At: start}, now)
	m = m.Record(memory.Observed{Observation: newer}, now)

	assert.Equal(t, want, m.View(newer, now))
	assert.Equal(t, 3, m.Count())
}

func TestAGroupIsShownAsItWillBeAfterOurWrites(t *testing.T) {
	seen := groupListing(0, 1, cloud.InService)
	m := observe(memory.Pool{}, seen).Record(memory.Resized{Resize: op.Resize{From: 1, To: 4}}, start)
	assert.Equal(t, 4, m.View(seen, start).ASG.Desired)

	m = m.Record(memory.Terminated{Ops: []op.Terminate{{Instance: seen.Instances[0], Decrement: true}}}, start)
	snap := m.View(seen, start)
	assert.Equal(t, []int{1, 3}, []int{snap.ASG.Listed, snap.ASG.Desired})
	assert.Equal(t, []cloud.State{cloud.ShuttingDown}, states(snap))
	assert.Equal(t, 0, m.View(seen, at(time.Minute)).ASG.Desired)
}
