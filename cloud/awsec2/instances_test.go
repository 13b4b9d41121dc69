package awsec2_test

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"aws-ec2/cloud"
	"aws-ec2/test/fakeec2"
)

func TestAnInstanceIsReadWhole(t *testing.T) {
	ec2, client := setUp(t)
	made := ec2.AddInstance(fakeec2.Instance{
		Zone: zoneB, Type: "c5.large", Market: fakeec2.Spot, Template: fakeec2.TemplateName,
		Tags: map[string]string{cloud.TagPool: pool, "team": "<a & b>", "aws:autoscaling:groupName": "legacy"},
	})

	assert.Equal(t, []cloud.Instance{{
		ID: made.ID, Zone: zoneB, Subnet: fakeec2.SubnetB, Type: "c5.large", Market: cloud.Spot, State: cloud.Running,
		Launched: made.Launched.UTC(), Group: "legacy", Volumes: made.Volumes, Image: made.Image,
		Source: cloud.Source{Template: ec2.TemplateID(fakeec2.TemplateName), Version: 1},
		Tags:   cloud.Tags{{Key: cloud.TagPool, Value: pool}, {Key: "team", Value: "<a & b>"}},
	}}, members(t, client))
}

func TestAListingSpansEmptyPagesAndEveryState(t *testing.T) {
	ec2, client := setUp(t)
	ids := addMembers(ec2, 23, fakeec2.Instance{})
	ec2.Stop(ids[0])
	ec2.Terminate(ids[1])
	ec2.AddInstance(fakeec2.Instance{})
	ec2.SetPaging(5, true)

	assert.Equal(t, slices.Sorted(slices.Values(ids)), idsOf(members(t, client)))
	assert.Len(t, ec2.Calls(), 10)
}

func TestAFailedPageFailsTheListing(t *testing.T) {
	ec2, client := setUp(t)
	addMembers(ec2, 8, fakeec2.Instance{})
	ec2.SetPaging(5, false)
	ec2.Inject(fakeec2.Fault{Skip: 1, Code: "Unavailable"})

	instances, err := client.Instances(t.Context(), pool)

	requireClass(t, cloud.Unknown, err)
	assert.ErrorContains(t, err, "ec2:DescribeInstances: Unavailable")
	assert.Empty(t, instances)
}

func TestAPoolNameIsNotAPattern(t *testing.T) {
	ec2, client := setUp(t)
	names := []string{"work*", "worker?", `work\*`, "workers"}
	for _, name := range names {
		ec2.AddInstance(fakeec2.Instance{ID: "i-" + name, Tags: map[string]string{cloud.TagPool: name}})
	}
	for _, name := range names {
		instances, err := client.Instances(t.Context(), name)
		require.NoError(t, err)
		assert.Equal(t, []string{"i-" + name}, idsOf(instances))
	}
}

func TestAReleasedInstanceIsLeftOutThoughTheFilterStillFindsIt(t *testing.T) {
	ec2, client := setUp(t)
	addMember(ec2, fakeec2.Instance{})
	ec2.Inject(fakeec2.Fault{Rewrite: strings.NewReplacer(cloud.TagPool, "other").Replace})

	assert.Empty(t, members(t, client))
}

func TestAReplyThatLacksAFieldIsNeverASmallerPool(t *testing.T) {
	ec2, client := setUp(t)
	id := addMember(ec2, fakeec2.Instance{Template: fakeec2.TemplateName, Market: fakeec2.Spot})
	without := func(name string) ([]cloud.Instance, error) {
		pattern := regexp.MustCompile("<" + name + ">.*?</" + name + ">")
		ec2.Inject(fakeec2.Fault{Times: 1, Rewrite: func(xml string) string {
			assert.Regexp(t, pattern, xml)
			return pattern.ReplaceAllString(xml, "")
		}})
		return client.Instances(t.Context(), pool)
	}

	optional := []string{
		"placement", "availabilityZone", "instanceState", "launchTime", "subnetId", "instanceType", "ebs", "volumeId",
	}
	for _, name := range optional {
		instances, err := without(name)
		require.NoError(t, err, name)
		assert.Equal(t, []string{id}, idsOf(instances), name)
	}
	for _, name := range []string{"reservationSet", "instanceId", "tagSet"} {
		_, err := without(name)
		assert.ErrorContains(t, err, "the reply lacks", name)
	}
}

func TestOnlyAFailedLaunchIsADeath(t *testing.T) {
	for reason, want := range map[fakeec2.Reason]*cloud.Error{
		{Code: "Client.UserInitiatedShutdown", Message: "asked"}:   nil,
		{Code: "Server.SpotInstanceTermination", Message: "taken"}: nil,
		{Code: "Server.InsufficientInstanceCapacity", Message: "none"}: {
			Class: cloud.Capacity, Code: "Server.InsufficientInstanceCapacity", Message: "none",
		},
		{Code: "Client.InvalidSnapshot.NotFound", Message: "no snapshot"}: {
			Class: cloud.Configuration, Code: "Client.InvalidSnapshot.NotFound", Message: "no snapshot",
		},
	} {
		ec2, client := setUp(t)
		ec2.KillLaunches(fakeec2.Where{}, reason)
		_, err := client.Launch(t.Context(), launchOf(ec2, 1, ""))
		require.NoError(t, err)

		dead := members(t, client)[0]
		assert.Equal(t, cloud.Terminated, dead.State)
		assert.Equal(t, want, dead.Death, reason.Code)
	}
}

func TestADeathsCauseMayBeOnlyInTheMessage(t *testing.T) {
	ec2, client := setUp(t)
	reason := fakeec2.Reason{Code: "Client.VolumeLimitExceeded", Message: "full"}
	addMember(ec2, fakeec2.Instance{State: fakeec2.Terminated, Reason: reason})
	hideCode := strings.NewReplacer("<code>Client.VolumeLimitExceeded", "<code>Server.InternalError")
	ec2.Inject(fakeec2.Fault{Rewrite: hideCode.Replace})

	want := &cloud.Error{Class: cloud.Configuration, Code: "Client.VolumeLimitExceeded", Message: "full"}
	assert.Equal(t, want, members(t, client)[0].Death)
}

func TestACallEndsWithItsContext(t *testing.T) {
	ec2, client := setUp(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ec2.Inject(fakeec2.Fault{Delay: time.Hour, After: func(fakeec2.Call) { cancel() }})

	_, err := client.Instances(ctx, pool)

	requireClass(t, cloud.Unknown, err)
}

func BenchmarkListing5000Instances(b *testing.B) {
	ec2, client := setUp(b)
	addMembers(ec2, 5000, fakeec2.Instance{Template: fakeec2.TemplateName})
	for b.Loop() {
		require.Len(b, members(b, client), 5000)
	}
	b.ReportMetric(float64(ec2.Busy().Nanoseconds())/float64(b.N), "stand-in-ns/op")
}
