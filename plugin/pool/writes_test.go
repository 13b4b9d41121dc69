package pool

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/plugin/plan/roster"
)

var (
	start  = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	launch = cloud.Launch{ID: "x", Zone: "a", Types: []string{"m5.large"}, Count: 2, Tags: cloud.Tags{{Key: cloud.TagLaunch, Value: "x"}}}
)

func launched(id string) cloud.Instance {
	return cloud.Instance{ID: id, State: cloud.Running, Tags: launch.Tags}
}

func states(w *writes, after time.Duration, listing ...cloud.Instance) []cloud.State {
	all, _ := w.overlay(listing, start.Add(after))
	var states []cloud.State
	for _, instance := range all {
		states = append(states, instance.State)
	}
	return states
}

func TestALaunchWithNoReplyIsCountedUntilItShowsOrCannot(t *testing.T) {
	var w writes
	w.sending(launch, start)
	require.Equal(t, []cloud.State{cloud.Requested, cloud.Requested}, states(&w, 0))
	require.Equal(t, []cloud.State{cloud.Running, cloud.Requested}, states(&w, time.Minute, launched("i-1")))
	require.Empty(t, w.giveUp(start.Add(listingLag)))
}

func TestTheZoneOfALaunchThatNeverShowsIsTriedLast(t *testing.T) {
	var m memory
	m.writes.sending(launch, start)
	snap := roster.Snapshot{Now: start.Add(listingLag + time.Second)}
	m.recall(&snap)

	require.Empty(t, snap.Instances)
	require.Len(t, snap.Refusals, 1)
	require.Equal(t, cloud.Offer{Zone: "a"}, snap.Refusals[0].Scope)
}

func TestAListingThatDropsANewInstanceAgainDoesNotShrinkThePool(t *testing.T) {
	var w writes
	w.sending(launch, start)
	require.Len(t, states(&w, time.Second, launched("i-1"), launched("i-2")), 2)
	require.Empty(t, w.requests)

	all, unlisted := w.overlay([]cloud.Instance{launched("i-2")}, start.Add(time.Minute))
	require.Len(t, all, 2)
	require.Equal(t, map[string]bool{"i-1": true}, unlisted)
}

func TestTerminationsAndTagsShowAtOnce(t *testing.T) {
	var w writes
	put(&w.terminated, "i-1", cloud.Instance{ID: "i-1"}, start)
	put(&w.tagged, "i-2", cloud.Tags{{Key: cloud.TagName, Value: "web-0"}}, start)
	listing := []cloud.Instance{launched("i-2"), launched("i-1")}

	all, _ := w.overlay(listing, start)
	require.Equal(t, cloud.ShuttingDown, all[0].State)
	require.Equal(t, "web-0", all[1].Tags.Get(cloud.TagName))
	require.Equal(t, []cloud.Instance{launched("i-2"), launched("i-1")}, listing)
}
