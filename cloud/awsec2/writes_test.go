package awsec2_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
)

var teamTag = cloud.Tags{{Key: "team", Value: "data"}}

func TestManyInstancesAreTaggedAndTerminatedInFewCalls(t *testing.T) {
	ec2, client := setUp(t)
	ids := addMembers(ec2, 1200, fakeec2.Instance{})

	require.NoError(t, client.Tag(t.Context(), ids, teamTag))
	assert.Empty(t, client.CanTerminate(t.Context(), ids))
	tagged := slices.DeleteFunc(ec2.Live(), func(i fakeec2.Instance) bool { return i.Tags["team"] != "data" })
	assert.Len(t, tagged, 1200)
	assert.Empty(t, client.Terminate(t.Context(), ids))

	assert.Empty(t, ec2.Live())
	calls := len(ec2.Calls())
	assert.Equal(t, 9, calls)
}

func TestNothingToDoMakesNoCall(t *testing.T) {
	ec2, client := setUp(t)

	assert.Empty(t, client.Terminate(t.Context(), nil))
	assert.Empty(t, client.CanTerminate(t.Context(), nil))
	assert.NoError(t, client.Tag(t.Context(), nil, teamTag))
	assert.NoError(t, client.Tag(t.Context(), []string{"i-1"}, nil))
	assert.Empty(t, ec2.Calls())
}

func TestAScopedRoleMayTagAnAdoptedInstanceButNotItsVolumes(t *testing.T) {
	ec2, client := setUp(t)
	ec2.EnforcePolicies(exampleDocument(t))
	adopted := ec2.Instance(addMember(ec2, fakeec2.Instance{}))

	requireClass(t, cloud.Access, client.Tag(t.Context(), adopted.Volumes, teamTag))
	require.NoError(t, client.Tag(t.Context(), []string{adopted.ID}, teamTag))
	assert.Equal(t, "data", ec2.Instance(adopted.ID).Tags["team"])
}

func TestOneBadInstanceDoesNotSpareItsBatch(t *testing.T) {
	ec2, client := setUp(t)
	ids := addMembers(ec2, 4, fakeec2.Instance{})
	ec2.Protect(ids[0], true)
	ec2.Expire(ids[1])
	ec2.Terminate(ids[2])

	failures := client.Terminate(t.Context(), ids)

	assert.Equal(t, []string{ids[0] + " protected", ids[1] + " not-found"}, summarize(failures))
	assert.Equal(t, []int{1, 0, 0}, ec2.Tally())
}

func TestOnlyTheProtectedInstanceFailsThoughItSparesItsZone(t *testing.T) {
	ec2, client := setUp(t)
	ids := append(addMembers(ec2, 2, fakeec2.Instance{Zone: zoneA}), addMember(ec2, fakeec2.Instance{Zone: zoneB}))
	ec2.Protect(ids[0], true)
	afterBatch := make(chan []int, 1)
	ec2.Inject(fakeec2.Fault{Times: 1, After: func(fakeec2.Call) { afterBatch <- ec2.Tally() }})

	failures := client.Terminate(t.Context(), ids)

	assert.Equal(t, []int{2, 0, 0}, <-afterBatch)
	assert.Equal(t, []string{ids[0] + " protected"}, summarize(failures))
	assert.Equal(t, []int{1, 0, 0}, ec2.Tally())
}

func TestADenialIsAnAccessFaultOnlyForAnInstanceThatLives(t *testing.T) {
	ec2, client := setUp(t)
	ec2.EnforcePolicies(exampleDocument(t))
	ids := addMembers(ec2, 4, fakeec2.Instance{})
	released := ids[0]
	expired := ids[1]
	gone := ids[2]
	ec2.Untag(released, cloud.TagPool)
	ec2.Expire(expired)
	ec2.Terminate(gone)
	ec2.Untag(gone, cloud.TagPool)
	ec2.SetReadLag(time.Hour)
	unlisted := addMember(ec2, fakeec2.Instance{})
	ids = append(ids, unlisted)
	want := []string{released + " access", expired + " not-found", unlisted + " not-found"}

	assert.Equal(t, want, summarize(client.CanTerminate(t.Context(), ids)))
	assert.Len(t, ec2.Live(), 3)
	assert.Equal(t, want, summarize(client.Terminate(t.Context(), ids)))
	assert.Len(t, ec2.Live(), 2)
}

func TestADenialStandsWhenItCannotBeLookedInto(t *testing.T) {
	ec2, client := setUp(t)
	id := addMember(ec2, fakeec2.Instance{})
	ec2.Deny("TerminateInstances")
	ec2.Deny("DescribeInstances")

	failures := client.Terminate(t.Context(), []string{id})

	require.Equal(t, []string{id + " access"}, summarize(failures))
	assert.Contains(t, failures[0].Cause.Message, "ec2:TerminateInstances")
	assert.NotContains(t, failures[0].Cause.Message, "Encoded")
}

func TestAFaultOfTheWholeServiceIsNotRetriedForEachInstance(t *testing.T) {
	for _, code := range []string{"RequestLimitExceeded", "Unavailable", "AuthFailure"} {
		ec2, client := setUpWithoutRetries(t)
		ids := addMembers(ec2, 600, fakeec2.Instance{})
		ec2.Inject(fakeec2.Fault{Code: code})

		failures := client.Terminate(t.Context(), ids)

		require.Len(t, failures, 600)
		assert.Equal(t, code, failures[599].Cause.Code)
		assert.Len(t, ec2.Calls(), 1)
	}
}
